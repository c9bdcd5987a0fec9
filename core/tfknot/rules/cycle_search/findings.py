"""Puts a cycle into a finding, for the `cycle` rule and for `explain`."""

import itertools
from functools import cache, partial

from tfknot.addrs import spell_key
from tfknot.fixes.apply_cycles import ApplyCycleFixes, advice_for
from tfknot.fixes.configuration_cycles import out_of_cycle, out_of_self_reference
from tfknot.fixes.verifier import Verifier
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.apply.cycles import CyclePath, configuration_reason, cycle_paths_of, engine_links
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.cycles import SelfReference
from tfknot.graph.edges import Edge, Why
from tfknot.graph.paths import shortest_cycle
from tfknot.graph.state.stored import StoredGraph
from tfknot.planning.cycles import ApplyCycle
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.rule import Fixable
from tfknot.wording import listed


def in_apply_graph(cycle: ApplyCycle, before_refresh: StoredGraph) -> list[Fixable]:
    search = cache(partial(ApplyCycleFixes, cycle=cycle))

    def fixes(cycle_path: CyclePath, verifier: Verifier) -> list[Fix]:
        return search(verifier).for_proposed_change(cycle_path)

    paths = cycle_paths_of(cycle.graph, cycle.outcome, before_refresh)
    return [Fixable(_finding(path, cycle.outcome.cycle == "yes"), partial(fixes, path)) for path in paths]


def _finding(cycle_path: CyclePath, certain: bool) -> Finding:
    return Finding(
        id=finding_id("cycle", cycle_path.pattern.name, *sorted(cycle_path.blocks)),
        rule="cycle",
        severity="critical",
        summary=(
            f"This change {'fails' if certain else 'fails on some runs'} with Error: Cycle, through "
            f"{listed(cycle_path.blocks)}."
        ),
        why=cycle_path.pattern.explanation + ("" if certain else f" {patterns.ORDER_WARNING}"),
        addresses=cycle_path.addresses,
        pattern=cycle_path.pattern.name,
        loop=cycle_path.links,
    )


def in_configuration(graph: ConfigurationGraph, cycle_nodes: list[str]) -> Fixable:
    path = shortest_cycle(cycle_nodes, graph.edges.__getitem__)
    steps = list(itertools.pairwise(path))
    links = [link for source, target in steps for link in _configuration_links(graph, source, target)]
    nodes = [graph.node(key) for key in path[:-1]]
    names = list(dict.fromkeys(node.plain_name for node in nodes))
    removed = [node.address for node in nodes if node.kind == "orphan"]
    lingering = (
        f" Although no longer in the configuration, {listed(removed)} stays in the graph until it is destroyed."
        if removed
        else ""
    )
    edges = [graph.edges[source][target] for source, target in steps]
    pattern = patterns.ACTION if any(edge.why is Why.ACTION_FIRST for edge in edges) else patterns.CONFIGURATION
    if any(edge.reference and graph.missing_output(edge.reference) for edge in edges):
        pattern = patterns.MISSING_OUTPUT

    def fixes(verifier: Verifier) -> list[Fix]:
        edits = [] if pattern is patterns.ACTION else out_of_cycle(verifier, graph, cycle_nodes, steps)
        return edits or [advice_for(graph, pattern, zip(path, edges, strict=False))]

    finding = Finding(
        id=finding_id("cycle", "configuration", *sorted(names)),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, through {listed(names)}.",
        why=pattern.explanation + lingering,
        addresses=tuple(dict.fromkeys(node.address for node in nodes)),
        pattern=pattern.name,
        loop=tuple(links),
    )
    return Fixable(finding, fixes)


def _configuration_links(graph: ConfigurationGraph, source: str, target: str) -> tuple[Link, ...]:
    edge = graph.edges[source][target]
    reason, origin = configuration_reason(graph, source, target, edge)
    first, last = (graph.node(key).printed(graph.engine.behaviour, expanding=False) for key in (source, target))
    return engine_links(graph, (first, last), target, edge, reason, origin)


def between_instances(graph: ConfigurationGraph, self_reference: SelfReference) -> Fixable:
    block, links = self_reference.block, []
    for one, other, reference in self_reference.steps:
        reason, origin = configuration_reason(graph, block, block, Edge(Why.REFERENCE, reference))
        reason += ", which means all its instances" if reference.key is None else spell_key(reference.key)
        links.append(Link(source=str(one), target=str(other), reason=reason, origin=origin))
    finding = Finding(
        id=finding_id("cycle", "self-reference", block),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, between the instances of {block}.",
        why=patterns.SELF_REFERENCE.explanation,
        addresses=(block,),
        pattern=patterns.SELF_REFERENCE.name,
        loop=tuple(links),
    )
    return Fixable(finding, partial(out_of_self_reference, self_reference=self_reference))
