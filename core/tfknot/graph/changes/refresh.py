"""Redoes what the engine's refresh, and then its apply, write into the state for the objects that stay."""

from collections.abc import Container, Iterable

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.engine import Engine
from tfknot.graph.changes.change_set import REMOVING, ChangeSet, from_plan
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Objects, Plan, ResourceChange, State


class Refresh:
    """The dependencies and settings that the engine's refresh, and then its apply, give each stored object.

    An unchanged object gets the configured dependencies. One that changes keeps the stored ones beside them.
    """

    def __init__(self, graph: ConfigurationGraph, engine: Engine, holders: Container[str] | None = None) -> None:
        """`holders` are the resources that have create_before_destroy, where `-target` makes those fewer."""
        self._graph = graph
        self._behaviour = engine.behaviour
        self._create_before_destroy = graph.create_before_destroy if holders is None else holders
        self._merged: dict[tuple[Resource, int], tuple[Resource, ...]] = {}

    def refreshed(self, item: Objects, change: ResourceChange) -> Objects:
        """An object that is removed keeps what is stored."""
        if not item.managed or change.action in REMOVING:
            return item
        dependencies = self.dependencies(item, changing=change.action != "no-op")
        creates_first = item.block in self._create_before_destroy
        return replace(item, provider=change.provider, dependencies=dependencies, create_before_destroy=creates_first)

    def applied(self, item: Objects) -> Objects:
        """An apply stores the configured dependencies and lifecycle settings on every object, changed or not."""
        return replace(
            item,
            dependencies=self._graph.dependencies(item.block),
            create_before_destroy=item.block in self._create_before_destroy,
            skip_destroy=self._behaviour.stores_skip_destroy and self._graph.declarations[item.block].skip_destroy,
        )

    def dependencies(self, item: Objects, *, changing: bool) -> tuple[Resource, ...]:
        configured = self._graph.dependencies(item.block)
        if self._behaviour.refresh_rewrites_dependencies and not changing:
            return configured
        # The reader shares one tuple among all objects with the same list.
        known = item.block, id(item.dependencies)
        if known not in self._merged:
            adds_nothing = set(configured).issuperset(item.dependencies)
            self._merged[known] = configured if adds_nothing else tuple(sorted({*configured, *item.dependencies}))
        return self._merged[known]


def refreshed_again(
    workspace: WorkspaceGraph, plan: Plan, state: State | None, changes: Iterable[ResourceChange]
) -> ChangeSet:
    """The plan's changes, where the objects of some are refreshed anew from `state`, as their actions decide."""
    objects = state.objects if state else ()
    stored = {str(address): item for item in objects if not item.deposed for address in item.addresses}
    refresh = Refresh(workspace.graph, workspace.engine)
    renewed = (
        refresh.refreshed(replace(before, block=change.block, module=change.module, keys=(change.key,)), change)
        for change in changes
        if change.managed and (before := stored.get(change.moved_from or str(change.address)))
    )
    return from_plan(plan, State((*workspace.state.objects, *renewed)), workspace.graph)


def after_apply(workspace: WorkspaceGraph, changes: ChangeSet) -> WorkspaceGraph:
    """The workspace as the apply of these changes leaves it."""
    leaving = (item for item in changes.planned if item.action in REMOVING)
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
    refresh = Refresh(workspace.graph, workspace.engine)
    applied = tuple(refresh.applied(item) if item.managed and workspace.knows(item.block) else item for item in objects)
    state = State(applied, complete=workspace.state.complete, places=workspace.state.places)
    return WorkspaceGraph(workspace.engine, state, workspace.graph, outdated=True)
