"""The graph that the engine walks to plan: the configuration's, and the blocks that have left it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from tfknot.addrs import Address, Resource, split_module
from tfknot.engine import Engine
from tfknot.graph.changes.targeting import TargetedPlan
from tfknot.graph.configuration.builder import ConfigurationGraph, shared_graph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.edges import Edge, Why
from tfknot.model import Configuration, Declaration


class Visit(Struct, frozen=True, gc=False):
    """A node of the graph, as a walk comes to it."""

    node: str
    path: str
    declaration: Declaration | None
    """None for a node that only gives order, such as the end of a module."""
    starts_module: str = ""
    """The path of the module that this node expands."""


class PlanGraph:
    """The order in which a plan comes to the blocks of a configuration and to the orphans of a state."""

    def __init__(
        self, configuration: Configuration, engine: Engine, stored: Mapping[Resource, str], in_use: Collection[str]
    ) -> None:
        """`stored` gives each managed block of the state, after its moves, and its provider."""
        left = {block: provider for block, provider in stored.items() if not configuration.declaration(block)}
        if left:
            self.graph = ConfigurationGraph(_declaring(left, configuration), engine, in_use)
        else:
            self.graph = shared_graph(configuration, engine, in_use)
        self.orphans = {block: provider for block, provider in left.items() if self.graph.covers(block)}
        """The blocks that have left the configuration, each with its provider."""
        # An orphan waits for the provider that the state names, not for the one that its type implies.
        for block in self.orphans.keys() & self.graph.providers.keys():
            edges = self.graph.edges[block]
            del edges[self.graph.providers[block]]
            edges[left[block]] = Edge(Why.PROVIDER)

    @cached_property
    def has_cycle(self) -> bool:
        return any(len(component) > 1 for component in self.graph.components)

    def visits(self) -> Iterator[Visit]:
        """Each node after all that it waits for."""
        starts = {expand_node(path): path for path in self.graph.configuration.modules if path}
        for (node,) in self.graph.components:
            declaration = None if node in self.orphans else self.graph.declarations.get(node)
            yield Visit(node, self.graph.paths.get(node, ""), declaration, starts.get(node, ""))

    def targeted(self, targets: Sequence[Address]) -> TargetedPlan:
        graph = self.graph
        orphans = {block: [provider] for block, provider in self.orphans.items()}
        return TargetedPlan(
            targets,
            graph.engine,
            blocks=graph.providers,
            orphans=orphans,
            awaited=lambda node: graph.edges.get(node, ()),
        )

    def create_before_destroy(self, targeted: TargetedPlan | None) -> Collection[str]:
        graph = self.graph
        return targeted.create_before_destroy(set(graph.declaring)) if targeted else graph.create_before_destroy

    def repeats_over_blocks(self, address: str) -> bool:
        """Whether the for_each of a block or a module call reads any resource or data source."""
        graph = self.graph
        references = graph.references.get(address) or graph.references.get(expand_node(address), [])
        targets = (target for item in references if item.via == "for_each" for target in graph.targets(item))
        return any(map(graph.reach, targets))


def _declaring(orphans: Iterable[Resource], configuration: Configuration) -> Configuration:
    """A module that is still called waits for its orphans, and so does all that waits for the module."""
    added: dict[str, dict[str, Declaration]] = {}
    for path, name in map(split_module, orphans):
        if path in configuration.modules:
            added.setdefault(path, {})[name] = Declaration("resource", name, provider=name.partition("_")[0])
    modules = {
        path: replace(module, declarations=module.declarations | added[path]) if path in added else module
        for path, module in configuration.modules.items()
    }
    return replace(configuration, modules=modules)
