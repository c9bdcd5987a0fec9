"""A resource's arguments as its provider receives them: converted, and with `ignore_changes` applied."""

from collections.abc import Sequence
from typing import TypeAlias

from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.values import Blocks, MapValue, OpenObject, SetValue, UnseenCause, Value, unlisted_attribute, unseen
from tfknot.providers.tables import Field

Object: TypeAlias = dict[str, Value]
Steps: TypeAlias = tuple[str | int, ...]


def converted(fields: dict[str, Field], configuration: Object) -> Object:
    """Only the arguments that are set. Blocks of any nesting but `single` become a tuple of such objects."""
    arguments: Object = {}
    for name, value in configuration.items():
        if value is None or (isinstance(value, Blocks) and not value):
            continue
        field = fields.get(name)
        if field is None:
            arguments[name] = value
        elif field.nesting:
            arguments[name] = _nested(field, value)
        else:
            arguments[name] = _attribute(name, field, value)
    return arguments


def _attribute(name: str, field: Field, value: Value) -> Value:
    try:
        return convert(value, field.type)
    except EvaluationError:
        return unseen(UnseenCause("error", f"the argument {name} has the wrong type"), value)


def _nested(field: Field, value: Value) -> Value:
    if field.nesting == "map" and field.nested_type and isinstance(value, dict) and not isinstance(value, OpenObject):
        return {key: converted(field.fields, item) if isinstance(item, dict) else item for key, item in value.items()}
    if not isinstance(value, (tuple, dict)) or field.nesting == "map":
        return value
    blocks = tuple(converted(field.fields, item) if isinstance(item, dict) else item for item in items_of(value))
    return blocks[0] if field.nesting == "single" and blocks else blocks


def items_of(blocks: Value) -> tuple[Value, ...]:
    """JSON configuration, and a state for a block that cannot repeat, write one block without a list around it."""
    return blocks if isinstance(blocks, tuple) else () if blocks is None else (blocks,)


def attribute_of(value: Object, name: str) -> Value:
    found = value.get(name)
    return unlisted_attribute(value, name) if found is None and isinstance(value, OpenObject) else found


def ignoring(paths: Sequence[Steps], prior: Object, arguments: Object) -> Object:
    """The arguments with the stored value at each of these paths."""
    for name, *rest in filter(None, paths):
        value = _restored(rest, attribute_of(prior, str(name)), arguments.get(str(name)))
        arguments = arguments | {str(name): value}
    return arguments


def _restored(steps: list[str | int], old: Value, new: Value) -> Value:
    if not steps:
        return old
    step, *rest = steps
    if isinstance(new, tuple) and isinstance(old, tuple):
        index = int(step) if str(step).isdecimal() else len(new)
        if isinstance(old, SetValue) or index >= min(len(old), len(new)):
            return new
        return (*new[:index], _restored(rest, old[index], new[index]), *new[index + 1 :])
    if not isinstance(new or {}, dict) or not isinstance(old or {}, dict) or (rest and new is None):
        return new
    items = dict(new) if isinstance(new, dict) else {}
    value = _restored(rest, old.get(str(step)) if isinstance(old, dict) else None, items.pop(str(step), None))
    if value is not None:
        items[str(step)] = value
    return MapValue(items, new.element) if isinstance(new, MapValue) else items or (new and {})
