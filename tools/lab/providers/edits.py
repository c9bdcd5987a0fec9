"""Records what real providers plan for the single edits in tests/cases/provider-edits.jsonl.

    python -m tools.lab.providers.edits PROGRAM...

A line has a `type`, its `base` arguments with blocks as lists, and an `edit` to them. `stored` is what the cloud would
have answered, where that matters. This adds the `answers` of each major version.
"""

import argparse
import json
from pathlib import Path

from msgspec.msgpack import Ext

from tests.support.cases import CASES
from tfknot_connectors.learning.measuring import running
from tfknot_connectors.learning.plugin import UNKNOWN
from tfknot_connectors.learning.protocol import completed, declared_schema
from tfknot_connectors.learning.samples import proposed

FILE = CASES / "provider-edits.jsonl"
UNKNOWN_TEXT = "(known after apply)"


def read_edits():
    return [json.loads(line) for line in FILE.read_text().splitlines()]


def whole(fields, arguments):
    """As the protocol wants an object."""
    values = {}
    for name, value in arguments.items():
        if name in fields and fields[name].nesting and isinstance(value, list):
            values[name] = [whole(fields[name].fields, block) for block in value]
        elif value is not None:
            values[name] = _with_unknowns(value)
    return completed(fields, values)


def _with_unknowns(value):
    if isinstance(value, list):
        return [_with_unknowns(item) for item in value]
    return UNKNOWN if value == UNKNOWN_TEXT else value


def applied(fields, planned):
    """A planned object with something in the place of each unknown, and without what is null."""
    values = {}
    for name, value in planned.items():
        if isinstance(value, Ext):
            values[name] = _placeholder(name, fields[name])
        elif fields[name].nesting and isinstance(value, list):
            values[name] = [applied(fields[name].fields, block) for block in value]
        elif value is not None:
            values[name] = value
    return values


def _placeholder(name, field):
    kind = field.nesting or (field.spelling if isinstance(field.spelling, str) else field.spelling[0])
    if kind == "string":
        return name if name == "id" or not field.settable else ""
    return {"bool": False, "number": 0, "map": {}, "list": [], "set": []}.get(kind)


def answer(plugin, case, fields):
    kind, base = case["type"], whole(fields, case["base"])
    created = plugin.plan(kind, None, base, base)
    if not created.value:
        return {"refused": created.errors[0][1]}
    stored = applied(fields, created.value) | case.get("stored", {})
    prior, new = whole(fields, stored), whole(fields, case["base"] | case["edit"])
    planned = plugin.plan(kind, prior, proposed(fields, prior, new), new)
    if not planned.value:
        return {"refused": planned.errors[0][1]}
    found = {"stored": {name: value for name, value in stored.items() if value not in ([], "")}}
    if planned.value == prior:
        return found | {"action": "no-op"}
    if any(planned.value[name] != prior[name] for name, *_ in planned.forcing):
        return found | {"action": "replace"}
    unknown = [name for name, value in planned.value.items() if isinstance(value, Ext) and new[name] in (None, [])]
    return found | {"action": "update", "unknown": sorted(set(unknown) - {"tags_all"})}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, nargs="+")
    cases = read_edits()
    for program in parser.parse_args().programs:
        name, _, version = program.name.removeprefix("terraform-provider-").partition("_v")
        with running(program.absolute(), f"hashicorp/{name}") as plugin:
            schemas = {entry.name: entry.schema for entry in plugin.schemas.resources}
            for case in (case for case in cases if case["type"] in schemas):
                found = answer(plugin, case, declared_schema(schemas[case["type"]]).fields)
                if "refused" in found:
                    print(f"{version} refuses {case['type']} {case['edit']}: {found['refused']}")
                else:
                    case.setdefault("answers", {})[version] = found
    FILE.write_text("".join(json.dumps(case) + "\n" for case in cases))


if __name__ == "__main__":
    main()
