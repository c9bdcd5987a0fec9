"""The language's types."""

import enum
from typing import Any, TypeAlias

from msgspec import Struct


class Primitive(enum.Enum):
    """The types that have no parts: string, number, bool and `any`."""

    STRING = "string"
    NUMBER = "number"
    BOOL = "bool"
    ANY = "dynamic"


STRING, NUMBER, BOOL, ANY = Primitive


class ListType(Struct, frozen=True):
    """The type `list(element)`."""

    element: "Type"


class SetType(Struct, frozen=True):
    """The type `set(element)`."""

    element: "Type"


class MapType(Struct, frozen=True):
    """The type `map(element)`."""

    element: "Type"


class TupleType(Struct, frozen=True):
    """The type `tuple([...])`, with a type for each position."""

    elements: tuple["Type", ...]


class ObjectType(Struct, frozen=True):
    """The type `object({...})`, with a type for each attribute."""

    attributes: dict[str, "Type"]
    optional: dict[str, Any] | None = None
    """In a type constraint, the default value of each `optional()` attribute."""


Type: TypeAlias = Primitive | ListType | SetType | MapType | TupleType | ObjectType
COLLECTIONS: dict[str, type[ListType | SetType | MapType]] = {"list": ListType, "set": SetType, "map": MapType}
