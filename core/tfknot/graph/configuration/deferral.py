"""Which pending changes make the engine put off a data source's read until apply."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import or_
from typing import Literal, NamedTuple

from tfknot.addrs import Resource, enclosing_modules
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.grouping import grouped
from tfknot.model import Reference


class Wait(NamedTuple):
    """One line of configuration that ties a read to the pending changes of some managed blocks."""

    kind: Literal["reference", "depends_on", "module", "condition"]
    holder: str
    """The data source, or the module call whose `depends_on` it inherits."""
    reference: Reference | None
    blocks: int

    @property
    def target(self) -> str:
        return self.reference.target if self.reference else ""


class Deferral:
    """Tells which pending changes make the engine delay the read of a data source until apply."""

    def __init__(self, graph: ConfigurationGraph) -> None:
        self._graph = graph

    @cached_property
    def lines(self) -> dict[Resource, list[Wait]]:
        """For each read, the lines that can defer it, also those that lead to no managed block that is in sight."""
        declared = self._graph.declarations
        reads = (block for block in self._graph.blocks if declared[block].kind == "data" and not declared[block].check)
        return {read: list(self.waits_of(read)) for read in reads}

    @cached_property
    def waits(self) -> dict[Resource, list[Wait]]:
        return {read: [wait for wait in lines if wait.blocks] for read, lines in self.lines.items()}

    @cached_property
    def deferred_by(self) -> dict[Resource, list[Resource]]:
        """For each managed block, the reads that any change to it defers."""
        awaited = {read: reduce(or_, (wait.blocks for wait in waits), 0) for read, waits in self.waits.items()}
        return grouped((block, read) for read, bits in awaited.items() for block in self._graph.blocks_in(bits))

    def waits_of(self, read: Resource) -> Iterator[Wait]:
        graph = self._graph
        modules = [graph.paths[read]]
        for reference in graph.references[read]:
            targets = graph.targets(reference)
            if graph.bit(reference.target):
                # A resource counts alone, without what it depends on.
                is_explicit = reference.via == "depends_on"
                bits = graph.bit(reference.target) & graph.managed_bits
                yield Wait("depends_on" if is_explicit else "reference", read, reference, bits)
            elif reference.via == "depends_on":
                yield Wait("depends_on", read, reference, self._ancestors(targets))
            if expand_node(reference.target) in targets:
                modules.append(reference.target)
        for call in (call for module in modules for call in reversed(enclosing_modules(module))):
            for reference in graph.references[expand_node(call)]:
                if reference.via == "depends_on":
                    yield Wait("module", call, reference, self._ancestors(graph.targets(reference)))
        if graph.declarations[read].has_conditions:
            yield Wait("condition", read, None, self._ancestors([read]))

    def _ancestors(self, nodes: list[str]) -> int:
        return reduce(or_, map(self._graph.reach, nodes), 0) & self._graph.managed_bits
