"""Walks and shortest paths over graphs that are given as a successor function.

They run on the dictionaries that the builders already hold. `python -m tools.benchmarks.walks` shows what copying those
into networkx would cost, and the tests hold the two together. Its import alone takes a tenth of a second.
"""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import Generic, TypeVar

from tfknot.grouping import grouped

N = TypeVar("N", bound=Hashable)
_FINISHED = 1 << 62
_MOST_STARTS = 200


def components(starts: Iterable[N], successors: Callable[[N], Iterable[N]]) -> Iterator[list[N]]:
    """Strongly connected components, each after all that it leads to."""
    rank: dict[N, int] = {}
    unassigned: list[N] = []
    for start in starts:
        if start in rank:
            continue
        rank[start] = 0
        unassigned.append(start)
        trail = [(start, iter(successors(start)), 0)]
        while trail:
            node, remaining, position = trail[-1]
            lowest = rank[node]
            for following in remaining:
                reached = rank.get(following)
                if reached is None:
                    rank[node] = lowest
                    rank[following] = len(unassigned)
                    trail.append((following, iter(successors(following)), len(unassigned)))
                    unassigned.append(following)
                    break
                if reached < lowest:
                    lowest = reached
            else:
                trail.pop()
                if lowest < position:
                    rank[node] = lowest
                    parent = trail[-1][0]
                    rank[parent] = min(rank[parent], lowest)
                    continue
                component = unassigned[position:]
                del unassigned[position:]
                for member in component:
                    rank[member] = _FINISHED
                yield component


def cyclic_components(starts: Iterable[N], successors: Callable[[N], Iterable[N]]) -> list[list[N]]:
    """The components that hold a cycle."""
    return [found for found in components(starts, successors) if len(found) > 1 or found[0] in successors(found[0])]


def reachable(starts: Iterable[N], successors: Callable[[N], Iterable[N]]) -> dict[N, None]:
    """The starts and all that they lead to, as a set that keeps its order."""
    seen = dict.fromkeys(starts)
    pending = deque(seen)
    while pending:
        for following in successors(pending.popleft()):
            if following not in seen:
                seen[following] = None
                pending.append(following)
    return seen


class ReachableMarks(Generic[N]):
    """The union of the marks, held as bits, of a node and all that it leads to. Computed on demand, and kept."""

    def __init__(self, successors: Callable[[N], Iterable[N]], mark: Callable[[N], int]) -> None:
        self._successors = successors
        self._mark = mark
        self._known: dict[N, int] = {}

    def __call__(self, node: N) -> int:
        known = self._known
        if node not in known:
            for component in components([node], self._unknown_after) if self._unknown_after(node) else ([node],):
                bits = 0
                for member in component:
                    bits |= self._mark(member)
                    for following in self._successors(member):
                        bits |= known.get(following, 0)
                for member in component:
                    known[member] = bits
        return known[node]

    def _unknown_after(self, node: N) -> list[N]:
        return list(filterfalse(self._known.__contains__, self._successors(node)))


def shortest_path(start: N, is_goal: Callable[[N], bool], successors: Callable[[N], Iterable[N]]) -> list[N] | None:
    """From `start` to a goal over at least one edge, both ends included."""
    parents = {start: start}
    pending = deque([start])
    while pending:
        node = pending.popleft()
        for following in successors(node):
            if is_goal(following):
                path = [following, node]
                while path[-1] != start:
                    path.append(parents[path[-1]])
                return path[::-1]
            if following not in parents:
                parents[following] = node
                pending.append(following)
    return None


def shortest_cycle(cycle_nodes: list[N], successors: Callable[[N], Iterable[N]]) -> list[N]:
    """The shortest cycle through any of the cycle's first nodes. Its first node is repeated at the end."""
    members = set(cycle_nodes)
    inside = {node: [to for to in successors(node) if to in members] for node in cycle_nodes}
    best: list[N] = []
    for start in cycle_nodes[:_MOST_STARTS]:
        cycle = shortest_path(start, {start}.__contains__, inside.__getitem__)
        if cycle and (not best or len(cycle) < len(best)):
            best = cycle
        if 0 < len(best) <= 3:
            break
        # Every cycle through this node has now been measured.
        inside[start] = []
    return best


def cut_around(
    chosen: Collection[N], edges: Mapping[N, Iterable[N]], weighty: Collection[N]
) -> tuple[frozenset[N], list[frozenset[N]]]:
    """The chosen nodes with those that lie between them, and a cut that gives these a part of their own.

    No part of it needs a later one. Where they need nothing `weighty`, their part comes first and takes what they need.
    """
    waiters = grouped((needed, node) for node in edges for needed in edges[node])
    needed = frozenset(reachable(chosen, edges.__getitem__))
    needing = frozenset(reachable(chosen, waiters.__getitem__))
    moved, nodes = needed & needing, frozenset(edges)
    if (needed - moved).isdisjoint(weighty):
        return moved, [needed, nodes - needed]
    return moved, [nodes - needing, moved, needing - moved]
