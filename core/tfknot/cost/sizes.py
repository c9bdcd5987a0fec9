"""The size of a state's graph, its heaviest pairs, and its most costly replacement."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Resource, are_aliases, short_provider, top_module
from tfknot.cost.change import ChangeWork, estimate, idle_load, load_of
from tfknot.graph.census import Census, Row, by_providers
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.state.stored import StoredGraph, Tier
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.report import BlockSize, Contributors, GraphSize, Pair

ROOT_MODULE = "(root)"
_RANKED = 5
_RANKED_MODULES = 15
_FINALISTS = 3

_Roots = frozenset[Resource]
"""The blocks with no dependencies of their own that a block is, or depends on."""


class Replacement(NamedTuple):
    """The replacement of one resource, with the changes that follow from it and the work that they take."""

    block: Resource
    changes: ChangeSet
    load: ChangeWork
    seconds: float

    @classmethod
    def of(cls, block: Resource, changes: ChangeSet, workspace: WorkspaceGraph) -> "Replacement":
        load = load_of(changes, workspace)
        return cls(block, changes, load, estimate(workspace.engine, load).seconds)


class Sizes:
    """Measures the graph of a state: its size, its heaviest dependencies and its slowest replacement."""

    def __init__(self, stored: StoredGraph) -> None:
        self._stored = stored
        self._census = stored.census

    def graph(self) -> GraphSize:
        pairs = self._provider_pairs
        return GraphSize(
            resources=len(self._stored.objects),
            instances=sum(self._census.sizes.values()),
            edges=sum(pair.edges for pair in pairs),
            cross_provider_edges=sum(pair.cross_provider_edges for pair in pairs),
            cross_alias_edges=sum(pair.cross_alias_edges for pair in pairs),
        )

    def contributors(self) -> Contributors:
        crossing = any(pair.cross_provider_edges for pair in self._provider_pairs)
        rows = self._census.own_rows
        top = cache(lambda address: top_module(address) or ROOT_MODULE)
        dependents, dependencies = (map(top, map(attrgetter(end), rows)) for end in ("module", "dependency"))
        return Contributors(
            blocks=heaviest_block_pairs(self._census, crossing),
            modules=_ranked(_pairs(rows, dependents, dependencies)),
            providers=_ranked(self._provider_pairs),
        )

    def worst_case(self, workspace: WorkspaceGraph) -> Replacement | None:
        """As far as a state shows it: every dependent is replaced too, so only roots can cost most."""
        stored, engine = self._stored, workspace.engine
        if not stored.objects:
            return None
        rough = self._loads_by_root(idle_load(workspace))
        by_cost = heapq.nlargest(_FINALISTS, rough, key=lambda root: estimate(engine, rough[root]).seconds)
        # The rough loads leave out the length of the newer engines' walks, which grows with the checks.
        by_checks = heapq.nlargest(1, rough, key=lambda root: rough[root].checks * rough[root].destroy_edges)
        finalists = by_cost + by_checks if engine.behaviour.cross_provider_check == "walk" else by_cost[:1]
        largest, _ = max(self._census.sizes.items(), key=itemgetter(1))
        # The rough loads leave out a block with no edges.
        has_edges = largest in stored.named or not stored.objects.keys().isdisjoint(stored.dependencies[largest])
        if not (finalists and has_edges):
            finalists.append(largest)
        replacements = (Replacement.of(block, self._replacing(block), workspace) for block in dict.fromkeys(finalists))
        return max(replacements, key=attrgetter("seconds"))

    def _replacing(self, root: Resource) -> ChangeSet:
        objects = (item for block in self._stored.closure([root]) for item in self._stored.objects[block])
        return ChangeSet(
            tuple(
                Planned(item.block, item.module, item.provider, item.keys, "delete-create", item.dependencies)
                for item in objects
            )
        )

    def _loads_by_root(self, idle: ChangeWork) -> dict[Resource, ChangeWork]:
        """An edge is part of a root's replacement exactly when its dependency is."""
        sums: dict[_Roots, list[int]] = defaultdict(lambda: [0, 0, 0])
        roots: dict[Resource, _Roots] = {}
        stored, is_named = self._stored, self._stored.named.__contains__

        def add(tier: Tier, members: _Roots) -> None:
            sums[members][2] += tier.instances
            for block in filter(is_named, tier.blocks):
                roots[block] = members

        for tier in stored.order:
            if found := set(filter(None, map(roots.get, tier.dependencies))):
                add(tier, found.pop() if len(found) == 1 else frozenset().union(*found))
            elif tier.blocks[0] in stored.cycle_number:
                add(tier, frozenset([min(tier.blocks)]))
            else:
                for block in filter(is_named, tier.blocks):
                    add(stored.tier_of([block]), frozenset([block]))
        for row in self._census.own_rows:
            counts = sums[roots[row.dependency]]
            counts[0] += row.pairs
            if row.provider != row.dependency_provider:
                counts[1] += row.pairs
        totals: dict[Resource, list[int]] = defaultdict(lambda: [0, 0, 0])
        for members, counts in sums.items():
            for root in members:
                totals[root] = [total + count for total, count in zip(totals[root], counts, strict=True)]
        # Replacing both ends of a pair wires three edges, two of which are checked if they cross providers.
        return {
            root: replace(idle, instances=instances, destroy_edges=3 * pairs, checks=2 * crossing)
            for root, (pairs, crossing, instances) in sorted(totals.items())
        }

    @cached_property
    def _provider_pairs(self) -> list[Pair]:
        sums = by_providers(self._census.own_rows)
        rows = [Row("", provider, Resource(""), other, pairs) for (provider, other), pairs in sums.items()]
        return _pairs(rows, (short_provider(one) for one, _ in sums), (short_provider(other) for _, other in sums))


