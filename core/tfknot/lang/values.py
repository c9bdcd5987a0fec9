"""The language's values. They hold users' secrets, so none leaves the prediction that made it.

| In the language | Here |
|---|---|
| null, bool, string | `None`, `bool`, `str` |
| number | `int`, or `Decimal` where it is not whole |
| tuple, list, set | `tuple`, and its subclasses `ListValue` and `SetValue` |
| object, map | `dict`, and its subclass `MapValue` |

No value is changed once it is made.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple, Self, TypeAlias

from msgspec import Struct

from tfknot.lang.memory import Memory, current_memory
from tfknot.lang.numbers import number_text
from tfknot.lang.quoting import go_quote
from tfknot.lang.types import ANY, Type


class UnseenCause(NamedTuple):
    """Why tfknot cannot see a value. It is shown to users, so it holds names only."""

    kind: Literal["variable", "function", "file", "module", "read", "attribute", "expression", "error", "terragrunt"]
    name: str
    likely: Literal["", "unchanged", "changed"] = ""
    """Set where the cause itself suggests whether the value differs from the stored one."""
    is_echo: bool = False
    """It mostly follows from another doubt, so it is named only where there is no other."""
    attribute: tuple[str, ...] = ()
    """The type and the path of an attribute that a table of its provider could settle."""

    @classmethod
    def of_attribute(cls, *attribute: str) -> Self:
        return cls("attribute", ".".join(attribute), attribute=attribute)


PLAN_TIME = UnseenCause("attribute", "the time of the plan", "changed")
UNSEEN_VALUE = "tfknot_unseen"
"""The function that stands for an unseen value in a file that tfknot writes in Terragrunt's place."""


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that is not known until apply, to the engine either."""

    type: Type = ANY
    not_null: bool = False
    prefix: str = ""
    """How a string is known to start."""
    bounds: tuple[int | Decimal, int | Decimal] | None = None
    """The least and the most that a number, or the length of a collection, can be."""


@dataclass(frozen=True, slots=True)
class Unseen:
    """A value that the engine can see and tfknot cannot. Two with the same fingerprint are equal."""

    fingerprint: bytes
    causes: frozenset[UnseenCause]
    may_be_unknown: bool = False
    """It was chosen among values of which some are unknown."""
    type: Type = field(default=ANY, compare=False)
    not_null: bool = field(default=False, compare=False)
    parts: "tuple[str | Unseen, ...]" = field(default=(), compare=False, repr=False)
    """What a string was joined from, so that it is the same however the joining was written."""


class _Sequence(tuple["Value", ...]):
    element: Type

    def __new__(cls, items: Iterable["Value"], element: Type = ANY) -> Self:
        value = super().__new__(cls, items)
        value.element = element
        return value


class ListValue(_Sequence):
    """A list, whose items all have the type `element`."""


class SetValue(_Sequence):
    """A set. Its items are distinct and in the engine's order: `make_set` sees to both."""


class Blocks(tuple["Value", ...]):
    """The nested blocks of one type in an evaluated body, each a `dict`."""


class MapValue(dict[str, "Value"]):
    """A map, whose values all have one type."""

    def __init__(self, items: Mapping[str, "Value"], element: Type = ANY) -> None:
        super().__init__(items)
        self.element = element


class OpenObject(dict[str, "Value"]):
    """An object whose attributes are not all known by name, such as a resource of a type with no table."""

    def __init__(self, items: Mapping[str, "Value"], rest: "Unknown | Unseen") -> None:
        super().__init__(items)
        self.rest = rest
        """Stands for any attribute that is not listed."""


Value: TypeAlias = bool | int | Decimal | str | tuple["Value", ...] | dict[str, "Value"] | Unknown | Unseen | None


class HoldsValues(Struct, frozen=True):
    """The base of a record that holds values. Its `repr` shows none, so that they cannot reach a log."""

    __repr__ = object.__repr__


class ValueContents(Struct, frozen=True, gc=False):
    """What a value holds, at any depth."""

    size: int
    """Roughly its bytes when written out, so a part that is used twice counts twice."""
    depth: int = 0
    unknown: bool = False
    unseen: bool = False
    causes: frozenset[UnseenCause] = frozenset()
    may_be_unknown: bool = False


ITEM_SIZE = 8
LARGE = 512
"""The size from which an answer about a value is worth remembering."""
_PLAIN = ValueContents(ITEM_SIZE)
_UNKNOWN = ValueContents(ITEM_SIZE, unknown=True)


def summary(value: Value, memory: Memory | None = None) -> ValueContents:
    if isinstance(value, str):
        return ValueContents(ITEM_SIZE + len(value))
    if not isinstance(value, (tuple, dict)):
        if isinstance(value, Unseen):
            return ValueContents(ITEM_SIZE, 0, False, True, value.causes, value.may_be_unknown)
        return _UNKNOWN if isinstance(value, Unknown) else _PLAIN
    memory = memory or current_memory()
    found: ValueContents | None = memory.recall("summary", value)
    if found is None:
        found = _summarise(value, memory)
        if found.size >= LARGE:
            memory.keep("summary", value, found, len(value))
    return found


def _summarise(value: tuple[Value, ...] | dict[str, Value], memory: Memory) -> ValueContents:
    size, depth, unknown, hidden, may_be_unknown = ITEM_SIZE, 0, False, False, False
    causes: set[UnseenCause] = set()
    items: Iterable[Value] = value
    if isinstance(value, dict):
        size += sum(map(len, value))
        items = (*value.values(), value.rest) if isinstance(value, OpenObject) else value.values()
    for item in items:
        if type(item) is str:
            size += ITEM_SIZE + len(item)
        elif item is None or isinstance(item, int):
            size += ITEM_SIZE
        else:
            inner = summary(item, memory)
            size += inner.size
            depth = max(depth, inner.depth)
            unknown |= inner.unknown
            if inner.unseen:
                hidden = True
                causes |= inner.causes
                may_be_unknown |= inner.may_be_unknown
    return ValueContents(size, depth + 1, unknown, hidden, frozenset(causes), may_be_unknown)


