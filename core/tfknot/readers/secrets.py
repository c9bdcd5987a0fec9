"""Finds the values that a state or a plan marks as sensitive, so that they can be recognised wherever else they are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tfknot.addrs import join, module_path
from tfknot.errors import InputError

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
_values = msgspec.json.Decoder(float_hook=Decimal)
_names = msgspec.json.Decoder(dict[str, Raw] | None)


class Secrets:
    """A set of secret strings. It lives no longer than the reading or the prediction that made it."""

    def __init__(self, values: Iterable[object] = ()) -> None:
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
    sensitive_attributes: Raw = _NULL


class _Resource(Struct, gc=False):
    type: str
    name: str
    mode: str = "managed"
    module: str | None = None
    instances: list[_Instance] | None = None


class _State(Struct):
    resources: list[_Resource] | None = None
    outputs: Raw = _NULL


def marked_in_state(text: bytes) -> Iterator[object]:
    """For the text of a state file that the reader has accepted."""
    state = msgspec.json.decode(text, type=_State)
    yield from _sensitive_outputs(state.outputs)
    for resource in state.resources or ():
        for instance in resource.instances or ():
            paths = _items(_decoded(instance.sensitive_attributes))
            if paths or resource.type in _GENERATED:
                attributes = _fields(_decoded(instance.attributes))
                yield from (_at(attributes, _items(path)) for path in paths)
                yield attributes.get("result") if resource.type in _GENERATED else None


def marks_in_state(text: bytes) -> dict[str, dict[str, int]]:
    """For each resource with an instance, its attributes, each with the length of its longest sensitive path.

    That is 0 for an attribute with no mark, and 1 for one that is marked as a whole.
    """
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for resource in msgspec.json.decode(text, type=_State).resources or ():
        mode = "" if resource.mode == "managed" else resource.mode
        block = join(module_path(resource.module or ""), mode, resource.type, resource.name)
        for instance in resource.instances or ():
            lengths = found[block] = dict.fromkeys(_decoded(instance.attributes, _names) or (), 0) | found[block]
            for path in filter(None, map(_items, _items(_decoded(instance.sensitive_attributes)))):
                name = str(_fields(path[0]).get("value"))
                lengths[name] = max(len(path), lengths.get(name, 0))
    return dict(found)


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


class _Shown(Struct, gc=False):
    """An object as `show -json` writes it."""

    type: str
    values: Raw = _NULL
    sensitive_values: Raw = _NULL


class _Module(Struct):
    resources: list[_Shown] | None = None
    child_modules: list["_Module"] | None = None


class _Values(Struct):
    root_module: _Module | None = None
    outputs: Raw = _NULL


class _PriorState(Struct):
    values: _Values | None = None


class _Difference(Struct, gc=False):
    after: Raw = _NULL
    after_sensitive: Raw = _NULL


class _Change(Struct, gc=False):
    change: _Difference


class _Plan(Struct):
    variables: Raw = _NULL
    configuration: Raw = _NULL
    prior_state: _PriorState | None = None
    resource_changes: list[_Change] | None = None


def marked_in_plan_json(text: bytes) -> Iterator[object]:
    """A plan can be large, so only the objects that have a mark are decoded."""
    plan = msgspec.json.decode(text, type=_Plan)
    declared = _fields(_fields(_decoded(plan.configuration)).get("root_module")).get("variables")
    for name, given in _fields(_decoded(plan.variables)).items():
        if _fields(_fields(declared).get(name)).get("sensitive"):
            yield given
    state = (plan.prior_state and plan.prior_state.values) or _Values()
    yield from _sensitive_outputs(state.outputs)
    objects = [(item.change.after, item.change.after_sensitive) for item in plan.resource_changes or ()]
    modules = [state.root_module or _Module()]
    while modules:
        module = modules.pop()
        modules += module.child_modules or ()
        for item in module.resources or ():
            objects.append((item.values, item.sensitive_values))
            yield _fields(_decoded(item.values)).get("result") if item.type in _GENERATED else None
    for value, flags in objects:
        if b"true" in bytes(flags):
            yield from _flagged(_decoded(value), _decoded(flags))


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


def _sensitive_outputs(outputs: Raw) -> Iterator[object]:
    return (item.get("value") for item in map(_fields, _fields(_decoded(outputs)).values()) if item.get("sensitive"))


def _decoded(value: Raw, decoder: "msgspec.json.Decoder[Any]" = _values) -> Any:
    try:
        return decoder.decode(value)
    except (msgspec.DecodeError, UnicodeDecodeError, ArithmeticError):
        raise InputError("the file is damaged: a value in it cannot be read") from None


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def is_state_or_plan(head: bytes) -> bool:
    """Judges a file by its first bytes: `state pull` and `-out` give it any name."""
    return _STATE_OR_PLAN.match(head) is not None
