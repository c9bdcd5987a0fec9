"""The nodes of a resource's `action_trigger` blocks: one for each action listed, whether or not it will run.

In the plan graph each comes after its resource. In the apply graph one with a `before_` event comes first:

    plan:    trigger ──▶ resource, action
    apply:   resource ──▶ trigger (before) ──▶ action          trigger (after) ──▶ resource, action
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tfknot.graph.configuration.nodes import ConfigurationNode, TriggerKind, close_node, expand_node
from tfknot.graph.edges import Edge, Why
from tfknot.model import ActionTrigger

if TYPE_CHECKING:
    from tfknot.graph.configuration.builder import ConfigurationGraph


def add_triggers(graph: "ConfigurationGraph", kind: TriggerKind) -> None:
    for block in graph.triggering:
        path, earlier = graph.paths[block], None
        for position, trigger in _of_kind(graph.declarations[block].action_triggers, kind):
            node = ConfigurationNode(kind, path, trigger.references[0].target, block, position)
            graph.add_node(node, path, trigger.references)
            graph.connect_references(node.key)
            edges = graph.edges[node.key]
            if earlier:
                edges[earlier] = Edge(Why.EARLIER_ACTION)
            if kind == "trigger-before":
                graph.edges[block][node.key] = Edge(Why.ACTION_FIRST)
            else:
                edges[block] = Edge(Why.RESOURCE_FIRST)
            if path:
                edges[expand_node(path)] = Edge(Why.MODULE_START)
                graph.edges[close_node(path)][node.key] = Edge(Why.MODULE_END)
            earlier = node.key


def _of_kind(triggers: tuple[ActionTrigger, ...], kind: TriggerKind) -> Iterator[tuple[int, ActionTrigger]]:
    for position, trigger in enumerate(triggers):
        if {"trigger": True, "trigger-before": trigger.before, "trigger-after": trigger.after}[kind]:
            yield position, trigger
