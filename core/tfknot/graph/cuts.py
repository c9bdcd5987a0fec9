"""Chooses the parts. Every cut is a minimum cut that leaves nothing needing a later part."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import networkx as nx

from tfknot.errors import InputError
from tfknot.graph.walks import cut_around, reachable
from tfknot.model import Diagnostic
from tfknot.wording import listed

_MOST_PARTS = 8
_SEED_UNITS = 4
# Over the budget any real gain is worth a cut. Under it, only a large one, and only once.
_SHARE_LEFT_OVER_BUDGET = 0.9
_SHARE_LEFT_UNDER_BUDGET = 0.6
_NOTICEABLE_SECONDS = 1
_NEARLY_BEST = 1.25
_LATER, _EARLIER = -1, -2

Groups = frozenset[int]
"""Nodes of the condensed graph: each stands for the blocks that must stay together."""


class ProviderNeed(NamedTuple):
    """A provider configuration, with the resources that it is built from and those that use it."""

    provider: str
    sources: frozenset[str]
    users: frozenset[str]


class _Bisection(NamedTuple):
    earlier: Groups
    later: Groups
    references: int


class Cutter:
    """Chooses how to split a workspace into parts, so that no part needs a later one."""

    def __init__(
        self, graph: "nx.DiGraph[str]", instances: Mapping[str, int], seconds: Callable[[frozenset[str]], float]
    ) -> None:
        """`instances` has an entry for each resource and module call. `seconds` is the cost of a part."""
        self._graph = graph
        self._instances = instances
        self._seconds = seconds
        self._groups: nx.DiGraph[int] = nx.condensation(graph)
        self._group_of: dict[str, int] = self._groups.graph["mapping"]
        for one, other in graph.edges:
            if (edge := self._groups.get_edge_data(self._group_of[one], self._group_of[other])) is not None:
                edge["capacity"] = edge.get("capacity", 0) + graph[one][other]["references"]
        self._sizes = dict.fromkeys(map(self._group_of.__getitem__, instances), 0)
        for unit, count in instances.items():
            self._sizes[self._group_of[unit]] += count
        self.notes: list[Diagnostic] = []

    def find(self, budget: float, providers: Collection[ProviderNeed]) -> list[frozenset[str]]:
        parts = [frozenset(self._groups)]
        for need in providers:
            parts = [half for part in parts for half in self._apart(part, need)]
        settled: set[Groups] = set()
        while len(parts) < _MOST_PARTS and (open_parts := [part for part in parts if part not in settled]):
            part = max(open_parts, key=self._cost)
            if (self._cost(part) >= budget or len(parts) == 1) and (best := self._cheapest(part, budget)):
                position = parts.index(part)
                parts[position : position + 1] = best.earlier, best.later
            else:
                settled.add(part)
        return self._finish(parts)

    def around(self, chosen: Collection[str]) -> list[frozenset[str]]:
        """The chosen units in a part of their own, between what they need and what needs them."""
        moved, parts = cut_around(self._groups_of(chosen), self._groups.adj, self._sizes)
        for unit in sorted(self._units(moved) - set(chosen)):
            self.notes.append(Diagnostic.of("split-moves-along", unit, reason=self._why_together(unit, chosen)))
        if moved.issuperset(self._sizes):
            reasons = (note.message() for note in self.notes[:3])
            raise InputError(" ".join([f"nothing would be left if {listed(sorted(chosen))} moved.", *reasons]))
        return self._finish(parts)

    def _why_together(self, unit: str, chosen: Collection[str]) -> str:
        group = self._graph.subgraph(self._groups.nodes[self._group_of[unit]]["members"])
        reasons = sorted(reason for _, _, reason in group.edges(unit, data="together", default="") if reason)
        if reasons:
            return str(reasons[0])
        if len(group) > 1 and not set(chosen).isdisjoint(group):
            return "it and the moved resources depend on each other, and a module call cannot be divided"
        return "it depends on one of the moved resources, and another of them depends on it"

    def _apart(self, part: Groups, need: ProviderNeed) -> list[Groups]:
        sources, users = self._groups_of(need.sources) & part, self._groups_of(need.users) & part
        if not sources or not users:
            return [part]
        # A user that a source needs cannot come after it. The others still can.
        stuck = users & _closure(sources, self._groups)
        if stuck:
            needed, held = listed(sorted(need.sources)), listed(sorted(self._units(stuck) & need.users))
            note = Diagnostic.of("split-keeps-provider", provider=need.provider, sources=needed, addresses=held)
            self.notes.append(note)
        halves = self._bisect(part, sources, users - stuck)
        return [halves.earlier, halves.later] if halves else [part]

    def _cheapest(self, part: Groups, budget: float) -> _Bisection | None:
        before = self._cost(part)
        if before < min(budget, _NOTICEABLE_SECONDS):
            return None
        found = filter(None, (self._bisect(part, *seeds) for seeds in self._seeds(part)))
        costs = {item: max(self._cost(item.earlier), self._cost(item.later)) for item in dict.fromkeys(found)}
        allowed = before * (_SHARE_LEFT_OVER_BUDGET if before >= budget else _SHARE_LEFT_UNDER_BUDGET)
        enough = min(allowed, _NEARLY_BEST * min(costs.values(), default=0))
        good = [item for item, cost in costs.items() if cost <= enough]
        return min(good, key=lambda item: (costs[item] >= budget, item.references, costs[item]), default=None)

    def _seeds(self, part: Groups) -> Iterator[tuple[Groups, Groups]]:
        """Pairs of what must come earlier and what later: the largest blocks, the heaviest edges, and two halves."""
        graph = self._groups.subgraph(part)
        order = [group for group in nx.dfs_postorder_nodes(graph) if group in self._sizes]
        largest = sorted(order, key=self._sizes.__getitem__, reverse=True)[:_SEED_UNITS]
        edges = [edge for edge in graph.edges if edge[0] in self._sizes and edge[1] in self._sizes]
        edges.sort(key=lambda edge: self._sizes[edge[0]] * self._sizes[edge[1]], reverse=True)
        for later, earlier in dict.fromkeys([*edges[:_SEED_UNITS], *itertools.permutations(largest, 2)]):
            yield frozenset([earlier]), frozenset([later])
        # A block with no instances still costs something.
        weights = [self._sizes[group] + 1 for group in order]
        total = sum(weights)
        middles = {
            group: (end - weight / 2) / total
            for group, weight, end in zip(order, weights, itertools.accumulate(weights), strict=True)
        }
        for share in (0.3, 0.4, 0.5):
            yield (
                frozenset(group for group, middle in middles.items() if middle <= share),
                frozenset(group for group, middle in middles.items() if middle > 1 - share),
            )

    def _bisect(self, part: Groups, earlier: Groups, later: Groups) -> _Bisection | None:
        """An edge with no capacity cannot be cut. One against each reference keeps the halves in order."""
        network: nx.DiGraph[int] = self._groups.subgraph(part).copy()
        if not earlier or not later or later & _closure(earlier, network):
            return None
        network.add_edges_from([(needed, needing) for needing, needed in network.edges])
        network.add_edges_from((_LATER, group) for group in later)
        network.add_edges_from((group, _EARLIER) for group in earlier)
        references, (second, first) = nx.minimum_cut(network, _LATER, _EARLIER)
        return _Bisection(part & first, part & second, int(references))

    def _finish(self, parts: list[Groups]) -> list[frozenset[str]]:
        """Outputs and the like go to the earliest part that they can."""
        parts = [part for part in parts if self._units(part)]
        position = {group: index for index, part in enumerate(parts) for group in part if group in self._sizes}
        members: list[set[str]] = [set() for _ in parts]
        for group in reversed(list(nx.topological_sort(self._groups))) if parts else ():
            if group not in position:
                position[group] = max((position[needed] for needed in self._groups[group]), default=0)
            members[position[group]] |= self._groups.nodes[group]["members"]
        return list(map(frozenset, members))

    def _groups_of(self, names: Collection[str]) -> Groups:
        return frozenset(self._group_of[name] for name in names)

    def _units(self, part: Groups) -> frozenset[str]:
        members = (name for group in part for name in self._groups.nodes[group]["members"])
        return frozenset(filter(self._instances.__contains__, members))

    def _cost(self, part: Groups) -> float:
        return self._seconds(self._units(part))


def _closure(groups: Groups, graph: "nx.DiGraph[int]") -> Groups:
    return frozenset(reachable(groups, graph.successors))
