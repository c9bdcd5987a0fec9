"""Counts edges by multiplication. No function here lists pairs of instances."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Protocol

from msgspec import Struct

from tfknot.engine import Engine
from tfknot.formats.addresses import module_path, split_block
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import CREATING, ChangeSet
from tfknot.graph.size.cost import Load


class Group(Protocol):
    @property
    def block(self) -> Block: ...
    @property
    def module(self) -> str: ...
    @property
    def provider(self) -> str: ...
    @property
    def dependencies(self) -> tuple[Block, ...]: ...


class Row(Struct, frozen=True, gc=False):
    """The pairs from one module's instances under one provider to one block's under one provider."""

    module: str
    provider: str
    dependency: Block
    dependency_provider: str
    pairs: int


class Census:
    """How many nodes each block has under each provider, in all and in each module instance."""

    def __init__(self, groups: Iterable[tuple[Group, int]]) -> None:
        self.totals: dict[Block, dict[str, int]] = {}
        self._in_module: dict[tuple[Block, str, str], int] = defaultdict(int)
        self._by_path: dict[str, set[Block]] = defaultdict(set)
        repeated = set()
        for group, count in groups:
            if (counts := self.totals.get(group.block)) is None:
                self.totals[group.block] = {group.provider: count}
            else:
                counts[group.provider] = counts.get(group.provider, 0) + count
            if "[" in group.module:
                self._in_module[group.block, group.module, group.provider] += count
                repeated.add(group.block)
        for block in repeated:
            self._by_path[split_block(block)[0]].add(block)

    def size(self, block: Block) -> int:
        return sum(self.totals[block].values())

    def rows(self, dependents: Iterable[tuple[Group, int]]) -> Iterator[Row]:
        """Pair each dependent, by its weight, with the nodes of the blocks that it names."""
        # The readers share equal dependency lists, so identity finds most repeats without hashing the lists.
        cohorts: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
        lists: dict[int, tuple[Block, ...]] = {}
        for group, weight in dependents:
            if weight and group.dependencies:
                identity = id(group.dependencies)
                lists[identity] = group.dependencies
                cohort = cohorts[group.module, group.provider]
                cohort[identity] = cohort.get(identity, 0) + weight

        for (module, provider), cohort in cohorts.items():
            weights: dict[Block, int] = defaultdict(int)
            for identity, weight in cohort.items():
                for dependency in lists[identity]:
                    weights[dependency] += weight
            path = module_path(module)
            siblings = self._by_path.get(path, ())
            for dependency, weight in weights.items():
                for other, total in self.totals.get(dependency, {}).items():
                    # Pairs in different instances of one module get no edge.
                    joined = self._in_module.get((dependency, module, other), 0) if dependency in siblings else total
                    yield Row(path, provider, dependency, other, weight * joined)


def load_of(changes: ChangeSet, engine: Engine, blocks: int) -> Load:
    """The destroy edges that the engine wires for these changes. `blocks` counts the whole workspace."""
    behaviour = engine.behaviour
    creates = [(item, len(item.keys)) for item in changes.planned if item.action in CREATING]
    destroys = [
        (item, count * len(item.keys))
        for item in changes.planned
        if (count := item.destroy_nodes(behaviour.forget_is_ordered))
    ]
    new = sum(len(item.keys) for item in changes.planned if item.action == "create")
    if not destroys:
        return Load(instances=changes.instances, blocks=blocks, created=new)
    destroyed = Census(destroys)
    # Where every instance is replaced, as in the worst case, the three kinds of edge join the same pairs.
    symmetric = creates == destroys
    created = destroyed if symmetric else Census(creates)
    between_destroys = list(destroyed.rows(destroys))
    from_creates = between_destroys if symmetric else list(created.rows(destroys))
    to_dependencies = between_destroys if symmetric else destroyed.rows(creates)
    searches = not changes.destroy and behaviour.cross_provider_check != "none"
    checks = _crossing(between_destroys) + _crossing(from_creates) if searches else 0

    walked = 0
    if checks and behaviour.cross_provider_check == "walk":
        # A check visits the edges below its dependent, and those below them in turn.
        below = _per_instance(destroyed, between_destroys)
        deeper = ((group, count * below.get(group.block, 0)) for group, count in destroys)
        further = _per_instance(destroyed, destroyed.rows(deeper))
        walks = [
            (group, count * (below.get(group.block, 0) + further.get(group.block, 0))) for group, count in destroys
        ]
        walked = _crossing(destroyed.rows(walks))
        walked += walked if symmetric else _crossing(created.rows(walks))
    edges = sum(row.pairs for rows in (between_destroys, from_creates, to_dependencies) for row in rows)
    return Load(
        instances=changes.instances, blocks=blocks, destroy_edges=edges, checks=checks, walked_edges=walked, created=new
    )


def _crossing(rows: Iterable[Row]) -> int:
    return sum(row.pairs for row in rows if row.provider != row.dependency_provider)


def _per_instance(census: Census, rows: Iterable[Row]) -> dict[Block, int]:
    sums: dict[Block, int] = defaultdict(int)
    for row in rows:
        sums[row.dependency] += row.pairs
    return {block: total // census.size(block) for block, total in sums.items()}
