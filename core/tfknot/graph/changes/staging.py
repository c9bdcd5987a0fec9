"""Splits a set of changes into what a `-target` applies and what is left for the next plan."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from tfknot.addrs import Address, Key, Resource, split_module
from tfknot.graph.changes.change_set import REMOVING, ChangeSet, Planned
from tfknot.graph.changes.targeting import TargetedDestroy, TargetedPlan, Targets
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped, unique


def split(workspace: WorkspaceGraph, changes: ChangeSet, targets: Sequence[Address]) -> tuple[ChangeSet, ChangeSet]:
    """The changes that a targeted apply makes, and those that the next plan holds."""
    first: list[Planned] = []
    second: list[Planned] = []
    if changes.destroy:
        destroy = TargetedDestroy(targets, workspace.stored)
        for item in changes.planned:
            now = set(destroy.keys(item.block, item.module, item.keys, item.dependencies))
            for is_now, keys in grouped((key in now, key) for key in item.keys).items():
                (first if is_now else second).append(replace(item, keys=tuple(keys)))
    else:
        first, second = _split_plan(workspace, changes, targets)
    rest = (*second, *_returning(workspace, (item for item in first if item.action != "no-op" or not item.deposed)))
    return replace(changes, planned=tuple(first)), replace(changes, planned=rest)


def _split_plan(
    workspace: WorkspaceGraph, changes: ChangeSet, targets: Sequence[Address]
) -> tuple[list[Planned], list[Planned]]:
    plan = _targeted_plan(workspace, changes, targets)
    holders = (item for item in changes.planned if item.deposed)
    cleared = plan.destroys_deposed(
        {(item.block, item.module, key): item.dependencies for item in holders for key in item.keys}
    )
    first: list[Planned] = []
    second: list[Planned] = []
    names_keys = any(target.key is not None for target in targets)
    for item in changes.planned:
        plans = partial(plan.plans, item.block, item.module, module_is_removed=item.module in changes.removed_modules)
        if not (names_keys or item.deposed):
            (first if plans(None) else second).append(item)
            continue
        groups = grouped(((plans(key), (item.block, item.module, key) in cleared), key) for key in item.keys)
        for (current, deposed), keys in groups.items():
            first += _part(item, keys, current=current, deposed=deposed)
            second += _part(item, keys, current=not current, deposed=not deposed)

    # Plan JSON does not show which resource sets create_before_destroy.
    declaring = workspace.create_before_destroy.declaring
    inheriting = plan.create_before_destroy(declaring) if workspace.state.complete else plan.kept
    first = [item.in_order(creates_first=item.action == "create-delete" and item.block in inheriting) for item in first]
    return first, second


def _part(item: Planned, keys: Iterable[Key], *, current: bool, deposed: bool) -> Iterator[Planned]:
    """The change of these instances' current objects, of their deposed ones, or of both."""
    part = replace(item, keys=tuple(keys), action=item.action if current else "no-op")
    if deposed and item.deposed:
        yield part
    elif current and not (item.deposed and item.action == "no-op"):
        yield replace(part, deposed=())


def _targeted_plan(workspace: WorkspaceGraph, changes: ChangeSet, targets: Sequence[Address]) -> TargetedPlan:
    """Where the configuration cannot speak for a node, the state does."""
    graph, stored = workspace.graph, workspace.stored
    gone = changes.cut.union(workspace.orphans)
    providers = grouped(unique((item.block, item.provider) for item in changes.planned))
    present = (Resource(name) for name in sorted(gone) if name in stored.objects or name in providers)
    orphans = {block: providers[block] for block in present}
    unread = {expand_node(path): path for path, _ in map(split_module, orphans) if path and not graph.covers(path)}

    def awaited(node: str) -> Iterator[str]:
        block = Resource(node)
        is_undeclared = block in workspace.undeclared
        if node in unread:
            yield from _shared_dependencies(workspace, unread[node], gone)
        if is_undeclared:
            yield from (*stored.dependencies[block], *providers.get(block, ()))
        if node not in gone and not (is_undeclared and workspace.outdated):
            yield from (other for other in graph.edges.get(node, ()) if other not in gone)
        yield from workspace.provider_sources.inferred.get(node, ())

    # A search for fixes splits many small changes, so the other resources of a large workspace are not gone through.
    blocks = Targets(targets).named(graph.providers, stored.objects, providers) - gone
    return TargetedPlan(targets, workspace.engine, blocks=blocks, orphans=orphans, awaited=awaited)


def _shared_dependencies(workspace: WorkspaceGraph, module: str, gone: Collection[str]) -> Collection[Resource]:
    """A state does not show a module's depends_on, so whatever all its resources depend on may be one."""
    blocks = [Resource(name) for name in workspace.module_contents.get(module, ()) if name in workspace.stored.objects]
    if all(block in gone for block in blocks):
        return ()
    return set.intersection(*(set(workspace.stored.dependencies[block]) for block in blocks))


def _returning(workspace: WorkspaceGraph, applied: Iterable[Planned]) -> Iterator[Planned]:
    """What has a node in every plan: a diff that never settles, a check's read, and an instance with conditions."""
    for item in applied:
        declaration = workspace.graph.declarations.get(item.block)
        if declaration is None or item.action in REMOVING:
            continue
        settled = replace(item, dependencies=workspace.dependencies(item.block), deposed=())
        if item.block in workspace.volatile and item.action == "create":
            creates_first = workspace.create_before_destroy.applies_to(item.block)
            yield replace(settled, action="create-delete" if creates_first else "delete-create")
        elif item.block in workspace.volatile or declaration.check:
            yield settled
        elif declaration.has_conditions and item.managed:
            yield replace(settled, action="no-op")
