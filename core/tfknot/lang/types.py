"""The language's types."""

import enum
from dataclasses import dataclass
from typing import Any, TypeAlias


class Primitive(enum.Enum):
    STRING = "string"
    NUMBER = "number"
    BOOL = "bool"
    ANY = "dynamic"


STRING, NUMBER, BOOL, ANY = Primitive


@dataclass(frozen=True, slots=True)
class ListType:
    element: "Type"


@dataclass(frozen=True, slots=True)
class SetType:
    element: "Type"


@dataclass(frozen=True, slots=True)
class MapType:
    element: "Type"


@dataclass(frozen=True, slots=True)
class TupleType:
    elements: tuple["Type", ...]


@dataclass(frozen=True, slots=True)
class ObjectType:
    attributes: dict[str, "Type"]
    optional: dict[str, Any] | None = None
    """In a type constraint, the default value of each `optional()` attribute."""


Type: TypeAlias = Primitive | ListType | SetType | MapType | TupleType | ObjectType
