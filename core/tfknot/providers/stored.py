"""Turns the attributes that a state holds into values."""

from typing import Any

from tfknot.lang.conversion import from_json, type_from_json
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import ANY, Type
from tfknot.lang.values import Value
from tfknot.providers.tables import Schema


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
