"""The nodes of the apply graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from tfknot.addrs import Resource, has_keys, module_path, without_keys
from tfknot.graph.changes.change_set import Planned
from tfknot.graph.edges import Edge
from tfknot.grouping import unique
from tfknot.model import Action


@dataclass(eq=False, slots=True)
class ApplyNode:
    """A node of the apply graph. Instances that are interchangeable share one."""

    kind: Literal["configuration", "checks", "create", "destroy"]
    """`create` also covers an update and a read. `checks` is the one node after which check blocks run."""
    name: str
    """The key of a configuration's node, or an instance node's block."""
    planned: Planned | None = None
    """The instances that stand for the group."""
    create_before_destroy: bool = False
    removal: Literal["destroy", "destroy deposed", "forget"] | None = None
    """What a destroy node does, in the engine's words."""
    deposed_key: str = ""
    """Of an object that an earlier apply left behind. One that this apply deposes has no key yet."""
    edges: dict["ApplyNode", Edge] = field(default_factory=dict, repr=False)

    @property
    def module(self) -> str:
        return self.planned.module if self.planned else ""

    @property
    def provider(self) -> str:
        return self.planned.provider if self.planned else ""

    @property
    def dependencies(self) -> tuple[Resource, ...]:
        return self.planned.dependencies if self.planned else ()

    @property
    def action(self) -> Action | None:
        return self.planned.action if self.planned else None


def blocks_with(action: Action, nodes: Iterable[ApplyNode]) -> tuple[Resource, ...]:
    """The resources that have this action in some of the nodes."""
    return unique(Resource(node.name) for node in nodes if node.action == action)


class NodeIndex:
    """Instance nodes by block, and by block within one module instance."""

    def __init__(self) -> None:
        self.by_block: dict[str, list[ApplyNode]] = {}
        self._by_module: dict[tuple[str, str], list[ApplyNode]] = defaultdict(list)

    def add(self, node: ApplyNode) -> ApplyNode:
        self.by_block.setdefault(node.name, []).append(node)
        self._by_module[node.name, node.module].append(node)
        return node

    def __iter__(self) -> Iterator[ApplyNode]:
        return (node for nodes in self.by_block.values() for node in nodes)

    def seen_from(self, node: ApplyNode, block: str) -> list[ApplyNode]:
        """The engine draws no edge between different instances of one module."""
        found = self.by_block.get(block, [])
        if found and has_keys(node.module) and without_keys(found[0].module) == module_path(node.module):
            return self._by_module.get((block, node.module), [])
        return found
