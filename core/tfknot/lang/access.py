"""Reaches into a collection: by attribute, by index, or item by item."""

from collections.abc import Iterable
from contextlib import suppress

from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import ANY, NUMBER, STRING, ListType, MapType, ObjectType, TupleType, Type
from tfknot.lang.values import (
    Blocks,
    ListValue,
    MapValue,
    OpenObject,
    SetValue,
    Unknown,
    Unseen,
    Value,
    derived,
    summary,
    unlisted_attribute,
)

_NO_SUCH_KEY = "the key does not identify an element of the collection"


def attribute(source: Value, name: str) -> Value:
    if isinstance(source, dict):
        if name in source:
            return source[name]
        if isinstance(source, OpenObject):
            return unlisted_attribute(source, name)
    elif isinstance(source, Unseen) or (isinstance(source, Unknown) and _has_attribute(source.type, name)):
        return index(source, name)
    elif isinstance(source, Blocks) and len(source) == 1:
        # With no table of its type, nothing says whether a nested block is a list or one object.
        return attribute(source[0], name)
    raise EvaluationError(f'{"a null" if source is None else "the"} value has no attribute "{name}"')


def _has_attribute(kind: Type, name: str) -> bool:
    return name in kind.attributes if isinstance(kind, ObjectType) else kind is ANY or isinstance(kind, MapType)


def index(source: Value, key: Value) -> Value:
    if source is None or key is None:
        raise EvaluationError("a null value cannot be indexed, nor be an index")
    if isinstance(source, Unknown):
        return Unknown(_element_type(source.type, key))
    if isinstance(source, Unseen):
        if isinstance(key, Unknown):
            return Unknown()
        likely: Type = ANY
        with suppress(EvaluationError):
            likely = _element_type(source.type, key)
        # `x["0"]` is `x[0]`, and `x[1]` is `x["1"]`.
        return derived("index", source, convert(key, STRING), type=likely)
    if isinstance(source, SetValue) or not isinstance(source, (tuple, dict)):
        raise EvaluationError("the value has no indexes")
    key = convert(key, STRING if isinstance(source, dict) else NUMBER)
    if isinstance(key, (Unknown, Unseen)):
        element = source.element if isinstance(source, (ListValue, MapValue)) else ANY
        return Unknown(element) if isinstance(key, Unknown) else derived("index", source, key, type=element)
    if isinstance(source, tuple):
        if isinstance(key, int) and 0 <= key < len(source):
            return source[key]
    elif isinstance(key, str) and (key in source or isinstance(source, OpenObject)):
        return attribute(source, key)
    raise EvaluationError(_NO_SUCH_KEY)


def _element_type(kind: Type, key: Value) -> Type:
    if kind is ANY:
        return ANY
    if not isinstance(kind, (ListType, MapType, TupleType, ObjectType)):
        raise EvaluationError("the value has no indexes")
    key = convert(key, STRING if isinstance(kind, (MapType, ObjectType)) else NUMBER)
    if isinstance(kind, (ListType, MapType)):
        return kind.element
    if isinstance(key, (Unknown, Unseen)):
        return ANY
    if isinstance(kind, TupleType) and isinstance(key, int) and 0 <= key < len(kind.elements):
        return kind.elements[key]
    if isinstance(kind, ObjectType) and isinstance(key, str) and key in kind.attributes:
        return kind.attributes[key]
    raise EvaluationError(_NO_SUCH_KEY)


def items_of(collection: Value) -> Iterable[tuple[Value, Value]]:
    """Keys and values, in the order of a `for`."""
    if isinstance(collection, SetValue):
        return zip(collection, collection, strict=True)
    if isinstance(collection, tuple):
        return enumerate(collection)
    if isinstance(collection, dict):
        return ((key, collection[key]) for key in sorted(collection))
    raise EvaluationError(f"{'a null' if collection is None else 'this'} value cannot be iterated over")


def hidden_items(collection: Value) -> Unknown | Unseen | None:
    """What stands for a collection whose number or order of items is not known. None for any other value."""
    if isinstance(collection, (Unknown, Unseen)):
        return collection
    if isinstance(collection, OpenObject):
        return Unknown() if isinstance(collection.rest, Unknown) else derived("items", collection)
    if isinstance(collection, SetValue) and len(collection) > 1 and summary(collection).unseen:
        return derived("items", collection)
    return None
