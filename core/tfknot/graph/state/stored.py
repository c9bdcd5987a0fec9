"""The graph that a state's stored dependencies describe, block by block."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, filterfalse, groupby

from msgspec import Struct

from tfknot.addrs import Key, Resource
from tfknot.graph.census import Census
from tfknot.graph.walks import components
from tfknot.grouping import grouped
from tfknot.model import Objects, State

_SWEEPS = 4


class Tier(Struct, gc=False):
    """Blocks that have the same dependencies, or that form one cycle."""

    blocks: list[Resource]
    dependencies: tuple[Resource, ...]
    instances: int = 0


class StoredGraph:
    """The objects of a state, and the graph of resources that their stored dependencies describe."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.current = [item for item in state.objects if item.managed and not item.deposed]
        self.others = [item for item in state.objects if item.deposed or not item.managed]
        # The deposed data source that split.sh leaves in an old state is no object.
        self.deposed = [item for item in self.others if item.managed]
        self.census = Census(self.current, by_module=True)
        self.objects = self.census.members
        """The current objects of each managed block."""
        self.dependencies = {
            block: items[0].dependencies if len(items) == 1 else _merged(item.dependencies for item in items)
            for block, items in self.objects.items()
        }
        """All that any of a block's objects stores; some of these blocks may be absent."""

    @cached_property
    def sizes(self) -> dict[Resource, int]:
        """The number of objects of each block. Data sources and deposed objects count too."""
        sizes = self.census.sizes.copy()
        for item in self.others:
            sizes[item.block] = sizes.get(item.block, 0) + len(item.keys)
        return sizes

    @property
    def instances(self) -> int:
        return sum(self.sizes.values())

    @cached_property
    def data(self) -> dict[Resource, list[Objects]]:
        return dict(grouped((item.block, item) for item in self.others if not item.managed))

    @cached_property
    def deposed_keys(self) -> dict[tuple[Resource, str, Key], tuple[str, ...]]:
        """The deposed keys of each instance that has any."""
        found = grouped(((item.block, item.module, key), item.deposed) for item in self.deposed for key in item.keys)
        return {instance: tuple(keys) for instance, keys in found.items()}

    @cached_property
    def tainted(self) -> list[Objects]:
        return [item for item in self.current if item.tainted]

    @cached_property
    def create_before_destroy(self) -> dict[Resource, None]:
        return dict.fromkeys(item.block for item in self.current if item.create_before_destroy)

    @cached_property
    def providers(self) -> dict[str, list[Objects]]:
        found = defaultdict(list)
        for item in self.current:
            found[item.provider].append(item)
        return dict(found)

    @cached_property
    def _tiers(self) -> list[Tier]:
        """One for each distinct list of dependencies."""
        tiers: dict[int, Tier] = {}
        tier = None
        for (block, listed), size in zip(self.dependencies.items(), self.census.sizes.values(), strict=True):
            if tier is None or listed is not tier.dependencies:
                tier = tiers.setdefault(id(listed), Tier([], listed))
            tier.blocks.append(block)
            tier.instances += size
        return list(tiers.values())

    @cached_property
    def named(self) -> dict[Resource, list[int]]:
        """The blocks that something depends on, each with the numbers of the tiers that name it."""
        named = defaultdict(list)
        for number, tier in enumerate(self._tiers):
            for dependency in tier.dependencies:
                named[dependency].append(number)
        return dict(named)

    def dependents(self, block: Resource) -> Iterable[Resource]:
        return (dependent for number in self.named.get(block, ()) for dependent in self._tiers[number].blocks)

    def closure(self, starts: Iterable[Resource]) -> dict[Resource, None]:
        """These blocks and all that depend on them, also where old states store only direct dependencies."""
        found = list(starts)
        pending = list(dict.fromkeys(found))
        visited: set[int] = set()
        while pending:
            for number in filterfalse(visited.__contains__, self.named.get(pending.pop(), ())):
                visited.add(number)
                found += self._tiers[number].blocks
                pending += self._tiers[number].blocks
        return dict.fromkeys(found)

    @cached_property
    def _layers(self) -> tuple[list[list[Tier]], list[list[Resource]]]:
        """Layers that each wait only for earlier ones, and then the other blocks, with each cycle as one entry.

        Stored dependencies are transitive, so their number alone puts a sound state in layers. Further sweeps place
        what waits for a block whose list is out of date.
        """
        layers, waiting = [], sorted(self._tiers, key=_length)
        unplaced = self.named.keys() & self.objects.keys()
        for _ in range(_SWEEPS):
            by_length, waiting = groupby(waiting, key=_length), []
            for _, tiers in by_length:
                layer: list[Tier] = []
                for tier in tiers:
                    (layer if unplaced.isdisjoint(tier.dependencies) else waiting).append(tier)
                unplaced.difference_update(*(tier.blocks for tier in layer))
                layers.append(layer)
        starts = chain(filter(unplaced.__contains__, self.named), *(tier.blocks for tier in waiting))
        others = components(starts, lambda block: filter(unplaced.__contains__, self.dependencies[block]))
        return list(filter(None, layers)), list(others)

    @property
    def order(self) -> list[Tier]:
        """All the blocks, dependencies first. Blocks that depend on each other share a tier."""
        layers, others = self._layers
        return [*chain.from_iterable(layers), *map(self.tier_of, others)]

    def tier_of(self, blocks: list[Resource]) -> Tier:
        merged = _merged(self.dependencies[block] for block in blocks)
        return Tier(blocks, merged, sum(self.census.sizes[block] for block in blocks))

    @property
    def greatest_depth(self) -> int:
        """No chain of dependencies among the current objects has more blocks than this."""
        layers, others = self._layers
        return len(layers) + sum(map(len, others))

    @cached_property
    def cycles(self) -> list[list[Resource]]:
        """The sets of blocks whose stored dependencies form a cycle."""
        return [blocks for blocks in self._layers[1] if len(blocks) > 1]

    @cached_property
    def cycle_number(self) -> dict[Resource, int]:
        return {block: number for number, blocks in enumerate(self.cycles) for block in blocks}


def _length(tier: Tier) -> int:
    return len(tier.dependencies)


def _merged(lists: Iterable[tuple[Resource, ...]]) -> tuple[Resource, ...]:
    first, *others = {id(listed): listed for listed in lists}.values()
    return tuple(dict.fromkeys(chain(first, *others))) if others else first
