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
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple, Self, TypeAlias

from tfknot.language.types import ANY, Type


class Cause(NamedTuple):
    """Why tfknot cannot see a value. It is shown to users, so it holds names only."""

    kind: Literal["variable", "function", "file", "module", "read", "attribute", "expression", "error"]
    name: str


@dataclass(frozen=True, slots=True)
class Unknown:
    """Not known until apply, to the engine either."""

    type: Type = ANY
    not_null: bool = False


@dataclass(frozen=True, slots=True)
class Unseen:
    """The engine can see this value and tfknot cannot. Two with the same fingerprint are equal."""

    fingerprint: bytes
    causes: frozenset[Cause]
    may_be_unknown: bool = False
    """It was chosen among values of which some are unknown."""


class ListValue(tuple["Value", ...]):
    element: Type

    def __new__(cls, items: Iterable["Value"], element: Type = ANY) -> Self:
        value = super().__new__(cls, items)
        value.element = element
        return value


class SetValue(tuple["Value", ...]):
    """Its items are distinct and in the engine's order. `make_set` sees to both."""

    element: Type

    def __new__(cls, items: Iterable["Value"], element: Type = ANY) -> Self:
        value = super().__new__(cls, items)
        value.element = element
        return value


class MapValue(dict[str, "Value"]):
    def __init__(self, items: Mapping[str, "Value"], element: Type = ANY) -> None:
        super().__init__(items)
        self.element = element


class OpenObject(dict[str, "Value"]):
    """An object whose attributes are not all known by name, such as a resource of a type with no table."""

    def __init__(self, items: Mapping[str, "Value"], rest: "Unknown | Unseen") -> None:
        super().__init__(items)
        self.rest = rest
        """Stands for any attribute that is not listed."""


Value: TypeAlias = "bool | int | Decimal | str | tuple[Value, ...] | dict[str, Value] | Unknown | Unseen | None"


def unseen(cause: Cause, *inputs: Value) -> Unseen:
    """A value that is hidden for this cause, and is the same whenever the inputs are."""
    return Unseen(hashlib.blake2b(repr((cause, inputs)).encode(), digest_size=16).digest(), frozenset({cause}))