def block_sizes(stored: StoredGraph) -> dict[str, BlockSize]:
    sizes: dict[str, BlockSize] = dict.fromkeys(stored.objects, BlockSize(0, 0, 0))
    for cohort in stored.census.cohorts:
        rows = stored.census.rows([replace(cohort, instances=1)])
        edges = sum(row.pairs for row in rows)
        across = sum(row.pairs for row in rows if are_aliases(row.provider, row.dependency_provider))
        for item in cohort.groups:
            known, count = sizes[item.block], len(item.keys)
            sizes[item.block] = BlockSize(
                known.instances + count, known.edges + count * edges, known.cross_alias_edges + count * across
            )
    return sizes


def heaviest_block_pairs(census: Census[Any], crossing: bool) -> tuple[Pair, ...]:
    """Visits blocks from the largest down, and stops once no smaller one could enter the ranking."""
    sizes = census.sizes
    largest = max(sizes.values(), default=0)
    best: list[Pair] = []
    for block, size in sorted(sizes.items(), key=itemgetter(1), reverse=True):
        bound = size * largest
        enough = sum(pair.edges >= bound for pair in best) >= _RANKED
        if enough and (not crossing or sum(pair.cross_provider_edges >= bound for pair in best) >= _RANKED):
            break
        rows = census.rows_of(block)
        found = _pairs(rows, repeat(block), (row.dependency for row in rows))
        best = list(_ranked([*best, *found], _RANKED)) if found else best
    return tuple(best)


def _pairs(rows: list[Row], dependents: Iterable[str], dependencies: Iterable[str]) -> list[Pair]:
    """Sums the rows by the names that are given for their two ends."""
    sums: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    for row, ends in zip(rows, zip(dependents, dependencies, strict=False), strict=True):
        counts = sums[ends]
        counts[0] += row.pairs
        if row.provider != row.dependency_provider:
            counts[1] += row.pairs
            counts[2] += row.pairs * are_aliases(row.provider, row.dependency_provider)
    return [
        Pair(
            dependent=dependent,
            dependency=dependency,
            edges=edges,
            cross_provider_edges=crossing,
            cross_alias_edges=aliased,
        )
        for (dependent, dependency), (edges, crossing, aliased) in sums.items()
        if edges
    ]


def _ranked(pairs: list[Pair], most: int = _RANKED_MODULES) -> tuple[Pair, ...]:
    """The heaviest by edges that cross providers, and then the heaviest by all edges."""
    crossing = heapq.nlargest(
        most, (pair for pair in pairs if pair.cross_provider_edges), key=lambda pair: pair.cross_provider_edges
    )
    return tuple(dict.fromkeys([*crossing, *heapq.nlargest(most, pairs, key=lambda pair: pair.edges)]))
