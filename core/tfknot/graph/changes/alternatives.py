"""What else a plan could be, where a prediction leaves actions in doubt, or plan JSON or a state leaves things out."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import LocalProvider, Resource
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.refresh import refreshed_again
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Action, Plan, ResourceChange

_LIGHTEST_FIRST: list[Action] = ["no-op", "read", "create", "update", "delete-create", "create-delete", "create-forget"]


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
        (lambda item: item.action if item.action == "no-op" else _ranked(item)[-1], True),
        (lambda item: _ranked(item)[-1], False),
        (lambda item: _ranked(item)[0], True),
        (lambda item: "delete" if "delete" in item.alternatives else item.action, False),
    )
    doubtful = [item for item in plan.changes if item.alternatives]
    for choose, is_plausible in choices if doubtful else ():
        chosen = {item: replace(item, action=choose(item)) for item in doubtful if choose(item) != item.action}
        if (differences := tuple(chosen.values())) not in tried:
            tried.add(differences)
            other = replace(plan, changes=tuple(chosen.get(item, item) for item in plan.changes))
            changes = refreshed_again(workspace, other, plan.previous_state, differences)
            yield Alternative(changes, differences, is_plausible)


def _ranked(item: ResourceChange) -> list[Action]:
    return [action for action in _LIGHTEST_FIRST if action in (item.action, *item.alternatives)] or [item.action]


def other_readings(workspace: WorkspaceGraph, changes: ChangeSet) -> Iterator[ChangeSet]:
    """A cycle is only certain if it stands in each of these too."""
    if workspace.state.complete:
        return
    yield as_if_inherited(changes)
    yield changes.amended(lambda item: item.action == "delete", create_before_destroy=True)
    # Any block that has left the configuration may have used an alias.
    providers = (item.name for _, item in workspace.graph.configuration.all_declarations() if item.kind == "provider")
    if any(LocalProvider.parse(name).alias for name in providers):
        planned = (
            replace(item, provider=f"{item.provider} of {item.block}") if item.block in workspace.orphans else item
            for item in changes.planned
        )
        yield replace(changes, planned=tuple(planned))


def as_if_inherited(changes: ChangeSet) -> ChangeSet:
    """With create_before_destroy stored on each removed object that would inherit it from a replaced one."""
    heirs = {name for item in changes.planned if item.action == "create-delete" for name in item.dependencies}
    return changes.amended(lambda item: item.action == "delete" and item.block in heirs, create_before_destroy=True)


def guessed_to_inherit(workspace: WorkspaceGraph, blocks: Iterable[Resource]) -> list[Resource]:
    """A state does not tell whether a block sets create_before_destroy or inherits it. Only the latter can lose it."""
    return [name for name in blocks if name in workspace.undeclared and name in workspace.stored.create_before_destroy]


def as_if_declared(workspace: WorkspaceGraph, changes: ChangeSet) -> tuple[list[Resource], ChangeSet]:
    """The replaced blocks that are only guessed to lose create_before_destroy, and the changes if they keep it."""
    guessed = set(guessed_to_inherit(workspace, changes.blocks("delete-create")))
    inheriting = {name for block in guessed for name in workspace.dependencies(block)}
    declared = changes.with_replacement_order(lambda item: item.action == "create-delete" or item.block in guessed)
    return sorted(guessed - inheriting or guessed), declared
