"""Shortest paths and cycles, for explaining a finding. networkx is imported late, as most analyses need none."""

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, TypeVar

from tfknot.graph.walks import reachable

if TYPE_CHECKING:
    import networkx as nx

N = TypeVar("N", bound=Hashable)


def shortest_path(start: N, is_goal: Callable[[N], bool], successors: Callable[[N], Iterable[N]]) -> list[N] | None:
    """From `start` to a goal over at least one edge, both ends included."""
    nodes = reachable([start], lambda node: () if node != start and is_goal(node) else successors(node))
    graph = _subgraph(nodes, successors)
    return _path(graph, start, is_goal)


def shortest_cycle(cycle_nodes: list[N], successors: Callable[[N], Iterable[N]], most_starts: int = 200) -> list[N]:
    """The shortest cycle through any of the cycle's first nodes. Its first node is repeated at the end."""
    members = set(cycle_nodes)
    inside = {node: [to for to in successors(node) if to in members] for node in cycle_nodes}
    # Many cycles are a single cycle. That needs no search, and so is spared the tenth of a second for the import.
    if all(len(following) == 1 for following in inside.values()):
        return [*reachable(cycle_nodes[:1], inside.__getitem__), cycle_nodes[0]]
    graph = _subgraph(cycle_nodes, inside.__getitem__)
    best: list[N] = []
    for start in cycle_nodes[:most_starts]:
        loop = _path(graph, start, {start}.__contains__)
        if loop and (not best or len(loop) < len(best)):
            best = loop
        if 0 < len(best) <= 3:
            break
        # Every cycle through this node has now been measured.
        graph.remove_node(start)
    return best


def _subgraph(nodes: Iterable[N], successors: Callable[[N], Iterable[N]]) -> "nx.DiGraph[N]":
    import networkx as nx

    members = dict.fromkeys(nodes)
    graph: nx.DiGraph[N] = nx.DiGraph()
    graph.add_nodes_from(members)
    graph.add_edges_from((node, to) for node in members for to in successors(node) if to in members)
    return graph


def _path(graph: "nx.DiGraph[N]", start: N, is_goal: Callable[[N], bool]) -> list[N] | None:
    """networkx's own paths are empty where the goal is the start, so this ends on the first edge into a goal."""
    import networkx as nx

    parents: dict[N, N] = {}
    for node, following, _ in nx.bfs_labeled_edges(graph, [start]):
        if is_goal(following):
            path = [following, node]
            while path[-1] != start:
                path.append(parents[path[-1]])
            return path[::-1]
        parents.setdefault(following, node)
    return None
