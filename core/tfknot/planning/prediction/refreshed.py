"""The state as the engine has it at the end of a plan, from which the apply graph starts."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.addrs import Address, Key, Resource, is_managed
from tfknot.graph.changes.refresh import Refresh
from tfknot.grouping import grouped
from tfknot.model import Objects, State
from tfknot.planning.prediction.context import WalkContext


def refreshed_state(context: WalkContext, state: State) -> State:
    groups = grouped(_objects(context))
    return replace(state, objects=tuple(replace(traits, keys=tuple(keys)) for traits, keys in groups.items()))


def _objects(context: WalkContext) -> Iterator[tuple[Objects, Key]]:
    graph, outcomes = context.plan_graph.graph, context.outcomes
    planned = {(item.block, item.module, item.key): item for item in outcomes.changes if not item.deposed}
    refresh = Refresh(graph, graph.engine, context.create_before_destroy)

    def refreshed(item: Objects, key: Key) -> Objects:
        """An object that is not planned at all keeps what is stored."""
        change = planned.get((item.block, item.module, key))
        return refresh.refreshed(item, change) if change else item

    for block in context.stored.blocks:
        if not is_managed(block) and graph.covers(block):
            continue
        for address, stored in context.stored.instances(block):
            yield from ((_placed(item, block, address), address.key) for item in stored.deposed)
            if stored.current:
                yield refreshed(_placed(stored.current, block, address), address.key), address.key
    for address in (*outcomes.reads, *outcomes.imports):
        block = address.block
        item = Objects(block, address.module, graph.providers[block], (), managed=is_managed(block))
        yield refreshed(item, address.key), address.key


def _placed(item: Objects, block: Resource, address: Address) -> Objects:
    return replace(item, block=block, module=address.module, keys=())