def is_known(value: Value) -> bool:
    """Wholly: nothing inside is unknown or unseen."""
    found = summary(value)
    return not (found.unknown or found.unseen)


def holds_unknown(value: Value) -> bool:
    return summary(value).unknown


def holds_unseen(value: Value) -> bool:
    return summary(value).unseen


def causes_of(value: Value) -> frozenset[UnseenCause]:
    return summary(value).causes


def fingerprint(value: Value, memory: Memory | None = None) -> bytes:
    """The same for identical values. A list and a tuple with the same items are identical, as are map and object."""
    if isinstance(value, Unseen):
        return value.fingerprint
    if not isinstance(value, (tuple, dict)):
        return _digest(_spelling(value))
    memory = memory or current_memory()
    found: bytes | None = memory.recall("fingerprint", value)
    if found is None:
        if isinstance(value, tuple):
            parts = [b"<" if isinstance(value, SetValue) else b"[", *(fingerprint(item, memory) for item in value)]
        else:
            parts = [b"{", *(fingerprint(key) + fingerprint(value[key], memory) for key in sorted(value))]
            if isinstance(value, OpenObject):
                parts.append(fingerprint(value.rest))
        found = _digest(b"".join(parts))
        if summary(value, memory).size >= LARGE:
            memory.keep("fingerprint", value, found, len(value))
    return found


def _spelling(value: bool | int | Decimal | str | Unknown | None) -> bytes:
    if isinstance(value, str):
        return b'"' + value.encode(errors="surrogatepass")
    if isinstance(value, Unknown):
        return b"?"
    return (str(value) if value is None or isinstance(value, bool) else number_text(value or 0)).encode()


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()


def identical(left: Value, right: Value) -> bool:
    """The same in structure. True is not 1, unseen values go by their fingerprints, and all unknowns are alike."""
    if left is right:
        return True
    if isinstance(left, tuple):
        if not isinstance(right, tuple) or isinstance(left, SetValue) != isinstance(right, SetValue):
            return False
        return len(left) == len(right) and all(map(identical, left, right))
    if isinstance(left, dict):
        if not isinstance(right, dict) or left.keys() != right.keys():
            return False
        same_rest = identical(getattr(left, "rest", None), getattr(right, "rest", None))
        return same_rest and all(identical(item, right[key]) for key, item in left.items())
    if isinstance(left, Unseen):
        return isinstance(right, Unseen) and left.fingerprint == right.fingerprint
    if isinstance(left, Unknown):
        return isinstance(right, Unknown)
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def unseen(cause: UnseenCause, *inputs: Value) -> Unseen:
    """A value that is hidden for this cause, and is the same whenever the inputs are."""
    result = derived(f"{cause.kind} {cause.name}", *inputs)
    return Unseen(result.fingerprint, result.causes | {cause}, result.may_be_unknown)


def derived(operation: str, *inputs: Value, type: Type = ANY, not_null: bool = False) -> Unseen:
    """The result of an operation on inputs of which some are unseen."""
    memory = current_memory()
    found = _summarise(inputs, memory)
    digest = _digest(b"".join((b"!", fingerprint(operation), *(fingerprint(item, memory) for item in inputs))))
    return Unseen(digest, found.causes, found.unknown or found.may_be_unknown, type, not_null)


def unlisted_attribute(value: OpenObject, name: str) -> Unknown | Unseen:
    return Unknown() if isinstance(value.rest, Unknown) else derived("index", value.rest, name)


def make_set(items: Iterable[Value], element: Type = ANY) -> SetValue:
    """The items must already have the element's type. Those with unknowns are all kept, as they may differ."""
    given = list(items)
    strings = [item for item in given if isinstance(item, str)]
    if len(strings) == len(given):
        return SetValue(sorted(set(strings)), element)
    distinct = {position if holds_unknown(item) else fingerprint(item): item for position, item in enumerate(given)}
    return SetValue(sorted(distinct.values(), key=_place_in_set), element)


def _place_in_set(item: Value) -> tuple[int, str | int | Decimal]:
    if item is None:
        return 5, 0
    if isinstance(item, Unknown):
        return 4, 0
    if isinstance(item, Unseen):
        return 3, item.fingerprint.hex()
    if isinstance(item, (tuple, dict)):
        return 2, _sorting_text(item)
    return int(isinstance(item, str)), item


def _sorting_text(value: Value) -> str:
    """The engine orders a set of collections by this spelling of its items."""
    if isinstance(value, str):
        return go_quote(value)
    if isinstance(value, MapValue):
        return "{" + "".join(f"{go_quote(key)}:{_sorting_text(value[key])};" for key in sorted(value)) + "}"
    if isinstance(value, (tuple, dict)):
        items = value if isinstance(value, tuple) else [value[key] for key in sorted(value)]
        inside = "".join(f"{_sorting_text(item)};" for item in items)
        return f"[{inside}]" if isinstance(value, (ListValue, SetValue)) else f"<{inside}>"
    if isinstance(value, bool):
        return "T" if value else "F"
    if isinstance(value, (int, Decimal)):
        return f"{float(Decimal(value)):.10g}"
    if isinstance(value, Unseen):
        return value.fingerprint.hex()
    return "~" if value is None else "?"
