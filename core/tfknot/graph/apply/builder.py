"""The apply graph, built in the engine's own steps on groups of interchangeable instances.

Every instance of a group has the same edges, so the grouped graph has a cycle exactly when the engine's has.
Edges that only repeat a path are left out, and so is the part of the configuration that leads to no change.
In the pictures an arrow means "waits for", and `subnet` refers to `vpc`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from tfknot.addrs import Key, LoggedNode, Resource, has_keys, is_within
from tfknot.graph.apply import destroy_edges
from tfknot.graph.apply.nodes import ApplyNode, NodeIndex
from tfknot.graph.changes.change_set import CREATING, DESTROYING, FORGETTING, ChangeSet, Planned
from tfknot.graph.edges import Edge, Why
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Reference

_CHECKS = "(execute checks)"
_EDGES = {why: Edge(why) for why in Why}


class ApplyGraph:
    """The graph as it stands before create_before_destroy reverses any edge."""

    def __init__(self, workspace: WorkspaceGraph, changes: ChangeSet) -> None:
        self.workspace = workspace
        self.changes = changes
        # A full destroy runs no action, and the engine builds no apply graph for a plan with no change.
        self._has_triggers = bool(workspace.graph.triggering and changes.instances and not changes.destroy)
        self.configuration = workspace.graph.applying if self._has_triggers else workspace.graph
        self._behaviour = workspace.engine.behaviour
        self._creates = NodeIndex()
        self._destroys = NodeIndex()
        self._configuration: dict[str, ApplyNode] = {}
        self._unconnected: list[ApplyNode] = []

        self._add_instances()
        self._wanted = self.configuration.bits((*self._creates.by_block, *self._destroys.by_block))
        if self._has_triggers:
            self._connect_triggers()
        self._connect_instances_to_configuration()
        self._connect_configuration()
        self._connect_checks()
        creates, destroys, behaviour = self._creates, self._destroys, self._behaviour
        destroy_edges.wait_for_dependencies_to_be_destroyed(creates, destroys, behaviour)
        destroy_edges.wait_for_dependents_to_be_destroyed(creates, destroys, behaviour, destroys_all=changes.destroy)
        if behaviour.removed_dependents_force_create_before_destroy:
            destroy_edges.spread_create_before_destroy(creates, destroys, workspace.create_before_destroy.declaring)
        self.nodes = [*self._destroys, *self._creates, *self._configuration.values()]

    def printed(self, node: ApplyNode) -> LoggedNode:
        """As the engine prints it."""
        if node.planned:
            return LoggedNode(node.planned.address, node.removal or "", node.deposed_key)
        if node.kind == "checks":
            return LoggedNode("", "execute checks")
        return self.configuration.node(node.name).printed(self.configuration.engine.behaviour, expanding=True)

    def is_targeted(self, node: ApplyNode) -> bool:
        item, targets = node.planned, self.changes.targets
        if item:
            return any(target.covers(item.block, item.module, key) for target in targets for key in item.keys)
        is_block = node.name in self.configuration.providers
        return is_block and any(is_within(node.name, target.block) for target in targets)

    def _add_instances(self) -> None:
        """A replacement has two nodes, and at first the old object goes before the new one comes.

        create(vpc) ──▶ destroy(vpc)
        """
        for item in _representatives(self.changes, self.configuration.literal_keys):
            destroys = [self._destroys.add(node) for node in self._destroy_nodes(item)]
            declaration = self.configuration.declarations.get(item.block)
            if item.action in CREATING or (item.action == "no-op" and declaration and declaration.has_conditions):
                create = self._creates.add(ApplyNode("create", item.block, item))
                create.edges.update(dict.fromkeys(destroys, _EDGES[Why.OWN_DESTROY]))

    def _destroy_nodes(self, item: Planned) -> Iterator[ApplyNode]:
        for key in item.deposed:
            yield ApplyNode("destroy", item.block, item, True, "destroy deposed", key)
        if item.action == "create-delete":
            yield ApplyNode("destroy", item.block, item, True, "destroy deposed")
        elif item.action in DESTROYING:
            is_kept = self._behaviour.removed_objects_keep_create_before_destroy
            yield ApplyNode("destroy", item.block, item, item.create_before_destroy and is_kept, "destroy")
        elif item.action in FORGETTING and self._behaviour.forget_is_ordered:
            yield ApplyNode("destroy", item.block, item, False, "forget")

    def _node(self, name: str) -> ApplyNode:
        if (node := self._configuration.get(name)) is None:
            node = self._configuration[name] = ApplyNode("configuration", name)
            self._unconnected.append(node)
        return node

    def _connect_triggers(self) -> None:
        """An action holds up, or waits for, every node of its resource. That can close a cycle with no change in it.

        create(vpc), destroy(vpc) ──▶ trigger (before)
        trigger (after) ──▶ create(vpc), destroy(vpc)
        """
        for key, trigger in self.configuration.nodes.items():
            if not trigger.caller or trigger.caller in self.changes.cut:
                continue
            self._wanted |= self.configuration.bit(trigger.caller)
            node = self._node(key)
            for index in (self._creates, self._destroys):
                for instance in index.by_block.get(trigger.caller, ()):
                    if trigger.kind == "trigger-before":
                        instance.edges[node] = _EDGES[Why.ACTION_FIRST]
                    else:
                        node.edges[instance] = _EDGES[Why.RESOURCE_FIRST]

    def _connect_instances_to_configuration(self) -> None:
        """A destroy node needs only its provider.

        create(subnet)  ──▶ subnet (expand)
        create(subnet)  ──▶ provider
        destroy(subnet) ──▶ provider
        """
        for node in self._creates:
            # Where the block's node carries the references, the instance needs no copy of them.
            if not self._behaviour.blocks_carry_references:
                self._follow(node, self.configuration.references.get(node.name, ()))
            node.edges[self._node(node.name)] = _EDGES[Why.OWN_BLOCK]
            node.edges[self._node(node.provider)] = _EDGES[Why.PROVIDER]
        for node in self._destroys:
            node.edges[self._node(node.provider)] = _EDGES[Why.PROVIDER]
            if self._behaviour.destroy_provisioners_refer:
                for reference in self.configuration.references.get(node.name, ()):
                    if reference.via == "destroy-provisioner" and reference.target != node.name:
                        self._refer(node, reference)

    def _connect_configuration(self) -> None:
        """A reference waits for a block and its changing instances, and never for a destroy node.

        subnet (expand) ──▶ vpc (expand), create(vpc)
        module.m (close) ──▶ all in the module ──▶ module.m (expand)
        """
        while self._unconnected:
            node = self._unconnected.pop()
            self._follow(node, self.configuration.carried_references(node.name))
            for target, edge in self.configuration.edges.get(node.name, {}).items():
                if edge.why is not Why.REFERENCE and self._leads_to_a_change(target):
                    self._wait_for(node, target, edge, with_instances=edge.why is Why.MODULE_END)
            for target in self._inferred_dependencies(node.name):
                if target in self._creates.by_block:
                    self._wait_for(node, target, _EDGES[Why.INFERRED])

    def _follow(self, node: ApplyNode, references: Iterable[Reference]) -> None:
        is_outdated = self.workspace.outdated and node.name in self.workspace.undeclared
        for reference in () if is_outdated else references:
            if reference.via not in ("destroy-provisioner", "import") and reference.target != node.name:
                self._refer(node, reference)

    def _leads_to_a_change(self, name: str) -> bool:
        return name not in self.changes.cut and bool(self.configuration.reach(name) & self._wanted)

    def _refer(self, node: ApplyNode, reference: Reference) -> None:
        edge = Edge(Why.REFERENCE, reference)
        if reference.key is not None:
            creates = self._creates.seen_from(node, reference.target)
            if named := [other for other in creates if other.planned and reference.key in other.planned.keys]:
                node.edges.update(dict.fromkeys(named, edge))
                return
        waits_for_destroys = self.changes.destroy and self._behaviour.values_wait_for_destroys
        for target in self.configuration.targets(reference):
            if target != node.name and self._leads_to_a_change(target):
                self._wait_for(node, target, edge)
                if waits_for_destroys and not self.configuration.bit(node.name):
                    node.edges.update(dict.fromkeys(self._destroys.by_block.get(target, ()), edge))

    def _wait_for(self, node: ApplyNode, name: str, edge: Edge, with_instances: bool = True) -> None:
        if with_instances:
            for create in self._creates.seen_from(node, name):
                node.edges.setdefault(create, edge)
        node.edges.setdefault(self._node(name), edge)

    def _inferred_dependencies(self, name: str) -> Iterable[Resource]:
        workspace = self.workspace
        if name not in workspace.undeclared:
            return workspace.provider_sources.inferred.get(name, ())
        if workspace.has_configuration and not workspace.graph.configuration.complete:
            # A plan's refreshed state mixes old and new dependencies, so it cannot stand in for references.
            return ()
        block, cycles = Resource(name), workspace.stored.cycle_number
        # References cannot form a cycle, so dependencies that do are left over from another configuration.
        others = (other for other in workspace.stored.dependencies[block] if other != block)
        return [other for other in others if block not in cycles or cycles.get(other) != cycles[block]]

    def _connect_checks(self) -> None:
        """A check block's data source is read after every change.

        read(data source) ──▶ (execute checks) ──▶ create(vpc), create(subnet)
        """
        reads = [node for block in self.workspace.check_reads for node in self._creates.by_block.get(block, ())]
        if reads and not self.changes.destroy:
            start = self._configuration[_CHECKS] = ApplyNode("checks", _CHECKS)
            start.edges = {node: _EDGES[Why.CHECKS] for node in self._creates if node.planned and node.planned.managed}
            for node in reads:
                node.edges[start] = _EDGES[Why.CHECKS]


def _representatives(changes: ChangeSet, literal_keys: Mapping[str, set[Key]]) -> Iterator[Planned]:
    """One instance of each module stands for all those in which the same things happen."""
    by_module: dict[str, list[Planned]] = defaultdict(list)
    for item in changes.planned:
        by_module[item.module].extend(_split_off_named_keys(item, changes, literal_keys.get(item.block, set())))
    seen = set()
    for module, items in by_module.items():
        if has_keys(module) and not changes.targets:
            signature = frozenset(_traits(item, literal_keys) for item in items)
            if signature in seen:
                continue
            seen.add(signature)
        yield from items


def _traits(item: Planned, literal_keys: Mapping[str, set[Key]]) -> tuple[object, ...]:
    named = literal_keys.get(item.block, set()).intersection(item.keys)
    stored = (item.dependencies, item.create_before_destroy, bool(item.deposed))
    return item.block, item.provider, item.action, stored, len(item.keys) > 1, *named


def _split_off_named_keys(item: Planned, changes: ChangeSet, literal_keys: set[Key]) -> Iterator[Planned]:
    """An instance that a reference or a target names by its key has edges of its own."""
    named = literal_keys | {target.key for target in changes.targets if target.block == item.block}
    if len(item.keys) == 1 or not named:
        yield item
        return
    others = tuple(key for key in item.keys if key not in named)
    for keys in (*((key,) for key in item.keys if key in named), others):
        if keys:
            yield replace(item, keys=keys)
