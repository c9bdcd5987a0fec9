"""One workspace's evidence, and the graphs that are drawn from it on demand."""

import copy
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tfknot.addrs import Address, Resource, is_managed, parent_module
from tfknot.engine import Engine
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.deferral import Deferral
from tfknot.graph.configuration.flow import Flow, shared_flow
from tfknot.graph.configuration.ownership import Ownership
from tfknot.graph.configuration.volatility import volatile_blocks
from tfknot.graph.create_before_destroy import CreateBeforeDestroy
from tfknot.graph.gaps import unmodelled
from tfknot.graph.provider_sources import ProviderSources
from tfknot.graph.state.moves import moves_of
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.walks import reachable
from tfknot.model import Diagnostic, State


@dataclass(eq=False, repr=False)
class WorkspaceGraph:
    """The state and configuration of one workspace, with the graphs that are drawn from them on demand."""

    engine: Engine
    state: State
    graph: ConfigurationGraph
    outdated: bool = False
    """The configuration is older than the state, so that what it lacks was not removed."""
    unmoved: State | None = None
    """The state before the configuration's moves, where these are still to be recorded."""

    def __post_init__(self) -> None:
        self.stored = StoredGraph(self.state)
        self.free_of_cycles: set[Hashable] = set()
        """The sets of changes whose apply graph was built already, and had no cycle."""

    def with_engine(self, engine: Engine) -> "WorkspaceGraph":
        other = copy.copy(self)
        other.engine = engine
        other.free_of_cycles = set()
        return other

    def without_inferred_providers(self) -> "WorkspaceGraph":
        other = copy.copy(self)
        other.provider_sources = ProviderSources(self.graph, self.stored, infers=False)
        other.free_of_cycles = set()
        return other

    @property
    def has_configuration(self) -> bool:
        return bool(self.graph.configuration.modules)

    @property
    def shows_references(self) -> bool:
        """Whether values can be followed from block to block, as they cannot in plan JSON."""
        return self.has_configuration and self.graph.configuration.complete

    @property
    def block_count(self) -> int:
        return max(len(self.stored.objects), len(self.graph.blocks))

    def knows(self, block: str) -> bool:
        """Whether this block's references and lifecycle settings are all in the configuration."""
        return self.graph.configuration.complete and block in self.graph.providers and block not in self._edited_since

    @cached_property
    def _edited_since(self) -> set[Resource]:
        """Where a newer state disagrees with an outdated configuration, the state is right."""
        graph = self.graph
        return {
            item.block
            for item in (self.stored.current if self.outdated else ())
            if item.block in graph.providers
            and (
                item.create_before_destroy != (item.block in graph.create_before_destroy)
                or any(map(is_managed, _difference(item.dependencies, graph.dependencies(item.block))))
            )
        }

    @property
    def rules_out_cycles(self) -> bool:
        """Whether finding no cycle proves that there is none."""
        sees_all = self.shows_references and not self.graph.missing_modules
        if self.outdated and self.undeclared:
            return False
        return sees_all and self.state.complete and self.engine.behaviour.fully_modelled and not self.unmodelled

    @cached_property
    def unmodelled(self) -> list[Diagnostic]:
        return unmodelled(self.graph)

    @property
    def is_acyclic(self) -> bool:
        """Whether the state alone is at hand and has none of the makings of a cycle, so that no graph need be built."""
        stored = self.stored
        return not (
            self.has_configuration
            or stored.create_before_destroy
            or stored.deposed
            or stored.cycle_number
            or self.provider_sources.inferred
        )

    @cached_property
    def create_before_destroy(self) -> CreateBeforeDestroy:
        return CreateBeforeDestroy(self.graph, self.stored, self.knows, self.undeclared)

    @cached_property
    def provider_sources(self) -> ProviderSources:
        shows_all = self.shows_references and not self.graph.missing_modules
        return ProviderSources(self.graph, self.stored, infers=not shows_all)

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.graph.configuration)

    @cached_property
    def flow(self) -> Flow:
        return shared_flow(self.graph)

    @cached_property
    def deferral(self) -> Deferral:
        return Deferral(self.graph)

    @cached_property
    def moves(self) -> list[tuple[Address, Address]]:
        """The old and the new address of each instance that the next apply moves."""
        return list(moves_of(self.unmoved, self.graph).items()) if self.unmoved else []

    @cached_property
    def volatile(self) -> set[Resource]:
        """The blocks whose diff can return on every plan."""
        return volatile_blocks(self.graph, self.deferral)

    @cached_property
    def check_reads(self) -> list[Resource]:
        return [block for block in self.graph.blocks if self.graph.declarations[block].check]

    @cached_property
    def undeclared(self) -> Mapping[Resource, object]:
        """Stored blocks for which the configuration cannot speak."""
        if not self.has_configuration:
            return self.stored.objects
        return dict.fromkeys(
            block for block in self.stored.objects if not self.knows(block) and block not in self.orphans
        )

    @cached_property
    def orphans(self) -> dict[Resource, None]:
        """Stored blocks that have left the configuration."""
        if self.outdated or not self.has_configuration:
            return {}
        return dict.fromkeys(
            block for block in self.stored.objects if block not in self.graph.providers and self.graph.covers(block)
        )

    @cached_property
    def module_contents(self) -> dict[str, list[str]]:
        """The stored blocks and the configuration's nodes in each module, those of its children too."""
        found = defaultdict(list)
        for name in dict.fromkeys((*self.stored.objects, *self.graph.edges)):
            node = self.graph.node(name)
            path = node.home
            while path and node.kind != "provider":
                found[path].append(name)
                path = parent_module(path)
        return dict(found)

    def depends_on(self, block: str, other: str) -> bool:
        if self.knows(block):
            return self.graph.waits_for(block, other)
        return other in self.stored.dependencies.get(Resource(block), ())

    def dependencies(self, block: Resource) -> tuple[Resource, ...]:
        """As configured, where that is known."""
        return self.graph.dependencies(block) if self.knows(block) else self.stored.dependencies.get(block, ())

    def upstream(self, nodes: Iterable[str], without: Collection[str]) -> set[Resource]:
        """The blocks that these nodes wait for, once those in `without` and every reference to them are gone."""
        edges = self.graph.edges
        found: set[str] = set()
        direct: list[str] = []
        for node in nodes:
            if node in without:
                continue
            if node in self.undeclared or node not in edges:
                found.update(self.stored.dependencies.get(Resource(node), ()))
            else:
                direct += edges[node]
        found.update(reachable(direct, lambda node: () if node in without else edges[node]))
        blocks = (node for node in found if node in self.graph.providers or node in self.stored.objects)
        return {Resource(node) for node in blocks if node not in without}


def _difference(one: tuple[Resource, ...], other: tuple[Resource, ...]) -> Collection[Resource]:
    return () if one is other else set(one).symmetric_difference(other)
