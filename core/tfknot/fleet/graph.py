"""The fleet's graph. An edge leads from a producer to its consumer, which is the order to apply them in."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import networkx as nx

from tfknot.report.links import WorkspaceCycle, WorkspaceLink


class FleetGraph:
    """The workspaces that are linked, and which of them must be applied before which."""

    def __init__(self, links: Iterable[tuple[str, str]], others: Iterable[str] = ()) -> None:
        """Each link is a consumer and its producer. A workspace that reads its own state waits for nothing.

        `others` are in the graph even with no link.
        """
        self._graph: nx.DiGraph[str] = nx.DiGraph()
        self._graph.add_edges_from(sorted((producer, consumer) for consumer, producer in links if consumer != producer))
        self._graph.add_nodes_from(others)

    @property
    def edges(self) -> list[tuple[str, str]]:
        return list(self._graph.edges)

    def producers(self, workspace: str) -> list[str]:
        return sorted(self._graph.predecessors(workspace)) if workspace in self._graph else []

    def consumers(self, workspace: str) -> list[str]:
        return sorted(self._graph.successors(workspace)) if workspace in self._graph else []

    @cached_property
    def stages(self) -> list[list[str]]:
        """Each stage needs only earlier ones. Workspaces that read each other share a stage."""
        return _stages(self._graph)

    def stages_around(self, workspace: str) -> list[list[str]]:
        """All that a workspace needs and all that needs it, directly or not, in order."""
        if workspace not in self._graph:
            return []
        related = nx.ancestors(self._graph, workspace) | nx.descendants(self._graph, workspace)
        return _stages(self._graph.subgraph({workspace, *related}))

    def cycles(self) -> Iterator[tuple[list[str], list[str]]]:
        """The workspaces that read each other, and a shortest cycle through the first, each reading the next."""
        for group in nx.strongly_connected_components(self._graph):
            if len(group) > 1:
                members, inside = sorted(group), self._graph.subgraph(group)
                paths = nx.single_source_shortest_path(inside, members[0])
                last = min(sorted(inside.predecessors(members[0])), key=lambda name: len(paths[name]))
                yield members, [members[0], *reversed(paths[last][1:])]


def cycles_by_member(links: Mapping[tuple[str, str], WorkspaceLink]) -> dict[str, WorkspaceCycle]:
    """`links` go by unique names for their consumer and their producer, and the result goes by those names too."""
    keys = {consumer: link.consumer for (consumer, _), link in links.items()}
    found = {}
    for members, path in FleetGraph(links).cycles():
        steps = tuple(links[pair] for pair in zip(path, (*path[1:], path[0]), strict=True))
        member_keys = tuple(keys[member] for member in members)
        found.update({member: WorkspaceCycle(member_keys, steps, member == members[0]) for member in members})
    return found


def _stages(graph: "nx.DiGraph[str]") -> list[list[str]]:
    groups = nx.condensation(graph)
    return [
        sorted(name for group in generation for name in groups.nodes[group]["members"])
        for generation in nx.topological_generations(groups)
    ]
