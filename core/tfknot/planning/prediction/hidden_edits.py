"""Tells a replacement that a deferred read or an unapplied base brings from one that it only hides.

In `name = "new-${data.aws_region.here.name}"` a plan shows only that the name is unknown. Predicted with the
read's last result, the name is seen to change, and so the read is not to blame.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from tfknot.graph.changes.change_set import REPLACING
from tfknot.model import ResourceChange


def may_hide_edits(changes: Sequence[ResourceChange]) -> bool:
    waits = any(item.action == "read" and item.reason == "read_because_dependency_pending" for item in changes)
    return waits and any(map(_is_forced_by_unknowns, changes))


def reveal_edits(changes: list[ResourceChange], unwaited: Sequence[ResourceChange]) -> None:
    """`unwaited` are the changes of the same plan if no read waited."""
    needed = {
        (item.block, item.module, item.key): item.forcing
        for item in unwaited
        if item.forcing and not item.alternatives and not _is_forced_by_unknowns(item)
    }
    for position, item in enumerate(changes):
        if _is_forced_by_unknowns(item) and (forcing := needed.get((item.block, item.module, item.key))):
            changes[position] = replace(item, forcing=forcing)


def keep_new_doubts(changes: list[ResourceChange], trusting: Sequence[ResourceChange]) -> None:
    """`trusting` are the changes of the same plan if the base was applied.

    A base that may not have been applied raises the same doubts on every change, and so do their echoes.
    """
    brought = {item.address for item in trusting if not REPLACING.isdisjoint((item.action, *item.alternatives))}
    for position, item in enumerate(changes):
        if item.is_new_doubt and item.address not in brought:
            changes[position] = replace(item, is_new_doubt=False)


def _is_forced_by_unknowns(item: ResourceChange) -> bool:
    return bool(item.forcing) and all(attribute.unknown for attribute in item.forcing)
