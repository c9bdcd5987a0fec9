"""Counts edges by multiplication. No function here lists pairs of instances."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Protocol

from msgspec import Struct

from tfknot.addrs import Resource, has_keys, module_of, module_path


class InstanceGroup(Protocol):
    """Any group of instances that share a resource, a module instance and a provider configuration."""

    @property
    def block(self) -> Resource: ...
    @property
    def module(self) -> str: ...
    @property
    def provider(self) -> str: ...
    @property
    def dependencies(self) -> tuple[Resource, ...]: ...


class Row(Struct, frozen=True, gc=False):
    """The pairs from one module's instances under one provider to one block's under one provider."""

    module: str
    provider: str
    dependency: Resource
    dependency_provider: str
    pairs: int


class Census:
    """How many nodes each block has under each provider, in all and in each module instance."""

    def __init__(self, groups: Iterable[tuple[InstanceGroup, int]]) -> None:
        self.totals: dict[Resource, dict[str, int]] = {}
        self._in_module: dict[tuple[Resource, str, str], int] = defaultdict(int)
        self._by_path: dict[str, set[Resource]] = defaultdict(set)
        repeated = set()
        for group, count in groups:
            if (counts := self.totals.get(group.block)) is None:
                self.totals[group.block] = {group.provider: count}
            else:
                counts[group.provider] = counts.get(group.provider, 0) + count
            if has_keys(group.module):
                self._in_module[group.block, group.module, group.provider] += count
                repeated.add(group.block)
        for block in repeated:
            self._by_path[module_of(block)].add(block)

    def size(self, block: Resource) -> int:
        return sum(self.totals[block].values())

    def rows(self, dependents: Iterable[tuple[InstanceGroup, int]]) -> Iterator[Row]:
        """Pair each dependent, by its weight, with the nodes of the blocks that it names."""
        # The readers share equal dependency lists, so identity finds most repeats without hashing the lists.
        cohorts: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
        lists: dict[int, tuple[Resource, ...]] = {}
        for group, weight in dependents:
            if weight and group.dependencies:
                identity = id(group.dependencies)
                lists[identity] = group.dependencies
                cohort = cohorts[group.module, group.provider]
                cohort[identity] = cohort.get(identity, 0) + weight

        for (module, provider), cohort in cohorts.items():
            weights: dict[Resource, int] = defaultdict(int)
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
