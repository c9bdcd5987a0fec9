"""The engine's destroy edges, instance by instance and pair by pair. Slow and plain on purpose."""

import itertools
import re
from typing import NamedTuple

import networkx as nx


class Instance(NamedTuple):
    module: str
    name: str
    key: int
    provider: str
    dependencies: tuple
    action: str = "delete"
    create_before_destroy: bool = False

    @property
    def path(self):
        return re.sub(r"\[.*?\]", "", self.module)

    @property
    def block(self):
        return f"{self.path}.{self.name}".lstrip(".")


def pairs(dependents, dependencies):
    return [
        (one, other)
        for one, other in itertools.product(dependents, dependencies)
        if other.block in one.dependencies and (one.path != other.path or one.module == other.module)
    ]


def wiring(instances):
    """The edges that are wired first, and those that come with each destroyed instance in turn."""
    creates = [item for item in instances if item.action != "delete"]
    destroys = [item for item in instances if item.action != "update"]
    early = [(("create", one), ("destroy", other)) for one, other in pairs(creates, destroys)]
    late = {
        item: [
            ((kind, other), ("destroy", item))
            for block in item.dependencies
            for kind, changing in (("destroy", destroys), ("create", creates))
            for _, other in pairs([item], changing)
            if other.block == block
        ]
        for item in destroys
    }
    return early, late


def counts(instances):
    early, late = wiring(instances)
    edges = list(itertools.chain.from_iterable(late.values()))
    return len(early) + len(edges), sum(source[1].provider != target[1].provider for source, target in edges)


def has_cycle(instances, order, whole_graph_check):
    early, late = wiring(instances)
    graph = nx.DiGraph(early)
    graph.add_edges_from((("create", item), ("destroy", item)) for item in late if item.action != "delete")
    for source, target in (edge for item in order for edge in late[item]):
        graph.add_edge(source, target)
        if source[1].provider != target[1].provider:
            closes = (
                not nx.is_directed_acyclic_graph(graph) if whole_graph_check else nx.has_path(graph, target, source)
            )
            if closes:
                graph.remove_edge(source, target)
    for source, target in list(graph.edges):
        if source[0] == "create" and target[1].create_before_destroy:
            graph.remove_edge(source, target)
            graph.add_edge(target, source)
    return not nx.is_directed_acyclic_graph(graph)


def verdict(instances, whole_graph_check):
    destroys = [item for item in instances if item.action != "update"]
    outcomes = {has_cycle(instances, order, whole_graph_check) for order in itertools.permutations(destroys)}
    return "maybe" if len(outcomes) == 2 else "yes" if outcomes.pop() else "no"
