"""Finds a shortest way around each cycle of the apply graph, with a reason for each edge."""

import itertools
from dataclasses import dataclass

from tfknot.addrs import LoggedNode, Resource, module_path
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import ApplyNode
from tfknot.graph.apply.verdict import ApplyVerdict, Edges
from tfknot.graph.changes.change_set import Planned
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.edges import Edge, Why
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.walks import shortest_cycle
from tfknot.model import Reference
from tfknot.report import Link

STORED = "stored in state"
_VERBS = {
    "value": "refers to",
    "depends_on": "has depends_on for",
    "count": "takes its count from",
    "for_each": "takes its for_each from",
    "provisioner": "has a provisioner that refers to",
    "destroy-provisioner": "has a destroy-time provisioner that refers to",
    "condition": "has a condition that refers to",
    "replace_triggered_by": "has replace_triggered_by for",
    "validation": "has a validation rule that refers to",
    "import": "is imported with a value from",
    "provider_key": "picks its provider instance by",
    "action_trigger": "runs",
}


@dataclass(frozen=True)
class CyclePath:
    """A shortest way around one cycle of the apply graph, with the reason for each edge."""

    nodes: list[ApplyNode]
    cycle_nodes: list[ApplyNode]
    links: tuple[Link, ...]
    pattern: patterns.Pattern
    declared: list[str]
    """The blocks whose own node is in the cycle."""
    configured: list[tuple[str, Edge]]
    """The edges that a reference or an action's trigger draws, each with the name of the node that waits."""

    @property
    def blocks(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in self.nodes if node.planned)) or self.declared

    @property
    def addresses(self) -> tuple[str, ...]:
        """The resources of the cycle, and then the others that the engine would print with them."""
        return tuple(dict.fromkeys((*self.blocks, *sorted(node.name for node in self.cycle_nodes if node.planned))))


def cycle_paths_of(graph: ApplyGraph, outcome: ApplyVerdict, before_refresh: StoredGraph) -> list[CyclePath]:
    """One for each cycle, less those that only repeat another in a further module instance."""
    found: dict[tuple[str, ...], CyclePath] = {}
    for cycle_nodes in outcome.cycles:
        edges = _with_direct_references(cycle_nodes, outcome.edges)
        # Every cycle but one through an action passes a destroy node or the start of the checks.
        starts = sorted(
            cycle_nodes, key=lambda at: (at.kind not in ("destroy", "checks"), not at.create_before_destroy, at.name)
        )
        path = shortest_cycle(starts, edges.__getitem__)
        steps = [(source, target, edges[source][target]) for source, target in itertools.pairwise(path)]
        links: list[Link] = []
        for source, target, edge in steps:
            reason, origin = _reason(graph, before_refresh, source, target, edge)
            ends = graph.printed(source), graph.printed(target)
            links += engine_links(graph.configuration, ends, target.name, edge, reason, origin or "the planned change")
        declared = [node.name for node in path[:-1] if node.name in graph.configuration.providers]
        configured = [(node.name, edge) for node, _, edge in steps if edge.reference or edge.why is Why.ACTION_FIRST]
        cycle_path = CyclePath(path[:-1], cycle_nodes, tuple(links), _pattern(steps), declared, configured)
        found.setdefault(tuple(sorted(cycle_path.blocks)), cycle_path)
    return list(found.values())


def position(reference: Reference | None) -> str:
    return f"{reference.file}:{reference.line}" if reference and reference.file else ""


def configuration_reason(graph: ConfigurationGraph, source: str, target: str, edge: Edge) -> tuple[str, str]:
    """The reason for an edge that the configuration draws, and where it stands."""
    one, other = graph.node(source).plain_name, graph.node(target).plain_name
    if edge.reference:
        referent = edge.reference.target
        is_whole_module = other == referent and expand_node(referent) in graph.nodes
        reason = f"{one} {_verb(graph, edge.reference)} {other}"
        if missing := graph.missing_output(edge.reference):
            reason = f"{one} refers to {referent}.{missing}, which is not one of its outputs"
        return reason + (", and so waits for the whole module" if is_whole_module else ""), position(edge.reference)
    reason = {
        Why.PROVIDER: f"{one} needs {other}",
        Why.MODULE_START: f"nothing in {other} starts before its count, for_each and depends_on are resolved",
        Why.MODULE_END: f"{one} is finished only when {other} is",
        Why.VALIDATES: f"the validation of {one} needs its value",
        Why.OWN_BLOCK: f"{one} waits for everything that its configuration refers to",
        Why.ACTION_FIRST: f"{one} changes only after {graph.node(target).address}, which it triggers beforehand",
        Why.RESOURCE_FIRST: f"{graph.node(source).address} runs only after every change to {other}",
        Why.EARLIER_ACTION: f"{graph.node(source).address} runs after {graph.node(target).address}, listed earlier",
    }[edge.why]
    return reason, graph.origin(target if edge.why in (Why.MODULE_START, Why.MODULE_END) else source)


def _verb(graph: ConfigurationGraph, reference: Reference) -> str:
    if graph.node(reference.target).kind == "provider":
        return "calls a function of"
    is_enabled = reference.via == "count" and reference.into == ("enabled",)
    return "is enabled by" if is_enabled else _VERBS[reference.via]


