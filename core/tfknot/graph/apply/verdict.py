"""Whether an apply graph has a cycle, on every run or only on some.

The engine visits destroy nodes in a random order and adds the edges into each. It backs out an edge between two
provider configurations if that edge closes a cycle at that moment. Only afterwards does it reverse the edges into
create_before_destroy nodes. So an edge that is kept on one run can be backed out on the next:

    create(cluster) ──▶ destroy(slot) ╌╌▶ destroy(workload) ──▶ provider ──▶ create(cluster)

The dashed edge crosses providers. If it comes last it is backed out; if the first edge comes last, the plan fails.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import ApplyNode
from tfknot.graph.edges import Edge, Why
from tfknot.graph.walks import cyclic_components, reachable, shortest_path

Edges = dict[ApplyNode, dict[ApplyNode, Edge]]
_Late = dict[ApplyNode, list[tuple[ApplyNode, Edge]]]
_LATE = (Why.DEPENDENT_DESTROY, Why.CROSS_PROVIDER_DESTROY)
_REVERSED = Edge(Why.REVERSED)
_EXHAUSTIVE_UP_TO = 5
_RANDOM_ORDERS = 200
_EDGE_VISITS = 3_000_000


class ApplyVerdict(NamedTuple):
    """Whether an apply graph has a cycle, and the nodes of each cycle that it has."""

    cycle: Literal["yes", "no", "maybe"]
    edges: Edges
    """The final graph of a run that fails."""
    cycles: list[list[ApplyNode]]

    @property
    def nodes(self) -> list[ApplyNode]:
        """Those of all the cycles."""
        return [node for cycle_nodes in self.cycles for node in cycle_nodes]


def decide(graph: ApplyGraph) -> ApplyVerdict:
    before: Edges = {node: node.edges for node in graph.nodes}
    with_every_edge = _finish(graph, before)
    if not with_every_edge.cycles:
        return with_every_edge

    unreversed = cyclic_components(before, before.__getitem__)
    cycles_before = {node: number for number, cycle_nodes in enumerate(unreversed) for node in cycle_nodes}
    relevant = {*with_every_edge.nodes, *cycles_before}
    # The older check backs an edge out on any cycle, even one that the edge has no part in.
    any_cycle_counts = graph.workspace.engine.behaviour.cross_provider_check == "whole-graph" and bool(cycles_before)

    def is_late(source: ApplyNode, target: ApplyNode) -> bool:
        share_cycle = source in cycles_before and cycles_before[source] == cycles_before.get(target)
        return source in relevant and target in relevant and (any_cycle_counts or share_cycle)

    fixed, late = _set_aside(before if graph.changes.targets else _among(before, relevant), is_late)
    certain = _finish(graph, _with(fixed, late, lambda edge: edge.why is Why.DEPENDENT_DESTROY))
    if certain.cycles:
        return certain
    return _Orders(graph, fixed, late, any_cycle_counts).explore(with_every_edge)


def _among(edges: Edges, kept: set[ApplyNode]) -> Edges:
    return {node: {to: edge for to, edge in node.edges.items() if to in kept} for node in edges if node in kept}


def _set_aside(edges: Edges, is_late: Callable[[ApplyNode, ApplyNode], bool]) -> tuple[Edges, _Late]:
    """The edges that every run has, and by their target those that the engine adds in a random order."""
    fixed: Edges = {node: {} for node in edges}
    late: _Late = defaultdict(list)
    for source, targets in edges.items():
        for target, edge in targets.items():
            if edge.why in _LATE and is_late(source, target):
                late[target].append((source, edge))
            else:
                fixed[source][target] = edge
    return fixed, late


def _with(fixed: Edges, late: _Late, keep: Callable[[Edge], bool]) -> Edges:
    edges = {node: dict(targets) for node, targets in fixed.items()}
    for target, sources in late.items():
        for source, edge in sources:
            if keep(edge):
                edges[source][target] = edge
    return edges


def with_reversals(edges: Edges) -> Edges:
    """Reverses the edges into create_before_destroy nodes.

    create(subnet) ──▶ destroy(subnet)      becomes      destroy(subnet) ──▶ create(subnet)
    """
    if any(node.create_before_destroy for node in edges):
        edges = {node: dict(targets) for node, targets in edges.items()}
        for node, targets in edges.items():
            if node.kind == "create":
                for target in [target for target in targets if target.create_before_destroy]:
                    del targets[target]
                    edges[target][node] = _REVERSED
    return edges


def _finish(graph: ApplyGraph, edges: Edges) -> ApplyVerdict:
    """Reverse edges, drop what no target needs, and look for cycles."""
    edges = with_reversals(edges)
    starts = filter(graph.is_targeted, edges) if graph.changes.targets else edges
    found = cyclic_components(starts, edges.__getitem__)
    return ApplyVerdict("yes" if found else "no", edges, found)


class _Orders:
    """Replays the engine's wiring in different orders of the destroy nodes whose order matters."""

    def __init__(self, graph: ApplyGraph, fixed: Edges, late: _Late, any_cycle_counts: bool) -> None:
        self._graph = graph
        self._fixed = fixed
        self._late = late
        self._any_cycle_counts = any_cycle_counts
        self._visits = 0
        for target, sources in late.items():
            position: dict[str, int] = {block: number for number, block in enumerate(target.dependencies)}
            sources.sort(key=lambda item: (position.get(item[0].name, 0), item[0].kind == "create"))

    def explore(self, with_every_edge: ApplyVerdict) -> ApplyVerdict:
        # A cycle of fixed and crossing edges alone is always broken, by whichever of the latter comes last.
        closers = [
            (source, target)
            for cycle_nodes in map(dict.fromkeys, with_every_edge.cycles)
            for source in cycle_nodes
            for target, edge in with_every_edge.edges[source].items()
            if target in cycle_nodes and edge.why in (Why.DEPENDENT_DESTROY, Why.REVERSED)
        ]
        if not closers:
            return ApplyVerdict("no", {}, [])
        failed: ApplyVerdict | None = None
        passed = False
        for order in self._orders(closers):
            outcome = _finish(self._graph, self._wire(order))
            failed = failed or (outcome if outcome.cycles else None)
            passed = passed or not outcome.cycles
            if (failed and passed) or self._visits > _EDGE_VISITS:
                return (failed or with_every_edge)._replace(cycle="maybe")
        return failed or ApplyVerdict("no", {}, [])

    def _orders(self, closers: list[tuple[ApplyNode, ApplyNode]]) -> Iterator[Sequence[ApplyNode]]:
        nodes = list(self._late)
        if len(nodes) <= _EXHAUSTIVE_UP_TO:
            yield from itertools.permutations(nodes)
            return
        # Kindest first: edges that cannot be backed out come early, so that the others close the cycles.
        yield sorted(nodes, key=self._crossing_share)
        yield from self._harshest(nodes, closers)
        shuffler = random.Random(0)
        for _ in range(_RANDOM_ORDERS):
            yield shuffler.sample(nodes, len(nodes))

    def _crossing_share(self, node: ApplyNode) -> float:
        return sum(edge.why is Why.CROSS_PROVIDER_DESTROY for _, edge in self._late[node]) / len(self._late[node])

    def _harshest(
        self, nodes: list[ApplyNode], closers: Iterable[tuple[ApplyNode, ApplyNode]]
    ) -> Iterator[list[ApplyNode]]:
        """For each edge that could close a cycle unchecked, the order that wires the cycle's crossing edges first."""
        survivors = _with(self._fixed, self._late, lambda edge: True)
        for target, sources in self._late.items():
            waited_for = reachable([target], self._fixed.__getitem__)
            for source, edge in sources:
                if edge.why is Why.CROSS_PROVIDER_DESTROY and source in waited_for:
                    del survivors[source][target]
        edges = _finish(self._graph, survivors).edges
        tried = set()
        for source, target in closers:
            path = shortest_path(target, {source}.__contains__, edges.__getitem__) or []
            first = tuple(to for at, to in itertools.pairwise(path) if edges[at][to].why is Why.CROSS_PROVIDER_DESTROY)
            if path and first not in tried:
                tried.add(first)
                yield [node for node in dict.fromkeys((*first, *nodes)) if node in self._late]

    def _wire(self, order: Sequence[ApplyNode]) -> Edges:
        edges = {node: dict(targets) for node, targets in self._fixed.items()}
        size = sum(map(len, edges.values()))
        has_cycle = self._any_cycle_counts and bool(cyclic_components(edges, edges.__getitem__))
        for target in order:
            # Edges into the target do not change what it waits for.
            waited_for = reachable([target], edges.__getitem__)
            self._visits += size
            for source, edge in self._late[target]:
                if edge.why is Why.DEPENDENT_DESTROY or not (has_cycle or source in waited_for):
                    edges[source][target] = edge
                    size += 1
                    has_cycle = has_cycle or (self._any_cycle_counts and source in waited_for)
        return edges
