"""The size of a state's graph, its heaviest pairs, and its most costly replacement."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Resource, are_aliases, short_provider, top_module
from tfknot.cost.change import ChangeWork, estimate, idle_load, load_of
from tfknot.graph.census import Census, InstanceGroup, Row
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.report import BlockSize, Contributors, GraphSize, Pair

ROOT_MODULE = "(root)"
_RANKED = 5
_RANKED_MODULES = 15
_FINALISTS = 3


class Replacement(NamedTuple):
    """The replacement of one resource, with the changes that follow from it and the work that they take."""

    block: Resource
    changes: ChangeSet
    load: ChangeWork


class Sizes:
    """Measures the graph of a state: its size, its heaviest dependencies and its slowest replacement."""

    def __init__(self, stored: StoredGraph) -> None:
        self._stored = stored
        self._rows = list(stored.census.rows((item, len(item.keys)) for item in stored.current))

    def graph(self) -> GraphSize:
        pairs = self._provider_pairs
        return GraphSize(
            resources=len(self._stored.objects),
            instances=sum(len(item.keys) for item in self._stored.current),
            edges=sum(pair.edges for pair in pairs),
            cross_provider_edges=sum(pair.cross_provider_edges for pair in pairs),
            cross_alias_edges=sum(pair.cross_alias_edges for pair in pairs),
        )

    def contributors(self) -> Contributors:
        groups = {block: [(item, len(item.keys)) for item in items] for block, items in self._stored.objects.items()}
        crossing = any(pair.cross_provider_edges for pair in self._provider_pairs)
        modules = _pairs(
            self._rows, lambda row: (top_module(row.module) or ROOT_MODULE, top_module(row.dependency) or ROOT_MODULE)
        )
        return Contributors(
            blocks=heaviest_block_pairs(groups, self._stored.census, crossing),
            modules=_ranked(modules, _RANKED_MODULES),
            providers=_ranked(self._provider_pairs, _RANKED_MODULES),
        )

    def worst_case(self, workspace: WorkspaceGraph) -> Replacement | None:
        """As far as a state shows it: every dependent is replaced too, so only roots can cost most."""
        stored, engine = self._stored, workspace.engine
        if not stored.objects:
            return None
        roots = _Roots(stored)
        rough = self._loads_by_root(roots, idle_load(workspace))
        by_cost = heapq.nlargest(_FINALISTS, rough, key=lambda root: estimate(engine, rough[root]).seconds)
        # The rough loads leave out the length of the newer engines' walks, which grows with the checks.
        by_checks = heapq.nlargest(1, rough, key=lambda root: rough[root].checks * rough[root].destroy_edges)
        finalists = by_cost + by_checks if engine.behaviour.cross_provider_check == "walk" else by_cost[:1]
        repeated = [block for block, members in stored.objects.items() if len(members) > 1 or len(members[0].keys) > 1]
        largest = max(repeated or stored.objects, key=stored.census.size)
        if not finalists or not roots.of(largest):
            finalists.append(largest)
        results = []
        for block in dict.fromkeys(finalists):
            changes = self._replacing(block)
            results.append(Replacement(block, changes, load_of(changes, workspace)))
        return max(results, key=lambda result: estimate(engine, result.load).seconds)

    def _replacing(self, root: Resource) -> ChangeSet:
        objects = (item for block in self._stored.closure([root]) for item in self._stored.objects[block])
        return ChangeSet(
            tuple(
                Planned(item.block, item.module, item.provider, item.keys, "delete-create", item.dependencies)
                for item in objects
            )
        )

    def _loads_by_root(self, roots: "_Roots", idle: ChangeWork) -> dict[Resource, ChangeWork]:
        """An edge is part of a root's replacement exactly when its dependency is."""
        sums: dict[frozenset[Resource], list[int]] = defaultdict(lambda: [0, 0, 0])
        for row in self._rows:
            counts = sums[roots.of(row.dependency)]
            counts[0] += row.pairs
            counts[1] += row.pairs * (row.provider != row.dependency_provider)
        for item in self._stored.current:
            if members := roots.of(item.block):
                sums[members][2] += len(item.keys)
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
        sums: Counter[tuple[str, str]] = Counter()
        for row in self._rows:
            sums[row.provider, row.dependency_provider] += row.pairs
        rows = [Row("", provider, Resource(""), other, pairs) for (provider, other), pairs in sums.items()]
        return _pairs(rows, lambda row: (short_provider(row.provider), short_provider(row.dependency_provider)))


