"""Where values come from: through locals, variables and outputs, field by field, back to resources and reads."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from tfknot.formats.addresses import join, parent_module
from tfknot.formats.model import Block, Reference
from tfknot.graph.configuration import ConfigurationGraph, expand_node
from tfknot.graph.walks import Reach, reachable, shortest_path

REPETITION = "(count or for_each)"
TRIGGER = "(replace_triggered_by)"
# A local that refers to a field of itself would lengthen the path for ever.
_LONGEST_PATH = 8


class Slot(NamedTuple):
    """A value, or a field within it. For a resource, `reading` tells its arguments from its results."""

    node: str
    path: tuple[str, ...] = ()
    reading: bool = False


class Flow:
    def __init__(self, graph: ConfigurationGraph) -> None:
        self._graph = graph
        self._steps: dict[Slot, dict[Slot, Reference]] = {}
        self._reach = Reach(self._inputs, lambda slot: 0 if slot.reading else graph.bit(slot.node))
        self._opaque = Reach(self._inputs, lambda slot: slot.node not in graph.edges)

    def sources(self, block: str, argument: str) -> tuple[Block, ...]:
        """The resources and data sources whose results reach an argument, with none in between."""
        return self._graph.blocks_in(self._reach(Slot(block, (argument,), reading=True)))

    def is_opaque(self, block: str, argument: str) -> bool:
        """Whether the argument reads something that the configuration does not show, as plan JSON's locals."""
        return bool(self._opaque(Slot(block, (argument,), reading=True)))

    def route(self, block: str, argument: str, source: str) -> list[tuple[Slot, Reference]]:
        """From the argument back to the source: each slot that is read, and the reference that reads it."""
        start = Slot(block, (argument,), reading=True)
        path = shortest_path(start, lambda slot: slot.node == source and not slot.reading, self._inputs) or []
        return [(following, self._inputs(slot)[following]) for slot, following in itertools.pairwise(path)]

    def results_read(self, block: str, argument: str, source: str) -> set[str]:
        """Which of the source's attributes reach the argument; an empty name stands for any."""
        slots = reachable([Slot(block, (argument,), reading=True)], self._inputs)
        return {"".join(slot.path) for slot in slots if slot.node == source and not slot.reading}

    @cached_property
    def consumers(self) -> dict[Block, list[tuple[Block, str]]]:
        """For each source, the blocks and arguments that it reaches. Ignored arguments are left out."""
        found = defaultdict(list)
        for block in self._graph.blocks:
            ignored = self._graph.declarations[block].ignore_changes
            arguments = dict.fromkeys(
                item.into[0] for item in self._graph.references[block] if item.via == "value" and item.into
            )
            watched = [] if "*" in ignored else [name for name in arguments if name not in ignored]
            for argument in (*watched, REPETITION, TRIGGER):
                for source in self.sources(block, argument):
                    found[source].append((block, argument))
        return dict(found)

    def _inputs(self, slot: Slot) -> dict[Slot, Reference]:
        if slot not in self._steps:
            is_result = not slot.reading and self._graph.bit(slot.node)
            self._steps[slot] = {} if is_result else dict(self._follow(slot))
        return self._steps[slot]

    def _follow(self, slot: Slot) -> Iterator[tuple[Slot, Reference]]:
        references = self._graph.references.get(slot.node, ())
        if slot.path == (REPETITION,):
            yield from self._read(self._repetition(slot.node))
        elif slot.path == (TRIGGER,):
            yield from self._read(item for item in references if item.via == "replace_triggered_by")
        for reference in references:
            shared = min(len(reference.into), len(slot.path))
            if reference.via != "value" or reference.into[:shared] != slot.path[:shared]:
                continue
            if reference.target.endswith("each.value") and reference.target not in self._graph.edges:
                is_variable = not slot.reading
                owner = expand_node(self._graph.paths[slot.node]) if is_variable else slot.node
                yield from self._read(item for item in self._graph.references.get(owner, ()) if item.via == "for_each")
            else:
                rest = slot.path[shared:]
                yield from self._read([reference], rest if reference.whole else rest[:1] if reference.keyed else ())

    def _repetition(self, block: str) -> Iterator[Reference]:
        nodes, path = [block], self._graph.paths.get(block, "")
        while path:
            nodes.append(expand_node(path))
            path = parent_module(path)
        return (
            item for node in nodes for item in self._graph.references.get(node, ()) if item.via in ("count", "for_each")
        )

    def _read(self, references: Iterable[Reference], rest: tuple[str, ...] = ()) -> Iterator[tuple[Slot, Reference]]:
        for reference in references:
            path = (*reference.path, *rest)[:_LONGEST_PATH]
            item = self._graph.declarations.get(reference.target)
            if item is None or item.kind != "module":
                yield Slot(reference.target, path[:1] if self._graph.bit(reference.target) else path), reference
            elif path and (output := join(reference.target, "output", path[0])) in self._graph.edges:
                yield Slot(output, path[1:]), reference
            else:
                yield from ((Slot(output), reference) for output in self._graph.outputs(reference.target))
