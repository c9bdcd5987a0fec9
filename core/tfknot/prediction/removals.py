"""Plans the stored objects that the configuration no longer has: orphans, deposed objects, and all in a destroy."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.formats.addresses import Address
from tfknot.formats.model import Action, Block, Objects, ResourceChange, State
from tfknot.graph.changes.deposed import awaited_deposed
from tfknot.graph.changes.request import is_named
from tfknot.graph.state.moves import is_forgotten
from tfknot.graph.state.stored import StoredGraph
from tfknot.prediction.context import Context
from tfknot.prediction.stored import StoredInstance


def plan_removals(
    context: Context, block: Block, *, has_left: bool, with_deposed: bool, is_awaited: bool = False
) -> None:
    """Call this once the block's own instances are planned. One that `has_left` has none.

    No target narrows a block that `is_awaited`.
    """
    outcomes = context.outcomes
    for address, stored in context.stored.instances(block):
        is_orphan = stored.current and address not in outcomes.kept
        if not (is_orphan or stored.deposed) or (not is_awaited and context.request.leaves_out(block, address)):
            continue
        change = _removal(context, address, stored, has_left)
        if is_orphan:
            outcomes.add(change)
        for leftover in stored.deposed if with_deposed else ():
            outcomes.add(replace(change, deposed=leftover.deposed))


def plan_awaited_deposed(context: Context) -> None:
    """Call this once the targets are planned."""
    outcomes, graph = context.outcomes, context.plan_graph.graph
    instances = (pair for block in context.stored.blocks for pair in context.stored.instances(block))
    holders = {address: stored for address, stored in instances if stored.deposed}
    planned = {(change.block, change.module, change.key) for change in outcomes.changes if change.deposed}
    awaited = awaited_deposed(
        graph.engine,
        (block for block, _, _ in planned),
        ((address.block, stored.objects.dependencies) for address, stored in holders.items()),
    )
    for address, stored in holders.items():
        if address.block in awaited and (address.block, address.module, address.key) not in planned:
            change = _removal(context, address, stored, has_left=address.block not in graph.declarations)
            for leftover in stored.deposed:
                outcomes.add(replace(change, deposed=leftover.deposed))


def _removal(context: Context, address: Address, stored: StoredInstance, has_left: bool) -> ResourceChange:
    block = address.block
    provider = stored.objects.provider if has_left else context.plan_graph.graph.providers[block]
    action = _action(context, replace(stored.objects, block=block), has_left)
    moved_from = "" if stored.address == address else str(stored.address)
    return ResourceChange(block, address.module, address.key, action, provider, moved_from=moved_from)


def destroy_all(context: Context, refreshed: State) -> Iterator[ResourceChange]:
    """With targets, these and their dependents. A destroy heeds no `removed` block, and takes data sources too."""
    targets = context.request.targets
    stored = StoredGraph(refreshed)
    destroyed = stored.closure(block for block in stored.objects if is_named(block, targets)).keys()
    for item in refreshed.objects:
        action = _action(context, item, has_left=False)
        is_dependent = not destroyed.isdisjoint(item.dependencies)
        for key in item.keys:
            is_named_here = any(target.covers(item.block, item.module, key) for target in targets)
            if not targets or is_named_here or is_dependent:
                yield ResourceChange(item.block, item.module, key, action, item.provider, item.managed, item.deposed)


def _action(context: Context, item: Objects, has_left: bool) -> Action:
    return "forget" if is_forgotten(item, context.plan_graph.graph, is_declared=not has_left) else "delete"
