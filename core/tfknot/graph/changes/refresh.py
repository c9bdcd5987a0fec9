"""Redoes what the engine's refresh, and then its apply, write into the state for the objects that stay."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.engine import Engine
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Objects, ResourceChange, State


class Refresh:
    """The dependencies and settings that the engine's refresh gives each stored object.

    An unchanged object gets the configured dependencies. One that changes keeps the stored ones beside them.
    """

    def __init__(self, graph: ConfigurationGraph, engine: Engine) -> None:
        self._graph = graph
        self._rewrites = engine.behaviour.refresh_rewrites_dependencies
        self._merged: dict[tuple[Resource, int], tuple[Resource, ...]] = {}

    def dependencies(self, item: Objects, *, changing: bool) -> tuple[Resource, ...]:
        configured = self._graph.dependencies(item.block)
        if self._rewrites and not changing:
            return configured
        # The reader shares one tuple among all objects with the same list.
        known = item.block, id(item.dependencies)
        if known not in self._merged:
            adds_nothing = set(configured).issuperset(item.dependencies)
            self._merged[known] = configured if adds_nothing else tuple(sorted({*configured, *item.dependencies}))
        return self._merged[known]


def refreshed_again(
    workspace: WorkspaceGraph, state: State | None, changes: Iterable[ResourceChange]
) -> Iterator[Objects]:
    """What the refresh leaves of stored dependencies depends on the action, so it is redone from `state`."""
    objects = state.objects if state else ()
    stored = {str(address): item for item in objects if not item.deposed for address in item.addresses}
    refresh = Refresh(workspace.graph, workspace.engine)
    for change in changes:
        before = stored.get(change.moved_from or str(change.address))
        if before is None or not change.managed:
            continue
        placed = replace(before, block=change.block, module=change.module, keys=(change.key,))
        if change.action in ("delete", "forget"):
            yield placed
            continue
        dependencies = refresh.dependencies(placed, changing=True)
        creates_first = change.block in workspace.graph.create_before_destroy
        yield replace(placed, dependencies=dependencies, create_before_destroy=creates_first)


def after_apply(workspace: WorkspaceGraph, changes: ChangeSet) -> WorkspaceGraph:
    """An apply stores the configured dependencies and lifecycle settings on every object, changed or not."""
    leaving = (item for item in changes.planned if item.action in ("delete", "forget"))
    gone = {(item.block, item.module, key) for item in leaving for key in item.keys}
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