class _Roots:
    """For each block, the blocks with no dependencies of their own that it is or depends on."""

    def __init__(self, stored: StoredGraph) -> None:
        self._dependencies = stored.dependencies
        self._by_block: dict[Resource, frozenset[Resource]] = {}
        self._by_list: dict[int, frozenset[Resource]] = {}
        for members in stored.order:
            inherited = self._inherited(name for member in members for name in self._dependencies[member])
            self._by_block.update(dict.fromkeys(members, inherited or frozenset([min(members)])))

    def of(self, block: Resource) -> frozenset[Resource]:
        """Empty for a block with no edges at all."""
        if block in self._by_block:
            return self._by_block[block]
        listed = self._dependencies[block]
        if id(listed) not in self._by_list:
            self._by_list[id(listed)] = self._inherited(listed)
        return self._by_list[id(listed)]

    def _inherited(self, names: Iterable[Resource]) -> frozenset[Resource]:
        found = set(filter(None, map(self._by_block.get, names)))
        return found.pop() if len(found) == 1 else frozenset().union(*found)


def block_sizes(stored: StoredGraph) -> dict[str, BlockSize]:
    sizes: dict[str, BlockSize] = {}
    per_instance: dict[tuple[int, str, str], tuple[int, int]] = {}
    for item in stored.current:
        cohort = (id(item.dependencies), item.module, item.provider)
        if cohort not in per_instance:
            rows = list(stored.census.rows([(item, 1)]))
            across = sum(row.pairs for row in rows if are_aliases(row.provider, row.dependency_provider))
            per_instance[cohort] = (sum(row.pairs for row in rows), across)
        edges, across = per_instance[cohort]
        known, count = sizes.get(item.block, BlockSize(0, 0, 0)), len(item.keys)
        sizes[item.block] = BlockSize(
            known.instances + count, known.edges + count * edges, known.cross_alias_edges + count * across
        )
    return sizes


def heaviest_block_pairs(
    groups: Mapping[Resource, Sequence[tuple[InstanceGroup, int]]], census: Census, crossing: bool
) -> tuple[Pair, ...]:
    """Visits blocks from the largest down, and stops once no smaller one could enter the ranking."""
    sizes = {block: sum(count for _, count in members) for block, members in groups.items()}
    largest = max(map(sum, map(dict.values, census.totals.values())), default=0)
    best: list[Pair] = []
    for block in sorted(sizes, key=sizes.__getitem__, reverse=True):
        bound = sizes[block] * largest
        enough = sum(pair.edges >= bound for pair in best) >= _RANKED
        if enough and (not crossing or sum(pair.cross_provider_edges >= bound for pair in best) >= _RANKED):
            break
        found = _pairs(census.rows(groups[block]), lambda row, name=block: (name, row.dependency))  # type: ignore[misc]
        best = list(_ranked([*best, *found], _RANKED)) if found else best
    return tuple(best)


def _pairs(rows: Iterable[Row], ends: Callable[[Row], tuple[str, str]]) -> list[Pair]:
    sums: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    for row in rows:
        counts = sums[ends(row)]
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


def _ranked(pairs: list[Pair], most: int) -> tuple[Pair, ...]:
    """The heaviest by edges that cross providers, and then the heaviest by all edges."""
    crossing = heapq.nlargest(
        most, (pair for pair in pairs if pair.cross_provider_edges), key=lambda pair: pair.cross_provider_edges
    )
    return tuple(dict.fromkeys([*crossing, *heapq.nlargest(most, pairs, key=lambda pair: pair.edges)]))
