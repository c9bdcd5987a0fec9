"""Counts edges by multiplication. No function here lists pairs of instances."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from tfknot.engine import Engine
from tfknot.formats.addresses import module_path, split_block
from tfknot.formats.model import Block
from tfknot.graph.changes import CREATING, ChangeSet
from tfknot.graph.cost import Load


class Group(Protocol):
    @property
    def block(self) -> Block: ...
    @property
    def module(self) -> str: ...
    @property
    def provider(self) -> str: ...
    @property
    def dependencies(self) -> tuple[Block, ...]: ...


class Row(NamedTuple):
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
        self._in_module: Counter[tuple[Block, str, str]] = Counter()
        self._by_path: dict[str, set[Block]] = defaultdict(set)
        for group, count in groups:
            if (counts := self.totals.get(group.block)) is None:
                self.totals[group.block] = {group.provider: count}
            else:
                counts[group.provider] = counts.get(group.provider, 0) + count
            if "[" in group.module:
                self._in_module[group.block, group.module, group.provider] += count
                self._by_path[split_block(group.block)[0]].add(group.block)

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
                    joined = self._in_module[dependency, module, other] if dependency in siblings else total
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
    changing = Census([*creates, *destroys])
    destroyed = Census(destroys)
    waiting_for_dependents = list(changing.rows(destroys))
    rows = [*destroyed.rows(creates), *waiting_for_dependents]
    searches = not changes.destroy and behaviour.cross_provider_check != "none"
    checks = _crossing(waiting_for_dependents) if searches else 0
    walks = checks and behaviour.cross_provider_check == "walk"
    return Load(
        instances=changes.instances,
        blocks=blocks,
        destroy_edges=sum(row.pairs for row in rows),
        checks=checks,
        walked_edges=_walked(destroys, destroyed, changing) if walks else 0,
    )


def _crossing(rows: Iterable[Row]) -> int:
    return sum(row.pairs for row in rows if row.provider != row.dependency_provider)


def _walked(destroys: Sequence[tuple[Group, int]], destroyed: Census, changing: Census) -> int:
    """The edges that the checks visit: for each, those below its dependent and those below them in turn."""

    def per_instance(weights: Iterable[tuple[Group, int]]) -> dict[Block, int]:
        sums: Counter[Block] = Counter()
        for row in destroyed.rows(weights):
            sums[row.dependency] += row.pairs
        return {block: total // destroyed.size(block) for block, total in sums.items()}

    below = per_instance(destroys)
    walk = per_instance((group, count * (1 + below.get(group.block, 0))) for group, count in destroys)
    return _crossing(changing.rows((group, count * walk.get(group.block, 0)) for group, count in destroys))
