"""The `aws_iam_policy_document` data source, written out as the provider writes it."""

import json
import zlib
from typing import Any

from tfknot.lang.conversion import to_json
from tfknot.lang.quoting import JSON_ESCAPES
from tfknot.providers.arguments import Object

_VERSION = "2012-10-17"
_LISTS = {"Action": "actions", "NotAction": "not_actions", "Resource": "resources", "NotResource": "not_resources"}
_KEYS = ("Sid", "Effect", *_LISTS, "Principal", "NotPrincipal", "Condition")


def policy_document(arguments: Object) -> Object | None:
    """None where a source or an override is no policy, which the provider rejects."""
    given = to_json(arguments)
    own = {
        "Version": given.get("version", _VERSION),
        "Id": given.get("policy_id"),
        "Statement": [_statement(block) for block in given.get("statement", ())],
    }
    try:
        sources = [_parsed(text) for text in given.get("source_policy_documents", ()) if text]
        overrides = [_parsed(text) for text in given.get("override_policy_documents", ()) if text]
        document = _merged([*sources, own, *overrides])
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    text = json.dumps(document, indent=2, ensure_ascii=False).translate(JSON_ESCAPES)
    minified = json.dumps(document, separators=(",", ":"), ensure_ascii=False).translate(JSON_ESCAPES)
    checksum = zlib.crc32(text.encode(errors="replace"))
    return {"id": str(checksum), "json": text, "minified_json": minified, "version": own["Version"]}


def _merged(documents: list[dict[str, Any]]) -> dict[str, Any]:
    """A later statement takes the place of an earlier one with the same Sid."""
    statements: dict[object, Any] = {}
    for document in documents:
        for statement in document["Statement"]:
            statements[statement.get("Sid") or object()] = {key: statement[key] for key in _KEYS if statement.get(key)}
    merged = {
        "Version": max(document.get("Version") or "" for document in documents),
        "Id": next((document["Id"] for document in reversed(documents) if document.get("Id")), None),
        "Statement": list(statements.values()),
    }
    return {key: value for key, value in merged.items() if value}


def _parsed(text: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(text)
    statements = document.get("Statement") or []
    for statement in statements:
        for key in ("Principal", "NotPrincipal"):
            if isinstance(principals := statement.get(key), dict):
                statement[key] = {kind: _descending(principals[kind]) for kind in sorted(principals)}
        tests = statement.get("Condition") or {}
        found = [(test, name, values) for test in tests for name, values in tests[test].items()]
        statement["Condition"] = _conditions(found)
    return document | {"Statement": statements}


def _statement(block: dict[str, Any]) -> dict[str, Any]:
    tests = block.get("condition", ())
    conditions = [(each.get("test", ""), each.get("variable", ""), _strings(each.get("values"))) for each in tests]
    return {
        "Sid": block.get("sid"),
        "Effect": block.get("effect", "Allow"),
        **{key: _one_or_many(_descending(_strings(block.get(name)))) for key, name in _LISTS.items()},
        "Principal": _principals(block.get("principals", ())),
        "NotPrincipal": _principals(block.get("not_principals", ())),
        "Condition": _conditions(conditions),
    }


def _principals(blocks: list[dict[str, Any]]) -> Any:
    by_type: dict[str, list[str]] = {}
    for kind, identifiers in dict.fromkeys((b.get("type", ""), tuple(_strings(b.get("identifiers")))) for b in blocks):
        by_type.setdefault(kind, []).extend(sorted(identifiers, reverse=True))
    return "*" if by_type == {"*": ["*"]} else {kind: _one_or_many(by_type[kind]) for kind in sorted(by_type)}


def _conditions(conditions: list[tuple[str, str, Any]]) -> dict[str, Any]:
    tests: dict[str, dict[str, list[Any]]] = {}
    for test, variable, values in sorted(conditions, key=lambda condition: condition[:2]):
        tests.setdefault(test, {}).setdefault(variable, []).extend(values if isinstance(values, list) else [values])
    return {test: {name: _one_or_many(values) for name, values in names.items()} for test, names in tests.items()}


def _strings(values: list[str | None] | None) -> list[str]:
    """`&{` stands for a policy variable's `${`, which the language would take for its own."""
    return [value.replace("&{", "${") for value in values or () if value is not None]


def _descending(values: Any) -> Any:
    return sorted(values, reverse=True) if isinstance(values, list) else values


def _one_or_many(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
