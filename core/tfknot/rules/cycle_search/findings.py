"""Puts a cycle into a finding, for the `cycle` rule and for `explain`."""

import itertools
from collections.abc import Iterable
from functools import cache, partial

from tfknot.addrs import spell_key
from tfknot.fixes.apply_cycles import ApplyCycleFixes, advice_for
from tfknot.fixes.configuration_cycles import out_of_cycle, out_of_self_reference
from tfknot.fixes.verifier import Verifier
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.apply.cycles import CyclePath, configuration_reason, cycle_paths_of, engine_links
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.cycles import SelfReference
from tfknot.graph.cycle_patterns import Pattern
from tfknot.graph.edges import Edge, Why
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.walks import shortest_cycle
from tfknot.grouping import unique
from tfknot.planning.cycles import ApplyCycle
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.rule import Fixable
from tfknot.wording import listed


def in_apply_graph(cycle: ApplyCycle, before_refresh: StoredGraph) -> list[Fixable]:
    search, is_certain = cache(partial(ApplyCycleFixes, cycle=cycle)), cycle.outcome.cycle == "yes"

    def fixes(path: CyclePath, verifier: Verifier) -> list[Fix]:
        return search(verifier).for_proposed_change(path)

    def fixable(path: CyclePath) -> Fixable:
        fails, more = ("fails", "") if is_certain else ("fails on some runs", f" {patterns.ORDER_WARNING}")
        summary = f"This change {fails} with Error: Cycle, through {listed(path.blocks)}."
        cause = (path.pattern.name, *sorted(path.blocks))
        return Fixable(_finding(cause, summary, path.pattern, path.addresses, path.links, more), partial(fixes, path))

    return list(map(fixable, cycle_paths_of(cycle.graph, cycle.outcome, before_refresh)))


def in_configuration(graph: ConfigurationGraph, cycle_nodes: list[str]) -> Fixable:
    path = shortest_cycle(sorted(cycle_nodes), graph.edges.__getitem__)
    steps = list(itertools.pairwise(path))
    edges = [graph.edges[source][target] for source, target in steps]
    links: list[Link] = []
    for (source, target), edge in zip(steps, edges, strict=True):
        first, last = (graph.node(key).printed(graph.engine.behaviour, expanding=False) for key in (source, target))
        links += engine_links(graph, (first, last), target, edge, *configuration_reason(graph, source, target, edge))
    pattern = patterns.ACTION if any(edge.why is Why.ACTION_FIRST for edge in edges) else patterns.CONFIGURATION
    if any(edge.reference and graph.missing_output(edge.reference) for edge in edges):
        pattern = patterns.MISSING_OUTPUT

    def fixes(verifier: Verifier) -> list[Fix]:
        edits = [] if pattern is patterns.ACTION else out_of_cycle(verifier, graph, cycle_nodes, steps)
        return edits or [advice_for(graph, pattern, zip(path, edges, strict=False))]

    nodes = [graph.node(key) for key in path[:-1]]
    names, more = unique(node.plain_name for node in nodes), ""
    if removed := [node.address for node in nodes if node.kind == "orphan"]:
        more = f" Although no longer in the configuration, {listed(removed)} stays in the graph until it is destroyed."
    summary = f"This configuration fails with Error: Cycle, through {listed(names)}."
    addresses = unique(node.address for node in nodes)
    return Fixable(_finding(("configuration", *sorted(names)), summary, pattern, addresses, links, more), fixes)


def between_instances(graph: ConfigurationGraph, self_reference: SelfReference) -> Fixable:
    block, links = self_reference.block, []
    for one, other, reference in self_reference.steps:
        reason, origin = configuration_reason(graph, block, block, Edge(Why.REFERENCE, reference))
        reason += ", which means all its instances" if reference.key is None else spell_key(reference.key)
        links.append(Link(source=str(one), target=str(other), reason=reason, origin=origin))
    summary = f"This configuration fails with Error: Cycle, between the instances of {block}."
    finding = _finding(("self-reference", block), summary, patterns.SELF_REFERENCE, (block,), links)
    return Fixable(finding, partial(out_of_self_reference, self_reference=self_reference))


def _finding(
    cause: Iterable[str], summary: str, pattern: Pattern, addresses: Iterable[str], loop: Iterable[Link], more: str = ""
) -> Finding:
    """`more` follows the pattern's explanation."""
    return Finding(
        id=finding_id("cycle", *cause),
        rule="cycle",
        severity="critical",
        summary=summary,
        why=pattern.explanation + more,
        addresses=tuple(addresses),
        pattern=pattern.name,
        loop=tuple(loop),
    )
