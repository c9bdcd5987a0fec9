"""A stored or a planned object, as the expressions that refer to it see it."""

from collections.abc import Collection
from itertools import zip_longest
from typing import Any

from tfknot.lang.conversion import from_json, type_from_json
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import ANY, STRING, Type
from tfknot.lang.unification import type_of
from tfknot.lang.values import (
    Blocks,
    ListValue,
    MapValue,
    OpenObject,
    Unknown,
    Unseen,
    UnseenCause,
    Value,
    make_set,
    unseen,
)
from tfknot.providers import computed
from tfknot.providers.arguments import Object, items_of
from tfknot.providers.tables import Field, Schema


def stored_object(schema: Schema | None, attributes: dict[str, Any]) -> dict[str, Value]:
    fields = schema.fields if schema else {}
    # The engine adds the attributes that a newer provider has.
    values: dict[str, Value] = dict.fromkeys(fields)
    for name, data in attributes.items():
        if data is None or isinstance(data, (str, bool)):
            values[name] = data
        else:
            values[name] = _typed(data, fields[name].type if name in fields else ANY)
    return values


def _typed(data: Any, kind: Type) -> Value:
    """An attribute of no fixed type is stored together with the type of its value."""
    if kind is ANY and isinstance(data, dict) and data.keys() == {"value", "type"}:
        try:
            return from_json(data["value"], type_from_json(data["type"]))
        except EvaluationError:
            return from_json(data)
    return from_json(data, kind)


def opened(arguments: Object, rest: Unknown | Unseen) -> OpenObject:
    """An object of which only the arguments are known. Its nested blocks have further attributes too."""

    def blocks(items: Blocks) -> Blocks:
        return Blocks(opened(item, rest) if isinstance(item, dict) else item for item in items)

    return OpenObject({name: blocks(it) if isinstance(it, Blocks) else it for name, it in arguments.items()}, rest)


def created(kind: str, schema: Schema | None, arguments: Object) -> Object:
    if schema is None:
        return opened(arguments, Unknown())
    value = filled(schema.fields, arguments, None)
    for name, field in schema.fields.items():
        if field.derived and arguments.get(name) is None:
            value[name] = unseen(UnseenCause.of_attribute(kind, name), arguments)
    return _with_output(kind, value | computed.known_at_creation(kind, arguments))


def updated(kind: str, schema: Schema | None, prior: Object, arguments: Object, changed: Collection[str]) -> Object:
    fields = schema.fields if schema else {}
    value = dict(prior)
    for name in changed:
        new = arguments.get(name)
        if name in fields:
            value[name] = _planned(fields[name], new, prior.get(name))
        else:
            value[name] = opened({name: new}, unseen(UnseenCause.of_attribute(kind, name), new))[name]
    if schema:
        # SDKv2 merges the default tags in after its own rules have run. The framework does so before.
        edited = {"tags" if name == "tags_all" and not schema.legacy else name for name in changed} & fields.keys()
        unsettled = set(schema.unsettles).union(*(fields[name].unsettles for name in edited))
        unsettled = computed.unsettled(kind, changed, unsettled, arguments, prior)
        value |= {name: Unknown(fields[name].type) for name in unsettled & fields.keys() if arguments.get(name) is None}
    if "input" in changed:
        value = _with_output(kind, value)
    return OpenObject(value, prior.rest) if isinstance(prior, OpenObject) else value


def _with_output(kind: str, value: Object) -> Object:
    if kind != "terraform_data":
        return value
    given, is_new = value["input"], isinstance(value["id"], Unknown)
    output = None if is_new and given is None else Unknown(type_of(given))
    return value | {"output": output, "id": Unknown(STRING, not_null=True) if is_new else value["id"]}


def filled(fields: dict[str, Field], arguments: Object, prior: Object | None) -> Object:
    """Every attribute of an object. What is computed is kept from the prior object, or else unknown."""
    value = dict(arguments)
    for name, field in fields.items():
        new = arguments.get(name)
        if new is None and field.computed and field.default is None:
            value[name] = Unknown(field.type) if prior is None else prior.get(name)
        else:
            value[name] = _planned(field, new, prior.get(name) if prior else None)
    return value


def _planned(field: Field, new: Value, old: Value) -> Value:
    if field.write_only:
        return None
    if new is None and field.default is not None:
        return from_json(field.default, field.type)
    if not field.nesting:
        return new
    if field.nesting == "map" and field.nested_type and isinstance(new, dict) and not isinstance(new, OpenObject):
        one, stored = Field(nesting="single", fields=field.fields), old if isinstance(old, dict) else {}
        return MapValue({key: _planned(one, item, stored.get(key)) for key, item in new.items()}, field.element)
    if not isinstance(new, (tuple, dict, type(None))) or field.nesting == "map" or (new is None and not field.block):
        return new
    olds = () if field.nesting == "set" else items_of(old)[: len(items_of(new))]
    blocks = [
        filled(field.fields, block, prior if isinstance(prior, dict) else None) if isinstance(block, dict) else block
        for block, prior in zip_longest(items_of(new), olds)
    ]
    if field.nesting == "single":
        return blocks[0] if blocks else None
    return (make_set if field.nesting == "set" else ListValue)(blocks, field.element)
