"""Finds the values that a state or a plan marks as sensitive, so that they can be recognised wherever else they are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

from tfknot.addrs import module_path
from tfknot.readers.json_values import decoded, fields, items, untyped
from tfknot.readers.state.current import StateJson

SHORTEST_TELLING = 6
"""A shorter secret turns up inside other text by chance."""
# Older configurations make passwords with random_string, whose result has no mark.
GENERATED = ("random_string", "random_password")
# A zip that starts with a plan's entry, or JSON that starts as a state, or the output of `show -json`, does.
_STATE_OR_PLAN = re.compile(
    rb"PK\x03\x04.{26}(tfplan|tfstate|tfconfig/)"
    rb'|\s*\{\s*"(version|format_version)":[^,]{1,12},\s*"terraform_version":',
    re.DOTALL,
)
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


def marked_in_state(text: bytes) -> Iterator[object]:
    """For the text of a state file that the reader has accepted."""
    state = msgspec.json.decode(text, type=StateJson)
    yield from sensitive_outputs(state.outputs)
    for resource in state.resources or ():
        for instance in resource.instances or ():
            paths = items(decoded(instance.sensitive_attributes))
            if paths or resource.type in GENERATED:
                attributes = fields(decoded(instance.attributes))
                yield from (_at(attributes, items(path)) for path in paths)
                yield attributes.get("result") if resource.type in GENERATED else None


def marks_in_state(text: bytes) -> dict[str, dict[str, int]]:
    """For each resource with an instance, its attributes, each with the length of its longest sensitive path.

    That is 0 for an attribute with no mark, and 1 for one that is marked as a whole.
    """
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for resource in msgspec.json.decode(text, type=StateJson).resources or ():
        block = resource.address(module_path(resource.module or ""))
        for instance in resource.instances or ():
            lengths = found[block] = dict.fromkeys(decoded(instance.attributes, _names) or (), 0) | found[block]
            for path in filter(None, map(items, items(decoded(instance.sensitive_attributes)))):
                name = str(fields(path[0]).get("value"))
                lengths[name] = max(len(path), lengths.get(name, 0))
    return dict(found)


def _at(value: Any, path: list[Any]) -> Any:
    """Where the path cannot be followed, as into a set, all that lies there is taken."""
    for step in path:
        key = untyped(fields(step).get("value"))
        is_field = isinstance(value, dict) and isinstance(key, str) and key in value
        if not is_field and not (isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value)):
            break
        value = untyped(value[key])
    return value


def flagged(value: Any, flags: Any) -> Iterator[object]:
    """`flags` has the shape of the value, with true for each part that is sensitive."""
    if flags is True:
        yield value
    for name, flag in fields(flags).items():
        yield from flagged(fields(value).get(name), flag)
    for item, flag in zip(items(value), items(flags), strict=False):
        yield from flagged(item, flag)


def packed_values(encoded: Iterable[bytes]) -> Iterator[object]:
    """Those of a binary plan's variables. Each comes with its type, in bytes."""
    for data in encoded:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield msgspec.msgpack.decode(data)


def sensitive_outputs(outputs: Raw) -> Iterator[object]:
    return (item.get("value") for item in map(fields, fields(decoded(outputs)).values()) if item.get("sensitive"))


def is_state_or_plan(head: bytes) -> bool:
    """Judges a file by its first bytes: `state pull` and `-out` give it any name."""
    return _STATE_OR_PLAN.match(head) is not None
