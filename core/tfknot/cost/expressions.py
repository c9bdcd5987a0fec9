"""The work of evaluating expressions: references to whole blocks and modules, `for_each` and `distinct`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import log2

from tfknot.addrs import Resource, kind_of, module_of
from tfknot.cost.instances import InstanceCounts
from tfknot.cost.rates import provider_cost
from tfknot.cost.work import Origin, Work
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.flow import collection_of, whole_reference
from tfknot.graph.configuration.nodes import expand_node
from tfknot.model import Declaration, Reference
from tfknot.report import TimeCauseKind

_EVALUATED = frozenset({"value", "count", "for_each", "condition"})
# A `for_each` whose type no declaration shows is taken as a set this often.
_SHARE_OF_SETS = 0.3


class ExpressionWork:
    """Adds the cost of each declaration's expressions to a plan's work."""

    def __init__(self, graph: ConfigurationGraph, counts: InstanceCounts, work: Work) -> None:
        self._graph = graph
        self._counts = counts
        self._work = work
        self.times: Counter[Origin] = Counter()
        """How often each reference is evaluated."""
        self._changes = counts.instances.total()
        self._outputs = sum(copies * (1 + len(graph.outputs(path))) for path, copies in counts.copies.items())

    def add(self, addresses: Iterable[str]) -> None:
        graph = self._graph
        for address in addresses:
            item = graph.declarations[address]
            if compared := graph.configuration.evaluation.comparisons.get(address):
                self._work.add(Origin("distinct", address), "compared_item", compared[0])
                self._work.add(Origin("distinct", address), "compared_attribute", compared[1])
            if not (item.repetition or graph.references.get(address)):
                continue
            evaluated = 0
            for reference, times in self._references(address, item):
                evaluated += times
                if not self._counts.holds(reference.target):
                    continue
                if reference.target in graph.providers:
                    self._read_block(address, reference, times)
                elif reference.target in graph.configuration.modules:
                    self._read_module(address, reference, times)
            if evaluated:
                is_block = address in graph.providers or not graph.paths[address]
                origin = Origin("instances", address) if is_block else Origin("module-calls", graph.paths[address])
                self._work.add(origin, "reference", evaluated)
            if item.repetition == "for_each" and item.kind != "module":
                self._repeat(address, item)

    def _references(self, address: str, item: Declaration) -> Iterator[tuple[Reference, int]]:
        """Each reference, and how often it is evaluated."""
        graph, counts = self._graph, self._counts
        references = graph.references[expand_node(address) if item.kind == "module" else address]
        copies = counts.copies[graph.paths[address]]
        instances = counts.instances.get(address, copies)
        for reference in references:
            if instances and reference.via in _EVALUATED:
                yield reference, copies if reference.via == "count" else instances

    def _read_block(self, reader: str, reference: Reference, times: int) -> None:
        counts, target = self._counts, Resource(reference.target)
        is_repeated = counts.per_module(reader) > 1
        size = counts.siblings(target) if is_repeated else counts.per_module(target)
        origin = (
            self._origin("block-read", reader, reference, times) if size > 1 else Origin("instances", _owner(reader))
        )
        weight = provider_cost(self._graph.providers[target]).read_weight
        self._work.add(origin, "decoded", times * size * weight)
        self._work.add(origin, "decoded_change", times * size * self._changes)
        self._work.add(origin, "searched_change", times * self._changes)
        self._work.add(origin, "copied_change", times * counts.instances[target])

    def _read_module(self, reader: str, reference: Reference, times: int) -> None:
        copies, call = self._counts.copies, reference.target
        size = copies[call] / max(1, copies[self._graph.paths[call]])
        origin = self._origin("module-read", reader, reference, times) if size > 1 else Origin("module-calls", call)
        self._work.add(origin, "gathered_output", times * size * (1 + len(self._graph.outputs(call))))
        self._work.add(origin, "searched_output", times * self._outputs)

    def _origin(self, kind: TimeCauseKind, reader: str, reference: Reference, times: int) -> Origin:
        owner = _owner(reader)
        item = self._graph.declarations[owner]
        collection = (
            whole_reference(self._graph, owner) if item.repetition == "for_each" and reference.dynamic else None
        )
        is_own = collection is not None and collection.target == reference.target and not collection.path
        origin = Origin(kind, owner, reference.target, reference.via, reference.file, reference.line, is_own)
        self.times[origin] += times
        return origin

    def _repeat(self, block: str, item: Declaration) -> None:
        size = self._counts.siblings(block)
        if size <= 1:
            return
        keys = self._counts.instances[block] * size
        origin = Origin("for-each", block)
        self._work.add(origin, "map_key", keys)
        # A set is sorted each time that it is gone through.
        collection = collection_of(self._graph, block)
        share = {"set": 1, "": _SHARE_OF_SETS}.get(collection, 0)
        self._work.add(origin, "set_comparison", share * keys * log2(size))
        if whole_reference(self._graph, block) is None:
            self._work.add(origin, "built_key", keys)
            self._work.add(origin, "built_set_comparison", share * keys * log2(size))
        if collection == "block":
            self._work.add(origin, "object_key", keys)


def _owner(reader: str) -> str:
    """A module's variable is written in its call."""
    return (kind_of(reader) == "var" and module_of(reader)) or reader
