"""What else a predicted plan could be, where the prediction has left actions in doubt."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.graph.changes.change_set import ChangeSet, from_plan
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Action, Objects, Plan, ResourceChange, State

_LIGHTEST_FIRST: tuple[Action, ...] = (
    "no-op",
    "read",
    "create",
    "update",
    "delete-create",
    "create-delete",
    "create-forget",
)


class Alternative(NamedTuple):
    """Another set of changes that the engine may plan, where a prediction has left actions in doubt."""

    changes: ChangeSet
    differences: tuple[ResourceChange, ...]
    """The changes that are not the likeliest, each with the action that it has here."""
    is_plausible: bool
    """Only instances that likely change anyway are touched."""


def alternatives(workspace: WorkspaceGraph, plan: Plan) -> Iterator[Alternative]:
    """The extremes. A heavier action only adds edges, so what holds for both ends holds for all that lies between."""
    tried: set[tuple[ResourceChange, ...]] = {()}
    choices: tuple[tuple[Callable[[ResourceChange], Action], bool], ...] = (
        (lambda item: item.action if item.action == "no-op" else _heaviest(item), True),
        (_heaviest, False),
        (_lightest, True),
        (lambda item: "delete" if "delete" in item.alternatives else item.action, False),
    )
    doubtful = [item for item in plan.changes if item.alternatives]
    for choose, is_plausible in choices if doubtful else ():
        chosen = {item: replace(item, action=choose(item)) for item in doubtful if choose(item) != item.action}
        if (differences := tuple(chosen.values())) not in tried:
            tried.add(differences)
            other = replace(plan, changes=tuple(chosen.get(item, item) for item in plan.changes))
            state = replace(
                workspace.state,
                objects=(*workspace.state.objects, *refreshed_again(workspace, plan.previous_state, differences)),
            )
            yield Alternative(from_plan(other, state, workspace.graph), differences, is_plausible)


def _ranked(item: ResourceChange) -> list[Action]:
    return [action for action in _LIGHTEST_FIRST if action in (item.action, *item.alternatives)] or [item.action]


def _lightest(item: ResourceChange) -> Action:
    return _ranked(item)[0]


def _heaviest(item: ResourceChange) -> Action:
    return _ranked(item)[-1]


def refreshed_again(
    workspace: WorkspaceGraph, state: State | None, changes: Iterable[ResourceChange]
) -> Iterator[Objects]:
    """What the refresh leaves of stored dependencies depends on the action, so it is redone from `state`."""
    objects = state.objects if state else ()
    stored = {str(address): item for item in objects if not item.deposed for address in item.addresses}
    merged: dict[tuple[str, int], tuple[str, ...]] = {}
    for change in changes:
        before = stored.get(change.moved_from or str(change.address))
        if before is None or not change.managed:
            continue
        placed = replace(before, block=change.block, module=change.module, keys=(change.key,))
        if change.action in ("delete", "forget"):
            yield placed
            continue
        if (known := (change.block, id(before.dependencies))) not in merged:
            merged[known] = tuple(sorted({*workspace.graph.dependencies(change.block), *before.dependencies}))
        creates_first = change.block in workspace.graph.creating_first
        yield replace(placed, dependencies=merged[known], create_before_destroy=creates_first)
