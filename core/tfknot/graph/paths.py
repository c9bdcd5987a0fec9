"""Shortest paths and cycles, for explaining a finding.

One breadth-first search serves both. networkx has it too, but takes a tenth of a second to import.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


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


def shortest_cycle(cycle_nodes: list[N], successors: Callable[[N], Iterable[N]], most_starts: int = 200) -> list[N]:
    """The shortest cycle through any of the cycle's first nodes. Its first node is repeated at the end."""
    members = set(cycle_nodes)
    inside = {node: [to for to in successors(node) if to in members] for node in cycle_nodes}
    best: list[N] = []
    for start in cycle_nodes[:most_starts]:
        loop = shortest_path(start, {start}.__contains__, inside.__getitem__)
        if loop and (not best or len(loop) < len(best)):
            best = loop
        if 0 < len(best) <= 3:
            break
        # Every cycle through this node has now been measured.
        inside[start] = []
    return best
