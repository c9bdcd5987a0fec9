"""The apply graph, built in the engine's own steps on groups of interchangeable instances.

Every instance of a group has the same edges, so the grouped graph has a cycle exactly when the engine's has.
Edges that only repeat a path are left out, and so is the part of the configuration that leads to no change.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from tfknot.formats.addresses import module_path
from tfknot.formats.model import Block, Key, Reference
from tfknot.graph.changes.change_set import CREATING, DESTROYING, FORGETTING, ChangeSet, Planned
from tfknot.graph.edges import Edge, Why
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import Workspace

CHECK_START = "(execute checks)"
_EDGES = {why: Edge(why) for why in Why}


@dataclass(eq=False, slots=True)
class Node:
    kind: Literal["configuration", "create", "destroy"]
    name: str
    """A configuration node's name, or an instance node's block."""
    planned: Planned | None = None
    """The instances that stand for the group."""
    create_before_destroy: bool = False
    suffix: str = ""
    edges: dict["Node", Edge] = field(default_factory=dict, repr=False)

    @property
    def module(self) -> str:
        return self.planned.module if self.planned else ""

    @property
    def provider(self) -> str:
        return self.planned.provider if self.planned else ""


class _Index:
    """Instance nodes by block, and by block within one module instance."""

    def __init__(self) -> None:
        self.by_block: dict[str, list[Node]] = {}
        self._by_module: dict[tuple[str, str], list[Node]] = defaultdict(list)

    def add(self, node: Node) -> Node:
        self.by_block.setdefault(node.name, []).append(node)
        self._by_module[node.name, node.module].append(node)
        return node

    def __iter__(self) -> Iterator[Node]:
        return (node for nodes in self.by_block.values() for node in nodes)

    def seen_from(self, node: Node, block: str) -> list[Node]:
        """The engine draws no edge between different instances of one module."""
        found = self.by_block.get(block, [])
        if found and "[" in node.module and module_path(found[0].module) == module_path(node.module):
            return self._by_module.get((block, node.module), [])
        return found


class ApplyGraph:
    """The graph as it stands before create_before_destroy reverses any edge."""

    def __init__(self, workspace: Workspace, changes: ChangeSet) -> None:
        self.workspace = workspace
        self.changes = changes
        self._graph = workspace.graph
        self._behaviour = workspace.engine.behaviour
        self._creates = _Index()
        self._destroys = _Index()
        self._configuration: dict[str, Node] = {}
        self._unconnected: list[Node] = []

        self._add_instances()
        self._wanted = self._graph.bits((*self._creates.by_block, *self._destroys.by_block))
        self._connect_instances_to_configuration()
        self._connect_configuration()
        self._connect_checks()
        self._wait_for_dependencies_to_be_destroyed()
        self._wait_for_dependents_to_be_destroyed()
        self._spread_create_before_destroy()
        self.nodes = [*self._destroys, *self._creates, *self._configuration.values()]

    def spell(self, node: Node) -> str:
        if node.planned:
            return node.planned.address + node.suffix
        return node.name if node.name == CHECK_START else self._graph.spell(node.name, expanding=True)

    def is_targeted(self, node: Node) -> bool:
        item = node.planned
        if item:
            return any(
                target.covers(item.block, item.module, key) for target in self.changes.targets for key in item.keys
            )
        is_block = node.name in self._graph.providers
        return is_block and any(f"{node.name}.".startswith(f"{target.block}.") for target in self.changes.targets)

    def _add_instances(self) -> None:
        for item in self._representatives():
            destroys = [Node("destroy", item.block, item, True, f" (destroy deposed {key})") for key in item.deposed]
            if item.action == "create-delete":
                destroys.append(Node("destroy", item.block, item, True, " (destroy deposed)"))
            elif item.action in DESTROYING:
                creates_first = (
                    item.create_before_destroy and self._behaviour.removed_objects_keep_create_before_destroy
                )
                destroys.append(Node("destroy", item.block, item, creates_first, " (destroy)"))
            elif item.action in FORGETTING and self._behaviour.forget_is_ordered:
                destroys.append(Node("destroy", item.block, item, False, " (forget)"))
            for node in destroys:
                self._destroys.add(node)
            declaration = self._graph.declarations.get(item.block)
            if item.action in CREATING or (item.action == "no-op" and declaration and declaration.has_conditions):
                create = self._creates.add(Node("create", item.block, item))
                create.edges.update(dict.fromkeys(destroys, _EDGES[Why.OWN_DESTROY]))

    def _representatives(self) -> Iterator[Planned]:
        """One instance of each module stands for all those in which the same things happen."""
        by_module: dict[str, list[Planned]] = defaultdict(list)
        for item in self.changes.planned:
            by_module[item.module].extend(self._split_off_named_keys(item))
        seen = set()
        for module, items in by_module.items():
            if "[" in module and not self.changes.targets:
                signature = frozenset(map(self._traits, items))
                if signature in seen:
                    continue
                seen.add(signature)
            yield from items

    def _traits(self, item: Planned) -> tuple[object, ...]:
        named = self._graph.literal_keys.get(item.block, set()).intersection(item.keys)
        several = len(item.keys) > 1
        return (
            item.block,
            item.provider,
            item.action,
            item.dependencies,
            item.create_before_destroy,
            bool(item.deposed),
            several,
            *named,
        )

    def _split_off_named_keys(self, item: Planned) -> Iterator[Planned]:
        """An instance that a reference or a target names by its key has edges of its own."""
        named: set[Key] = {target.key for target in self.changes.targets if target.block == item.block}
        named |= self._graph.literal_keys.get(item.block, set())
        if len(item.keys) == 1 or not named:
            yield item
            return
        others = tuple(key for key in item.keys if key not in named)
        for keys in (*((key,) for key in item.keys if key in named), others):
            if keys:
                yield item.with_keys(keys)

    def _node(self, name: str) -> Node:
        if (node := self._configuration.get(name)) is None:
            node = self._configuration[name] = Node("configuration", name)
            self._unconnected.append(node)
        return node

    def _connect_instances_to_configuration(self) -> None:
        for node in self._creates:
            # Where the block's node carries the references, the instance needs no copy of them.
            if not self._behaviour.blocks_carry_references:
                self._follow(node, self._graph.references.get(node.name, ()))
            node.edges[self._node(node.name)] = _EDGES[Why.OWN_BLOCK]
            node.edges[self._node(node.provider)] = _EDGES[Why.PROVIDER]
        for node in self._destroys:
            node.edges[self._node(node.provider)] = _EDGES[Why.PROVIDER]
            if self._behaviour.destroy_provisioners_refer:
                for reference in self._graph.references.get(node.name, ()):
                    if reference.via == "destroy-provisioner" and reference.target != node.name:
                        self._refer(node, reference)

    def _connect_configuration(self) -> None:
        while self._unconnected:
            node = self._unconnected.pop()
            self._follow(node, self._graph.carried_references(node.name))
            for target, edge in self._graph.edges.get(node.name, {}).items():
                if edge.why is not Why.REFERENCE and self._leads_to_a_change(target):
                    self._wait_for(node, target, edge, with_instances=edge.why is Why.MODULE_END)
            for target in self._inferred_dependencies(node.name):
                if target in self._creates.by_block:
                    self._wait_for(node, target, _EDGES[Why.INFERRED])

    def _follow(self, node: Node, references: Iterable[Reference]) -> None:
        is_outdated = self.workspace.outdated and node.name in self.workspace.undeclared
        for reference in () if is_outdated else references:
            if reference.via not in ("destroy-provisioner", "import") and reference.target != node.name:
                self._refer(node, reference)

    def _leads_to_a_change(self, name: str) -> bool:
        return name not in self.changes.cut and bool(self._graph.reach(name) & self._wanted)

    def _refer(self, node: Node, reference: Reference) -> None:
        edge = Edge(Why.REFERENCE, reference)
        if reference.key is not None:
            creates = self._creates.seen_from(node, reference.target)
            if named := [other for other in creates if other.planned and reference.key in other.planned.keys]:
                node.edges.update(dict.fromkeys(named, edge))
                return
        for target in self._graph.targets(reference):
            if target != node.name and self._leads_to_a_change(target):
                self._wait_for(node, target, edge)
                if self.changes.destroy and self._behaviour.values_wait_for_destroys and not self._graph.bit(node.name):
                    node.edges.update(dict.fromkeys(self._destroys.by_block.get(target, ()), edge))

    def _wait_for(self, node: Node, name: str, edge: Edge, with_instances: bool = True) -> None:
        if with_instances:
            for create in self._creates.seen_from(node, name):
                node.edges.setdefault(create, edge)
        node.edges.setdefault(self._node(name), edge)

    def _inferred_dependencies(self, name: str) -> Iterable[Block]:
        workspace = self.workspace
        if name not in workspace.undeclared:
            return workspace.provider_sources.inferred.get(name, ())
        if workspace.has_configuration and not workspace.graph.configuration.complete:
            # A plan's refreshed state mixes old and new dependencies, so it cannot stand in for references.
            return ()
        knots = workspace.stored.knot_of
        listed = workspace.stored.dependencies[Block(name)]
        # References cannot form a loop, so dependencies that do are left over from another configuration.
        return [
            other for other in listed if other != name and (name not in knots or knots.get(other) != knots[Block(name)])
        ]

    def _connect_checks(self) -> None:
        reads = [node for block in self.workspace.check_reads for node in self._creates.by_block.get(block, ())]
        if reads and not self.changes.destroy:
            start = self._configuration[CHECK_START] = Node("configuration", CHECK_START)
            start.edges = {node: _EDGES[Why.CHECKS] for node in self._creates if node.planned and node.planned.managed}
            for node in reads:
                node.edges[start] = _EDGES[Why.CHECKS]

    def _is_changing(self, node: Node) -> bool:
        return self._behaviour.unchanged_get_destroy_edges or (
            node.planned is not None and node.planned.action != "no-op"
        )

    def _wait_for_dependencies_to_be_destroyed(self) -> None:
        edge = _EDGES[Why.DEPENDENCY_DESTROY]
        for node in filter(self._is_changing, self._creates):
            for block in filter(self._destroys.by_block.__contains__, _dependencies(node)):
                for other in self._destroys.seen_from(node, block):
                    node.edges.setdefault(other, edge)

    def _wait_for_dependents_to_be_destroyed(self) -> None:
        plain = _EDGES[Why.DEPENDENT_DESTROY]
        checked = not self.changes.destroy and self._behaviour.cross_provider_check != "none"
        crossing = _EDGES[Why.CROSS_PROVIDER_DESTROY] if checked else plain
        for node in self._destroys:
            provider = node.provider
            for block in _dependencies(node):
                for other in self._destroys.seen_from(node, block):
                    other.edges[node] = plain if other.provider == provider else crossing
                for other in self._creates.seen_from(node, block):
                    if self._is_changing(other):
                        if other.provider == provider:
                            other.edges.setdefault(node, plain)
                        else:
                            other.edges[node] = crossing

    def _spread_create_before_destroy(self) -> None:
        if not self._behaviour.removed_dependents_force_create_before_destroy:
            return
        creating_first = [node for node in self._destroys if node.create_before_destroy]
        creating_first += [node for node in self._destroys if any(other.create_before_destroy for other in node.edges)]
        creating_first += [
            node for node in self._creates if node.name in self.workspace.create_before_destroy.declaring
        ]
        for node in reachable(creating_first, lambda node: node.edges):
            node.create_before_destroy = node.kind == "destroy" and node.suffix != " (forget)"


def _dependencies(node: Node) -> tuple[Block, ...]:
    return node.planned.dependencies if node.planned else ()