def engine_links(
    graph: ConfigurationGraph, ends: tuple[LoggedNode, LoggedNode], target: str, edge: Edge, reason: str, origin: str
) -> tuple[Link, ...]:
    """One link, or two where OpenTofu reads a variable through a node of its own. `target` is the end's key."""
    first, last = map(str, ends)
    reading = edge.reference and graph.node(target).printed_reading(graph.engine.behaviour)
    if not reading:
        return (Link(source=first, target=last, reason=reason, origin=origin),)
    ready = f"{target} can be read only once it has its value"
    return (
        Link(source=first, target=str(reading), reason=reason, origin=origin),
        Link(source=str(reading), target=last, reason=ready, origin=graph.origin(target) or origin),
    )


def _with_direct_references(cycle_nodes: list[ApplyNode], edges: Edges) -> Edges:
    """In the engine an instance has its block's references too. The graph omits them, but they shorten cycles."""
    members = set(cycle_nodes)
    inside = {node: {target: edge for target, edge in edges[node].items() if target in members} for node in cycle_nodes}
    for node in cycle_nodes:
        for block in [target for target, edge in inside[node].items() if edge.why is Why.OWN_BLOCK]:
            for target, edge in inside[block].items():
                is_apart = target.module != node.module and module_path(target.module) == module_path(node.module)
                if not (target.planned and is_apart):
                    inside[node].setdefault(target, edge)
    return inside


def _pattern(steps: list[tuple[ApplyNode, ApplyNode, Edge]]) -> patterns.Pattern:
    reasons = {edge.why for _, _, edge in steps}
    if any(edge.reference and edge.reference.via == "destroy-provisioner" for _, _, edge in steps):
        return patterns.DESTROY_PROVISIONER
    if reasons & {Why.ACTION_FIRST, Why.RESOURCE_FIRST}:
        return patterns.ACTION
    if Why.CHECKS in reasons:
        return patterns.CHECK
    if any(source.kind == "destroy" and edge.why is Why.PROVIDER for source, _, edge in steps):
        return patterns.PROVIDER
    if Why.REVERSED in reasons:
        return patterns.CREATE_BEFORE_DESTROY
    return patterns.MUTUAL if any(source.kind == "destroy" for source, _, _ in steps) else patterns.CONFIGURATION


def _reason(
    graph: ApplyGraph, stored: StoredGraph, source: ApplyNode, target: ApplyNode, edge: Edge
) -> tuple[str, str]:
    workspace = graph.workspace
    one, other = _name(graph, source), _name(graph, target)
    later, sooner = _what_happens(source), _what_happens(target)

    def dependency_origin(dependent: ApplyNode, dependency: ApplyNode) -> str:
        is_stored = dependency.name in stored.dependencies.get(Resource(dependent.name), ())
        return STORED if is_stored else workspace.graph.origin(dependent.name) or STORED

    match edge.why:
        case Why.OWN_DESTROY:
            return f"{one} is replaced by destroying the old object first", workspace.graph.origin(source.name)
        case Why.DEPENDENCY_DESTROY:
            return f"{one} {later} only after its dependency {other} {sooner}", dependency_origin(source, target)
        case Why.DEPENDENT_DESTROY | Why.CROSS_PROVIDER_DESTROY:
            return f"{one} {later} only after {other}, which depends on it, {sooner}", dependency_origin(target, source)
        case Why.REVERSED:
            assert source.planned
            setting, origin = _setting(graph, source.planned, is_deposed=bool(source.deposed_key))
            first = "its replacement is created" if target.planned is source.planned else f"{other} {sooner}"
            return f"{setting}, so it is destroyed only after {first}", origin or STORED
        case Why.INFERRED:
            return f"{one} depends on {other}" if source.planned else f"{one} is likely configured from {other}", STORED
        case Why.CHECKS if source.planned:
            return f"{one} is in a check block, so it is read last", workspace.graph.origin(source.name)
        case Why.CHECKS:
            return f"checks start only after {other} {sooner}", ""
        case Why.PROVIDER if source.kind == "destroy":
            return f"destroying {one} needs {other}", workspace.graph.origin(source.name) or STORED
    return configuration_reason(graph.configuration, source.name, target.name, edge)


def _setting(graph: ApplyGraph, item: Planned, *, is_deposed: bool) -> tuple[str, str]:
    """Why an object has create_before_destroy, and the line that sets that."""
    if is_deposed:
        return f"a deposed object of {item.address} is always treated as having create_before_destroy", ""
    workspace, is_replaced = graph.workspace, item.action == "create-delete"
    source = workspace.create_before_destroy.source(item.block, graph.changes.cut) if is_replaced else None
    origin = workspace.graph.origin(source) if source else ""
    if source in (None, item.block):
        return f"{item.address} has create_before_destroy", origin
    return f"{item.address} inherits create_before_destroy from {source}", origin


def _name(graph: ApplyGraph, node: ApplyNode) -> str:
    return node.planned.address if node.planned else graph.configuration.node(node.name).plain_name


def _what_happens(node: ApplyNode) -> str:
    if node.kind == "destroy":
        return "is forgotten" if node.removal == "forget" else "is destroyed"
    return {"update": "is updated", "read": "is read", "no-op": "is checked"}.get(node.action or "", "is created")
