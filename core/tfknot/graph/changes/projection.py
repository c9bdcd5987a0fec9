"""The state that an apply leaves behind."""

from msgspec.structs import replace

from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Objects, State


def after_apply(workspace: WorkspaceGraph, changes: ChangeSet) -> WorkspaceGraph:
    """An apply stores the configured dependencies and flags on every object, changed or not."""
    gone = {
        (item.block, item.module, key)
        for item in changes.planned
        if item.action in ("delete", "forget")
        for key in item.keys
    }
    objects = [
        replace(item, keys=keys, tainted=False)
        for item in workspace.state.objects
        if not item.deposed and (keys := tuple(key for key in item.keys if (item.block, item.module, key) not in gone))
    ]
    objects += [
        Objects(item.block, item.module, item.provider, item.keys, item.dependencies, item.managed)
        for item in changes.planned
        if item.action in ("create", "read")
    ]
    stores_skip_destroy = workspace.engine.behaviour.stores_skip_destroy
    refreshed = tuple(
        replace(
            item,
            dependencies=workspace.dependencies(item.block),
            create_before_destroy=workspace.create_before_destroy.applies_to(item.block),
            skip_destroy=workspace.graph.declarations[item.block].skip_destroy and stores_skip_destroy,
        )
        if item.managed and workspace.knows(item.block)
        else item
        for item in objects
    )
    state = State(refreshed, complete=workspace.state.complete, places=workspace.state.places)
    return WorkspaceGraph(workspace.engine, state, workspace.graph, outdated=True)
