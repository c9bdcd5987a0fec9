"""The cycles for which the engine rejects a configuration before it has planned anything."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfknot.addrs import (
    Address,
    ModuleInstance,
    Resource,
    ResourceInstance,
    has_keys,
    kind_of,
    module_of,
    name_in_module,
    spell_key,
)
from tfknot.engine import Engine
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import ConfigurationNode, close_node
from tfknot.graph.edges import Edge, Why
from tfknot.graph.walks import cyclic_components
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Objects, Plan, Reference

_SELF_REFERRING = ("provisioner", "value", "depends_on")


class SelfReference(NamedTuple):
    """Two instances of one block that wait for each other."""

    block: Resource
    steps: list[tuple[Address, Address, Reference]]


@dataclass(frozen=True)
class ConfigurationCycles:
    """The cycles for which the engine rejects a configuration before it plans anything."""

    graph: ConfigurationGraph
    cycles: Sequence[list[str]] = ()
    self_references: Sequence[SelfReference] = ()

    def __bool__(self) -> bool:
        return bool(self.cycles or self.self_references)


def find_configuration_cycles(workspace: WorkspaceGraph, predicted: Plan | None = None) -> ConfigurationCycles:
    """A `predicted` plan says which instances each block has."""
    orphans = (workspace.stored.objects[block][0] for block in workspace.orphans)
    # With no state the first plan is sure to change something, and so to reach the apply graph.
    graph = _with_orphans(workspace.graph if workspace.state.objects else workspace.graph.applying, orphans)
    repeated = (block for block in graph.blocks if graph.declarations[block].repetition)
    planned = _planned_instances(predicted) if predicted and not predicted.errored else None
    own = (
        self_reference(graph, block, _some_instances(workspace, block) if planned is None else planned.get(block, ()))
        for block in repeated
    )
    return ConfigurationCycles(graph, cyclic_components(graph.edges, graph.edges.__getitem__), list(filter(None, own)))


def _with_orphans(configured: ConfigurationGraph, orphans: Iterable[Objects]) -> ConfigurationGraph:
    """The plan's graph, where a module that is still called also waits for the objects that left it."""
    graph = copy.copy(configured)
    graph.edges = edges = dict(configured.edges)
    graph.nodes = dict(configured.nodes)
    for item in orphans:
        end = close_node(module_of(item.block))
        if end in edges and configured.edges.get(item.provider):
            node = ConfigurationNode("orphan", item.module, name_in_module(item.block) + spell_key(item.keys[0]))
            graph.nodes[node.key] = node
            edges[node.key] = {item.provider: Edge(Why.PROVIDER)}
            edges[end] = edges[end] | {node.key: Edge(Why.MODULE_END)}
    return graph


def opentofu_only_cycles(graph: ConfigurationGraph) -> ConfigurationCycles:
    """Where nothing says which engine is used: the cycles through references that only OpenTofu counts."""
    modules = graph.configuration.modules.values()
    called = (item.target for _, own in graph.configuration.all_declarations() for item in own.references)
    has_functions = any(kind_of(target) == "provider" for target in called)
    imports_refer = any(references for module in modules for references in module.imports.values())
    if graph.engine not in (Engine(), Engine(assumed=True)) or not (has_functions or imports_refer):
        return ConfigurationCycles(graph)
    other = ConfigurationGraph(graph.configuration, Engine("opentofu"))
    return ConfigurationCycles(other, cyclic_components(other.edges, other.edges.__getitem__))


def self_reference(graph: ConfigurationGraph, block: Resource, instances: Sequence[Address]) -> SelfReference | None:
    """The cycle of a block that names itself. `instances` are known to exist, in one instance of their module."""
    own = [item for item in graph.references[block] if item.target == block and item.via in _SELF_REFERRING]
    by_key = {item.key: item for item in reversed(own)}
    if len(instances) < 2 or (None not in by_key and len(by_key) < 2):
        return None
    # Each instance waits for all that are named, so two that are named wait for each other.
    one, other = instances[:2] if None in by_key else [instances[0]._replace(key=key) for key in list(by_key)[:2]]
    ends = ((one, other), (other, one))
    return SelfReference(block, [(source, target, by_key.get(None) or by_key[target.key]) for source, target in ends])


def _planned_instances(plan: Plan) -> dict[Resource, list[Address]]:
    """For each block, two instances that share a module instance. One that is removed counts while its module stays."""
    staying = {item.module for item in plan.changes if item.action not in ("delete", "forget")}
    first: dict[tuple[Resource, str], Address] = {}
    pairs: dict[Resource, list[Address]] = {}
    for item in plan.changes:
        is_walked = item.module in staying or not has_keys(item.module) or plan.mode == "destroy"
        if is_walked and item.block not in pairs and not item.deposed:
            address = item.address
            if (other := first.setdefault((item.block, item.module), address)) != address:
                pairs[item.block] = [other, address]
    return pairs


def _some_instances(workspace: WorkspaceGraph, block: Resource) -> list[Address]:
    """What the configuration spells out or its values give, with what the state holds."""
    graph, stored = workspace.graph, workspace.stored.objects.get(block, ())
    evaluation = graph.configuration.evaluation
    if block in evaluation.switched_off and not stored:
        return []
    keys = graph.declarations[block].first_keys or evaluation.first_keys.get(block, ())
    module = stored[0].module if stored else ModuleInstance(graph.paths[block])
    if not has_keys(module):
        keys = tuple(dict.fromkeys((*keys, *(key for item in stored for key in item.keys[:2] if key is not None))))
    elif not keys and (item := next((item for item in stored if len(item.keys) > 1), None)):
        module, keys = item.module, item.keys[:2]
    return [ResourceInstance.of(block, module, key) for key in keys]
