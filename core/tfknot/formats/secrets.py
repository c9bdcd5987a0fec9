"""Finds the values that a state or a plan marks as sensitive, so that they can be recognised wherever else they are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw, Struct

SHORTEST_TELLING = 6
"""A shorter secret turns up inside other text by chance."""
# Older configurations make passwords with random_string, whose result has no mark.
_GENERATED = ("random_string", "random_password")
# A zip that starts with a plan's entry, or JSON that starts as a state, or the output of `show -json`, does.
_STATE_OR_PLAN = re.compile(
    rb"PK\x03\x04.{26}(tfplan|tfstate|tfconfig/)"
    rb'|\s*\{\s*"(version|format_version)":[^,]{1,12},\s*"terraform_version":',
    re.DOTALL,
)
_NULL = Raw(b"null")


class Secrets:
    """A set of secret strings. It lives no longer than the reading or the prediction that made it."""

    def __init__(self, values: Iterable[object]) -> None:
        self._all = {text for value in values for text in texts_in(value)}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for text in self._all:
            if len(text) >= SHORTEST_TELLING:
                self._lengths[text[:SHORTEST_TELLING]].add(len(text))

    def has(self, text: str) -> bool:
        return text in self._all

    def occur_in(self, text: str) -> bool:
        return text in self._all or any(
            text[start : start + length] in self._all
            for start in range(len(text) if self._lengths else 0)
            for length in self._lengths.get(text[start : start + SHORTEST_TELLING], ())
        )


def texts_in(value: object) -> Iterator[str]:
    """The strings and numbers at any depth."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list | tuple):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str | int | float | Decimal) and not isinstance(item, bool) and item != "":
            yield str(item)


class _Instance(Struct, gc=False):
    attributes: Raw = _NULL
    sensitive_attributes: Any = None


class _Resource(Struct, gc=False):
    type: str
    instances: list[_Instance] | None = None


class _State(Struct):
    resources: list[_Resource] | None = None
    outputs: Any = None


def marked_in_state(text: bytes) -> Iterator[object]:
    """For the text of a state file that the reader has accepted."""
    state = msgspec.json.decode(text, type=_State)
    yield from _sensitive_outputs(state.outputs)
    for resource in state.resources or ():
        for instance in resource.instances or ():
            paths = _items(instance.sensitive_attributes)
            if paths or resource.type in _GENERATED:
                attributes = _fields(msgspec.json.decode(instance.attributes))
                yield from (_at(attributes, _items(path)) for path in paths)
                yield attributes.get("result") if resource.type in _GENERATED else None


def _at(value: Any, path: list[Any]) -> Any:
    """Where the path cannot be followed, as into a set, all that lies there is taken."""
    for step in path:
        key = _untyped(_fields(step).get("value"))
        is_field = isinstance(value, dict) and isinstance(key, str) and key in value
        if not is_field and not (isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value)):
            break
        value = _untyped(value[key])
    return value


def _untyped(value: Any) -> Any:
    """A value of no fixed type is stored together with its type."""
    return value["value"] if isinstance(value, dict) and value.keys() == {"value", "type"} else value


def marked_in_plan_json(text: bytes) -> Iterator[object]:
    plan = msgspec.json.decode(text)
    declared = _fields(_fields(plan.get("configuration")).get("root_module")).get("variables")
    for name, given in _fields(plan.get("variables")).items():
        if _fields(_fields(declared).get(name)).get("sensitive"):
            yield given
    values = _fields(_fields(plan.get("prior_state")).get("values"))
    yield from _sensitive_outputs(values.get("outputs"))
    modules = [values.get("root_module")]
    while modules:
        module = _fields(modules.pop())
        modules += _items(module.get("child_modules"))
        for resource in map(_fields, _items(module.get("resources"))):
            yield from _flagged(resource.get("values"), resource.get("sensitive_values"))
            yield _fields(resource.get("values")).get("result") if resource.get("type") in _GENERATED else None
    for item in _items(plan.get("resource_changes")):
        change = _fields(_fields(item).get("change"))
        yield from _flagged(change.get("after"), change.get("after_sensitive"))


def _flagged(value: Any, flags: Any) -> Iterator[object]:
    """`flags` has the shape of the value, with true for each part that is sensitive."""
    if flags is True:
        yield value
    for name, flag in _fields(flags).items():
        yield from _flagged(_fields(value).get(name), flag)
    for item, flag in zip(_items(value), _items(flags), strict=False):
        yield from _flagged(item, flag)


def packed_values(encoded: Iterable[bytes]) -> Iterator[object]:
    """Those of a binary plan's variables. Each comes with its type, in bytes."""
    for data in encoded:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield msgspec.msgpack.decode(data)


def _sensitive_outputs(outputs: Any) -> Iterator[object]:
    return (output.get("value") for output in map(_fields, _fields(outputs).values()) if output.get("sensitive"))


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def is_state_or_plan(head: bytes) -> bool:
    """Judges a file by its first bytes: `state pull` and `-out` give it any name."""
    return _STATE_OR_PLAN.match(head) is not None
