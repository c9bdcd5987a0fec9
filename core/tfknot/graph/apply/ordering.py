"""Tells which of two changes the apply makes first."""

from collections import defaultdict
from functools import cache
from typing import Literal

from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import ApplyNode
from tfknot.graph.apply.verdict import with_reversals
from tfknot.graph.walks import ReachableMarks
from tfknot.model import ResourceChange

Order = Literal["before", "after", "unordered"]


class ApplyOrder:
    """The order of an apply graph, between resources. Nothing orders the instances of one resource."""

    def __init__(self, graph: ApplyGraph) -> None:
        edges = with_reversals({node: node.edges for node in graph.nodes})
        self._nodes: dict[tuple[str, str, str], list[ApplyNode]] = defaultdict(list)
        for node in graph.nodes:
            if node.planned and not node.deposed_key:
                self._nodes[node.kind, node.name, node.planned.action].append(node)
        bits = {node: 1 << number for number, nodes in enumerate(self._nodes.values()) for node in nodes}
        self._bits = bits
        self._awaited = ReachableMarks(edges.__getitem__, lambda node: bits.get(node, 0))
        self._between = cache(self._compute)

    def of(self, leaving: ResourceChange, coming: ResourceChange) -> Order:
        """Whether the first object is destroyed, or else updated, before the second is created or updated."""
        if leaving.block == coming.block:
            return "unordered"
        kind = "create" if leaving.action == "update" else "destroy"
        return self._between((kind, leaving.block, leaving.action), ("create", coming.block, coming.action))

    def _compute(self, first: tuple[str, str, str], second: tuple[str, str, str]) -> Order:
        pairs = [(one, other) for one in self._nodes.get(first, ()) for other in self._nodes.get(second, ())]
        if any(self._awaited(other) & self._bits[one] for one, other in pairs):
            return "before"
        is_after = pairs and all(self._awaited(one) & self._bits[other] for one, other in pairs)
        return "after" if is_after else "unordered"
