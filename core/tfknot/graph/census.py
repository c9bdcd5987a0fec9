"""Counts edges by multiplication. No function here lists pairs of instances."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from tfknot.addrs import Key, Resource, has_keys, module_path, root_unit


class InstanceGroup(Protocol):
    """Any group of instances that share a resource, a module instance and a provider configuration."""

    @property
    def block(self) -> Resource: ...
    @property
    def module(self) -> str: ...
    @property
    def provider(self) -> str: ...
    @property
    def keys(self) -> tuple[Key, ...]: ...
    @property
    def dependencies(self) -> tuple[Resource, ...]: ...


class Row(Struct, frozen=True, gc=False):
    """The pairs from one module's instances under one provider to one block's under one provider."""

    module: str
    provider: str
    dependency: Resource
    dependency_provider: str
    pairs: int


G = TypeVar("G", bound=InstanceGroup)


class Cohort(Struct, Generic[G], gc=False):
    """Groups that share a module instance, a provider configuration and a list of dependencies."""

    module: str
    provider: str
    dependencies: tuple[Resource, ...]
    groups: list[G]
    instances: int = 0


def cohorts_of(groups: Iterable[G], weights: Mapping[Resource, int] | None = None) -> list[Cohort[G]]:
    """With `weights`, each instance counts that many times."""
    # The readers share equal lists, so identity finds most repeats without hashing the lists.
    found: dict[tuple[str, str, int], Cohort[G]] = {}
    cohort = None
    for group in groups:
        module, provider, listed = group.module, group.provider, group.dependencies
        if not (cohort and listed is cohort.dependencies and module == cohort.module and provider == cohort.provider):
            cohort = found.setdefault((module, provider, id(listed)), Cohort(module, provider, listed, []))
        cohort.groups.append(group)
        cohort.instances += len(group.keys) if weights is None else len(group.keys) * weights[group.block]
    return list(found.values())


class Census(Generic[G]):
    """How many instances each block has under each provider, in all and in each module instance."""

    def __init__(self, groups: Sequence[G], *, by_module: bool = False) -> None:
        """Rows name their module only `by_module`. Otherwise there are far fewer of them."""
        self.groups = groups
        self.cohorts = cohorts_of(groups)
        keyed = set(filter(has_keys, {cohort.module for cohort in self.cohorts}))
        self.in_repeated_modules = [group for group in groups if group.module in keyed] if keyed else []
        self._by_module = by_module
        self._in_module: dict[tuple[Resource, str, str], int] = defaultdict(int)
        self._repeated: dict[str, set[Resource]] = defaultdict(set)
        for group in self.in_repeated_modules:
            self._in_module[group.block, group.module, group.provider] += len(group.keys)
            self._repeated[module_path(group.module)].add(group.block)
        self._totals: dict[Resource, Iterable[tuple[str, int]]] = {}
        """Filled only for the blocks that something depends on, which in a large state are few."""

    @cached_property
    def members(self) -> dict[Resource, list[G]]:
        found: dict[Resource, list[G]] = {}
        for group in self.groups:
            found.setdefault(group.block, []).append(group)
        return found

    @cached_property
    def sizes(self) -> dict[Resource, int]:
        return {
            block: len(groups[0].keys) if len(groups) == 1 else sum([len(group.keys) for group in groups])
            for block, groups in self.members.items()
        }

    @cached_property
    def units(self) -> dict[str, list[G]]:
        """The groups by the module call or the resource of the root module that holds them."""
        found, unit_of = defaultdict(list), cache(root_unit)
        for group in self.groups:
            found[unit_of(group.module) or group.block].append(group)
        return dict(found)

    @cached_property
    def own_rows(self) -> list[Row]:
        """The pairs among its own instances."""
        return self.rows(self.cohorts)

    def rows_of(self, dependent: Resource) -> list[Row]:
        return self.rows(cohorts_of(self.members[dependent]))

    def rows(self, dependents: Iterable[Cohort[Any]]) -> list[Row]:
        """Pair each dependent with the instances of the blocks that it names."""
        named: dict[tuple[str, str], dict[Resource, int]] = defaultdict(dict)
        for cohort in dependents:
            if (weight := cohort.instances) and cohort.dependencies:
                is_apart = self._by_module or (self._repeated and module_path(cohort.module) in self._repeated)
                weights = named[cohort.module if is_apart else "", cohort.provider]
                for dependency in cohort.dependencies:
                    weights[dependency] = weights.get(dependency, 0) + weight

        rows = []
        for (module, provider), weights in named.items():
            path = module_path(module)
            siblings = self._repeated.get(path, ())
            for dependency, weight in weights.items():
                for other, total in self._totals.get(dependency) or self._count(dependency):
                    # Pairs in different instances of one module get no edge.
                    joined = self._in_module.get((dependency, module, other), 0) if dependency in siblings else total
                    rows.append(Row(path, provider, dependency, other, weight * joined))
        return rows

    def _count(self, block: Resource) -> Iterable[tuple[str, int]]:
        totals: dict[str, int] = {}
        for group in self.members.get(block, ()):
            totals[group.provider] = totals.get(group.provider, 0) + len(group.keys)
        found = self._totals[block] = tuple(totals.items())
        return found


def by_providers(rows: Iterable[Row]) -> dict[tuple[str, str], int]:
    """The pairs from each provider configuration to each."""
    sums: dict[tuple[str, str], int] = defaultdict(int)
    for row in rows:
        sums[row.provider, row.dependency_provider] += row.pairs
    return sums
