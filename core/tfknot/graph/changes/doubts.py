"""What else a set of changes could be, where plan JSON or a state alone leaves things out."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.addrs import LocalProvider, Resource
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.staging import with_replacement_order
from tfknot.graph.workspace import WorkspaceGraph


def other_readings(workspace: WorkspaceGraph, changes: ChangeSet) -> Iterator[ChangeSet]:
    """A cycle is only certain if it stands in each of these too."""
    if workspace.state.complete:
        return
    inheriting = {name for item in changes.planned if item.action == "create-delete" for name in item.dependencies}
    for creating_first in (inheriting, {item.block for item in changes.planned}):
        yield replace(
            changes,
            planned=tuple(
                replace(item, create_before_destroy=True)
                if item.action == "delete" and item.block in creating_first
                else item
                for item in changes.planned
            ),
        )
    # Any block that has left the configuration may have used an alias.
    declared = (
        item for module in workspace.graph.configuration.modules.values() for item in module.declarations.values()
    )
    if any(item.kind == "provider" and LocalProvider.parse(item.name).alias for item in declared):
        yield replace(
            changes,
            planned=tuple(
                replace(item, provider=f"{item.provider} of {item.block}") if item.block in workspace.orphans else item
                for item in changes.planned
            ),
        )


def as_if_declared(workspace: WorkspaceGraph, changes: ChangeSet) -> tuple[list[Resource], ChangeSet]:
    """The replaced blocks that are only guessed to lose create_before_destroy, and the changes if they keep it.

    A state does not tell a block that sets it from one that inherits it, and only the latter can lose it.
    """
    replaced = (item.block for item in changes.planned if item.action == "delete-create")
    guessed = {
        block for block in replaced if block in workspace.undeclared and block in workspace.stored.creating_first
    }
    inheriting = {name for block in guessed for name in workspace.dependencies(block)}
    declared = with_replacement_order(changes, lambda item: item.action == "create-delete" or item.block in guessed)
    return sorted(guessed - inheriting or guessed), declared
