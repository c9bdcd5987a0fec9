"""Reduces a change's before and after values to attribute names and yes-or-no facts."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.msgpack import Ext
from msgspec.structs import replace

from tfknot.model import Action, ForcingAttribute, OutputAction, ResourceChange
from tfknot.readers.json_values import fields

UNKNOWN = Ext(0, b"\0")
COMPARED_ACTIONS = frozenset({"read", "update", "delete-create", "create-delete", "create-forget"})
_LONGEST_UNORDERED_MATCH = 200


def with_value_facts(
    change: ResourceChange, before: Any, after: Any, forcing_paths: Iterable[Sequence[object]]
) -> ResourceChange:
    """Values are plain data in which every msgpack extension is an unknown."""
    forcing: dict[ForcingAttribute, None] = {}
    for path in forcing_paths:
        old, new = before, after
        for step in path:
            old, new = _descend(old, step), _descend(new, step)
        # Later steps can be map keys, which are values.
        name = tuple(step for step in path[:1] if isinstance(step, str))
        forcing[ForcingAttribute(name, _holds_unknown(new) and not differs(old, new))] = None
    earlier, later = fields(before), fields(after)
    return replace(
        change,
        forcing=tuple(forcing),
        unknown=tuple(str(name) for name, value in later.items() if _holds_unknown(value)),
        known_change=change.action == "update" and differs(before, after),
        changed=tuple(
            str(name)
            for name, value in later.items()
            if name in earlier and isinstance(_unwrap(value), str | int | float) and differs(earlier[name], value)
        ),
    )


def output_actions(planned: Iterable[tuple[str, Action | None]]) -> tuple[OutputAction, ...]:
    return tuple(
        OutputAction(name=name, action=action)
        for name, action in planned
        if action == "create" or action == "update" or action == "delete"
    )


def _unwrap(value: Any) -> Any:
    """An attribute of no fixed type is encoded as its type, in bytes, and then its value."""
    return value[1] if isinstance(value, list) and len(value) == 2 and isinstance(value[0], bytes) else value


def _descend(value: Any, step: object) -> Any:
    value = _unwrap(value)
    if isinstance(value, dict) and isinstance(step, str):
        return value.get(step)
    if isinstance(value, list) and isinstance(step, int):
        return value[step] if 0 <= step < len(value) else None
    return value


def _holds_unknown(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_unknown, value.values()))
    if isinstance(value, list):
        return any(map(_holds_unknown, value))
    return isinstance(value, Ext)


def differs(before: Any, after: Any) -> bool:
    """Whether the two differ whatever the unknown parts turn out to be."""
    before, after = _unwrap(before), _unwrap(after)
    if isinstance(after, Ext) or before == after:
        return False
    if isinstance(before, dict) and isinstance(after, dict):
        return any(differs(before.get(name), after.get(name)) for name in before.keys() | after.keys())
    if isinstance(before, list) and isinstance(after, list):
        if len(before) != len(after):
            return True
        if not any(map(differs, before, after)):
            return False
        if len(after) > _LONGEST_UNORDERED_MATCH or not _holds_unknown(after):
            return True
        # A set has no order, and its unknown elements are written last.
        return any(all(differs(old, new) for old in before) for new in after)
    # Providers swap null for an empty value when they plan a new object.
    return bool(before) or bool(after)
