"""What else a plan could be, where its JSON form leaves things out."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import Workspace


def other_readings(workspace: Workspace, changes: ChangeSet) -> Iterator[ChangeSet]:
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
    if any(item.kind == "provider" and item.name.count(".") > 1 for item in declared):
        yield replace(
            changes,
            planned=tuple(
                replace(item, provider=f"{item.provider} of {item.block}") if item.block in workspace.orphans else item
                for item in changes.planned
            ),
        )
