"""Hands a walk's stored and planned objects to the search for what stops an apply."""

from collections.abc import Iterable
from typing import Any

from tfknot.lang.values import holds_unseen, identical
from tfknot.model import Configuration, ResourceChange
from tfknot.planning.prediction.context import WalkContext
from tfknot.readers.obstacles import with_obstacles


def with_predicted_obstacles(
    changes: Iterable[ResourceChange], context: WalkContext, configuration: Configuration
) -> tuple[ResourceChange, ...]:
    listed = list(changes)
    return with_obstacles(listed, lambda position: _objects(listed[position], context), configuration)


def _objects(change: ResourceChange, context: WalkContext) -> tuple[Any, Any]:
    stored = context.stored.of(change.block, change.module).get(change.key)
    planned = context.evaluated.planned.get(change.address)
    if stored is None or change.deposed:
        return None, planned
    before = stored.applied_value or stored.attributes()
    now = context.evaluated.configurations.get(stored)
    base = context.base.configurations.get(stored) if context.base else None
    if not (before and now and base and not base.ignored and isinstance(planned, dict)):
        return before, planned
    # An argument that tfknot cannot see, and that the change leaves as it was, has the value that is stored.
    unchanged = {
        name: before.get(name)
        for name, value in now.configuration.items()
        if holds_unseen(value) and identical(value, base.configuration.get(name))
    }
    return before, planned | unchanged
