"""The language's types."""

import enum
from dataclasses import dataclass
from typing import Any, TypeAlias


class Primitive(enum.Enum):
    """The types that have no parts: string, number, bool and `any`."""

    STRING = "string"
    NUMBER = "number"
    BOOL = "bool"
    ANY = "dynamic"


STRING, NUMBER, BOOL, ANY = Primitive


@dataclass(frozen=True, slots=True)
class ListType:
    """The type `list(element)`."""

    element: "Type"


@dataclass(frozen=True, slots=True)
class SetType:
    """The type `set(element)`."""

    element: "Type"


@dataclass(frozen=True, slots=True)
class MapType:
    """The type `map(element)`."""

    element: "Type"


@dataclass(frozen=True, slots=True)
class TupleType:
    """The type `tuple([...])`, with a type for each position."""

    elements: tuple["Type", ...]


@dataclass(frozen=True, slots=True)
class ObjectType:
    """The type `object({...})`, with a type for each attribute."""

    attributes: dict[str, "Type"]
    optional: dict[str, Any] | None = None
    """In a type constraint, the default value of each `optional()` attribute."""


Type: TypeAlias = Primitive | ListType | SetType | MapType | TupleType | ObjectType
