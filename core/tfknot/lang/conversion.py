"""Converts values between types, and to and from JSON."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

from tfknot.lang.errors import EvaluationError
from tfknot.lang.memory import current_memory
from tfknot.lang.numbers import normal, number_text, parse_number
from tfknot.lang.types import (
    ANY,
    BOOL,
    COLLECTIONS,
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
from tfknot.lang.unification import element_types, is_exact, type_of, unify
from tfknot.lang.values import (
    ListValue,
    MapValue,
    OpenObject,
    SetValue,
    Unknown,
    Unseen,
    Value,
    derived,
    holds_unknown,
    is_known,
    make_set,
    unlisted_attribute,
)

_BOOLS = {"true": True, "1": True, "false": False, "0": False}
_NAMES = {ListType: "list", SetType: "set", MapType: "map", TupleType: "tuple", ObjectType: "object"}
_SCALAR_TYPES: dict[type, Type] = {str: STRING, bool: BOOL, int: NUMBER}
_MANY = 32


def convert(value: Value, wanted: Type) -> Value:
    """Raises EvaluationError where the engine has no such conversion."""
    if value is None or wanted is ANY or wanted is _SCALAR_TYPES.get(type(value)):
        return value
    if isinstance(value, Unknown):
        return _convert_unknown(value, wanted)
    if isinstance(value, Unseen):
        return _convert_unseen(value, wanted)
    if isinstance(wanted, Primitive):
        return _convert_primitive(value, wanted)
    if not isinstance(value, (tuple, dict)):
        raise _mismatch(wanted)
    if len(value) < _MANY:
        return _convert_container(value, wanted)
    memory = current_memory()
    earlier: tuple[Type, Value] | None = memory.recall(_NAMES[type(wanted)], value)
    if earlier is None or earlier[0] != wanted:
        earlier = wanted, _convert_container(value, wanted)
        memory.keep(_NAMES[type(wanted)], value, earlier, 2 * len(value))
    return earlier[1]


def _mismatch(wanted: Type) -> EvaluationError:
    name = wanted.value if isinstance(wanted, Primitive) else _NAMES[type(wanted)]
    return EvaluationError(f"a value of type {name} is required")


def _convert_primitive(value: Value, wanted: Primitive) -> Value:
    if isinstance(value, str) and (wanted is NUMBER or value in _BOOLS):
        return parse_number(value) if wanted is NUMBER else _BOOLS[value]
    if isinstance(value, bool) and wanted is STRING:
        return str(value).lower()
    if isinstance(value, (int, Decimal)) and not isinstance(value, bool) and wanted is not BOOL:
        return value if wanted is NUMBER else number_text(value)
    raise _mismatch(wanted)


def _convert_container(value: tuple[Value, ...] | dict[str, Value], wanted: Type) -> Value:
    current_memory().spend(len(value))
    if isinstance(value, dict):
        if isinstance(wanted, ObjectType):
            return _to_object(value, wanted)
        if isinstance(wanted, MapType):
            if isinstance(value, OpenObject):
                return Unknown(wanted) if isinstance(value.rest, Unknown) else derived("tomap", value, type=wanted)
            items, element = _convert_items(value, list(value.values()), wanted.element)
            return MapValue(dict(zip(value, items, strict=True)), element)
    elif isinstance(wanted, SetType):
        return make_set(*_convert_items(value, list(value), wanted.element))
    elif isinstance(wanted, ListType):
        items, element = _convert_items(value, list(value), wanted.element)
        return hidden_order(value, ListType(element)) or ListValue(items, element)
    elif isinstance(wanted, TupleType) and len(value) == len(wanted.elements) and not hasattr(value, "element"):
        return tuple(map(convert, value, wanted.elements))
    raise _mismatch(wanted)


def hidden_order(value: Value, result: Type = ANY) -> Unknown | Unseen | None:
    """For a set whose items may turn out equal, what stands for their sequence. None for any other value."""
    if not isinstance(value, SetValue) or len(value) < 2 or is_known(value):
        return None
    return Unknown(result) if holds_unknown(value) else derived("tolist", value, type=result, not_null=True)


def _convert_items(source: Value, items: list[Value], wanted: Type) -> tuple[list[Value], Type]:
    if is_exact(wanted):
        return [convert(item, wanted) for item in items], without_defaults(wanted)
    if wanted is ANY and isinstance(source, (ListValue, SetValue, MapValue)):
        return items, source.element
    items = [convert(item, wanted) for item in items]
    element = unify(map(type_of, items))
    if element is ANY:
        return items, without_defaults(wanted)
    return [convert(item, element) for item in items], element


def _to_object(value: dict[str, Value], wanted: ObjectType) -> dict[str, Value]:
    optional = wanted.optional or {}
    result = {}
    for name, kind in wanted.attributes.items():
        item = value.get(name)
        if name not in value and isinstance(value, OpenObject):
            item = unlisted_attribute(value, name)
        elif name not in value and name not in optional:
            raise EvaluationError(f'the attribute "{name}" is required')
        default = optional.get(name)
        if isinstance(item, Unseen) and default is not None and not item.not_null:
            item = derived("default", item, default, not_null=True)
        result[name] = convert(default if item is None else item, kind)
    return result


def without_defaults(kind: Type) -> Type:
    """The type of the values that a constraint gives."""
    if isinstance(kind, Primitive):
        return kind
    if isinstance(kind, ObjectType):
        return ObjectType({name: without_defaults(inner) for name, inner in kind.attributes.items()})
    if isinstance(kind, TupleType):
        return TupleType(tuple(map(without_defaults, kind.elements)))
    return type(kind)(without_defaults(kind.element))


def _convert_unknown(value: Unknown, wanted: Type) -> Unknown:
    if value.type == wanted:
        return value
    result = _converted_type(value.type, wanted)
    keeps_length = isinstance(result, (ListType, MapType)) and type(result) is type(value.type)
    return Unknown(result, value.not_null, bounds=value.bounds if keeps_length else None)


def _converted_type(given: Type, wanted: Type) -> Type:
    if wanted is ANY:
        return given
    if given is ANY:
        return without_defaults(wanted)
    if isinstance(given, Primitive) or isinstance(wanted, Primitive):
        if given is wanted or (STRING in (given, wanted) and type(given) is type(wanted)):
            return wanted
    elif isinstance(given, (MapType, ObjectType)) == isinstance(wanted, (MapType, ObjectType)):
        if isinstance(wanted, (ObjectType, TupleType)):
            return without_defaults(wanted)
        elements = [_converted_type(inner, wanted.element) for inner in element_types(given)]
        return type(wanted)(unify(elements) if elements else without_defaults(wanted.element))
    raise _mismatch(wanted)


def _convert_unseen(value: Unseen, wanted: Type) -> Unseen:
    """Passing a value through a typed variable keeps its fingerprint, unless that could reorder or reshape it."""
    result = without_defaults(wanted)
    if value.type == wanted or (type(value.type) is type(wanted) and list(element_types(wanted)) == [ANY]):
        return value
    if not _reshapes(wanted):
        return replace(value, type=result)
    return derived("convert", value, _described(wanted), type=result, not_null=value.not_null)


def _reshapes(kind: Type) -> bool:
    return isinstance(kind, (SetType, ObjectType)) or any(map(_reshapes, element_types(kind)))


def _described(kind: Type) -> Value:
    if isinstance(kind, Primitive):
        return kind.value
    if isinstance(kind, ObjectType):
        return {name: _described(inner) for name, inner in kind.attributes.items()}, kind.optional or {}
    return _NAMES[type(kind)], *map(_described, element_types(kind))


def type_from_json(spelling: Any) -> Type:
    """A type as states, plans and provider schemas write it, such as `["list", "string"]`."""
    match spelling:
        case "string" | "number" | "bool" | "dynamic":
            return Primitive(spelling)
        case ["list" | "set" | "map" as name, element]:
            return COLLECTIONS[name](type_from_json(element))
        case ["tuple", list(elements)]:
            return TupleType(tuple(map(type_from_json, elements)))
        case ["object", dict(attributes), *optional]:
            inner = {name: type_from_json(kind) for name, kind in attributes.items()}
            return ObjectType(inner, dict.fromkeys(optional[0]) if optional else None)
    raise EvaluationError("this is not a type")


def from_json(data: Any, kind: Type = ANY) -> Value:
    """Decoded JSON as a value. What does not fit the type is kept as it is, since a state can be older than a schema.

    The `{"value": ..., "type": ...}` that a state writes for an attribute of any type is left to the caller.
    """
    shape = type(data)
    if shape is dict:
        if isinstance(kind, MapType):
            return MapValue({key: from_json(item, kind.element) for key, item in data.items()}, kind.element)
        types = kind.attributes if isinstance(kind, ObjectType) else {}
        return {
            key: item if item is None or type(item) is str else from_json(item, types.get(key, ANY))
            for key, item in data.items()
        }
    if shape is list:
        if isinstance(kind, (ListType, SetType)):
            items = [from_json(item, kind.element) for item in data]
            return (make_set if isinstance(kind, SetType) else ListValue)(items, kind.element)
        if isinstance(kind, TupleType) and len(kind.elements) == len(data):
            return tuple(map(from_json, data, kind.elements))
        return tuple(map(from_json, data))
    value: Value = normal(data) if shape is float or shape is Decimal else data
    return value


def to_json(value: Value) -> Any:
    """A wholly known value as lists, dicts and scalars. A number that is not whole becomes a float."""
    if isinstance(value, (Unknown, Unseen, OpenObject)):
        raise EvaluationError("the value is not known")
    if isinstance(value, dict):
        return {key: to_json(value[key]) for key in sorted(value)}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value
