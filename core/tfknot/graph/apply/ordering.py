"""Tells which of two changes the apply makes first."""

from functools import cache
from typing import Literal

from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import ApplyNode
from tfknot.graph.apply.verdict import with_reversals
from tfknot.graph.walks import ReachableMarks
from tfknot.grouping import grouped
from tfknot.model import ResourceChange

Precedence = Literal["before", "after", "unordered"]
_Step = tuple[str, str, str | None]


class ApplyOrder:
    """The order of an apply graph, between resources. Nothing orders the instances of one resource."""

    def __init__(self, graph: ApplyGraph) -> None:
        edges = with_reversals({node: node.edges for node in graph.nodes})
        current = (node for node in graph.nodes if node.planned and not node.deposed_key)
        steps = (((node.kind, node.name, node.action), node) for node in current)
        self._nodes: dict[_Step, list[ApplyNode]] = grouped(steps)
        self._bits = bits = {node: 1 << number for number, nodes in enumerate(self._nodes.values()) for node in nodes}
        self._awaited = ReachableMarks(edges.__getitem__, lambda node: bits.get(node, 0))
        self._between = cache(self._compute)

    def of(self, leaving: ResourceChange, coming: ResourceChange) -> Precedence:
        """Whether the first object is destroyed, or else updated, before the second is created or updated."""
        if leaving.block == coming.block:
            return "unordered"
        kind = "create" if leaving.action == "update" else "destroy"
        return self._between((kind, leaving.block, leaving.action), ("create", coming.block, coming.action))

    def _compute(self, first: _Step, second: _Step) -> Precedence:
        pairs = [(one, other) for one in self._nodes.get(first, ()) for other in self._nodes.get(second, ())]
        if any(self._awaited(other) & self._bits[one] for one, other in pairs):
            return "before"
        is_after = pairs and all(self._awaited(one) & self._bits[other] for one, other in pairs)
        return "after" if is_after else "unordered"
