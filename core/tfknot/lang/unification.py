"""The type of a value, and the one type that several can all be converted to."""

from collections.abc import Iterable

from tfknot.lang.errors import EvaluationError
from tfknot.lang.memory import Memory, current_memory
from tfknot.lang.types import (
    ANY,
    BOOL,
    NUMBER,
    STRING,
    ListType,
    MapType,
    ObjectType,
    Primitive,
    SetType,
    TupleType,
    Type,
)
from tfknot.lang.values import ListValue, MapValue, OpenObject, SetValue, Unknown, Unseen, Value


def type_of(value: Value, memory: Memory | None = None) -> Type:
    """ANY for a null, which carries no type here."""
    if isinstance(value, str):
        return STRING
    if isinstance(value, (Unknown, Unseen)):
        return value.type
    if value is None or isinstance(value, OpenObject):
        return ANY
    if not isinstance(value, (tuple, dict)):
        return BOOL if isinstance(value, bool) else NUMBER
    if isinstance(value, ListValue):
        return ListType(value.element)
    if isinstance(value, SetValue):
        return SetType(value.element)
    if isinstance(value, MapValue):
        return MapType(value.element)
    return _structural_type(value, memory or current_memory())


def _structural_type(value: tuple[Value, ...] | dict[str, Value], memory: Memory) -> Type:
    found: Type | None = memory.recall("type", value)
    if found is None:
        memory.spend(len(value))
        if isinstance(value, tuple):
            found = TupleType(tuple(type_of(item, memory) for item in value))
        else:
            found = ObjectType({name: type_of(item, memory) for name, item in value.items()})
        if len(value) > 16:
            memory.keep("type", value, found, len(value))
    return found


def element_types(kind: Type) -> Iterable[Type]:
    if isinstance(kind, TupleType):
        return kind.elements
    if isinstance(kind, ObjectType):
        return kind.attributes.values()
    return () if isinstance(kind, Primitive) else (kind.element,)


def is_exact(kind: Type) -> bool:
    """No part of it is left open."""
    return kind is not ANY and all(map(is_exact, element_types(kind)))


def unify(types: Iterable[Type]) -> Type:
    """ANY agrees with every type, since it is also the type of what is null or unseen."""
    given = [kind for kind in types if kind is not ANY]
    if not given:
        return ANY
    if given.count(given[0]) == len(given):
        return given[0]
    shapes = set(map(type, given))
    if shapes == {Primitive} and STRING in given:
        return STRING
    if alike := _unify_alike(given):
        return alike
    if shapes <= {ObjectType, MapType}:
        return MapType(_unify_elements(given))
    if shapes == {TupleType, SetType}:
        return SetType(_unify_elements(kind for kind in given if isinstance(kind, SetType)))
    if shapes <= {TupleType, ListType, SetType}:
        return (SetType if shapes == {SetType} else ListType)(_unify_elements(given))
    raise EvaluationError("the values have no type in common")


def _unify_alike(types: list[Type]) -> Type | None:
    """Objects with the same attributes, or tuples of the same length, keep their shape."""
    objects = [kind.attributes for kind in types if isinstance(kind, ObjectType)]
    if len(objects) == len(types) and all(each.keys() == objects[0].keys() for each in objects):
        return ObjectType({name: unify(each[name] for each in objects) for name in objects[0]})
    tuples = [kind.elements for kind in types if isinstance(kind, TupleType)]
    if len(tuples) == len(types) and len(set(map(len, tuples))) == 1:
        return TupleType(tuple(map(unify, zip(*tuples, strict=True))))
    return None


def _unify_elements(types: Iterable[Type]) -> Type:
    return unify(element for kind in types for element in element_types(kind))
