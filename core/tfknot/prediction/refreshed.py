"""The state as the engine has it at the end of a plan, from which the apply graph starts."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.formats.addresses import Address, is_managed
from tfknot.formats.model import Block, Key, Objects, ResourceChange, State
from tfknot.prediction.context import Context


def refreshed_state(context: Context, state: State) -> State:
    groups: dict[Objects, list[Key]] = defaultdict(list)
    for traits, key in _objects(context):
        groups[traits].append(key)
    return replace(state, objects=tuple(replace(traits, keys=tuple(keys)) for traits, keys in groups.items()))


def _objects(context: Context) -> Iterator[tuple[Objects, Key]]:
    graph, outcomes = context.plan_graph.graph, context.outcomes
    planned = {(item.block, item.module, item.key): item for item in outcomes.changes if not item.deposed}
    refresh = _Refresh(context)
    for block in context.stored.blocks:
        if not is_managed(block) and graph.covers(block):
            continue
        for address, stored in context.stored.instances(block):
            yield from ((_placed(item, block, address), address.key) for item in stored.deposed)
            if stored.current:
                change = planned.get((block, address.module, address.key))
                yield refresh.of(_placed(stored.current, block, address), change), address.key
    for address in (*outcomes.reads, *outcomes.imports):
        block = address.block
        item = Objects(block, address.module, graph.providers[block], (), managed=is_managed(block))
        yield refresh.of(item, planned.get((block, address.module, address.key))), address.key


def _placed(item: Objects, block: Block, address: Address) -> Objects:
    return replace(item, block=block, module=address.module, keys=())


class _Refresh:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rewrites = context.environment.engine.behaviour.refresh_rewrites_dependencies
        self._merged: dict[tuple[Block, int], tuple[Block, ...]] = {}

    def of(self, item: Objects, change: ResourceChange | None) -> Objects:
        """An object that is removed, or not planned at all, keeps what is stored."""
        if change is None or not item.managed or change.action in ("delete", "forget"):
            return item
        is_unchanged = change.action == "no-op" and self._rewrites
        return replace(
            item,
            provider=change.provider,
            dependencies=self._configured(item.block) if is_unchanged else self._union(item),
            create_before_destroy=item.block in self._context.creating_first,
        )

    def _configured(self, block: Block) -> tuple[Block, ...]:
        return self._context.plan_graph.graph.dependencies(block)

    def _union(self, item: Objects) -> tuple[Block, ...]:
        # The reader shares one tuple among all objects with the same list.
        known = item.block, id(item.dependencies)
        if known not in self._merged:
            configured = self._configured(item.block)
            adds_nothing = set(configured).issuperset(item.dependencies)
            self._merged[known] = configured if adds_nothing else tuple(sorted({*configured, *item.dependencies}))
        return self._merged[known]
