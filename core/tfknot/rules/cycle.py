"""`cycle`: this configuration or change fails, or may fail, with `Error: Cycle`."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from tfknot.addrs import spell_key
from tfknot.fixes.apply_cycles import ApplyCycleFixes, advice_for
from tfknot.fixes.base_first import catching_up
from tfknot.fixes.configuration_cycles import out_of_cycle, out_of_self_reference
from tfknot.fixes.cycle_edits import with_edits
from tfknot.fixes.verifier import Verifier
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.apply.cycles import Loop, configuration_reason, engine_links, loops_of
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.loops import ConfigurationLoops, SelfReference, opentofu_only_loops
from tfknot.graph.edges import Edge, Why
from tfknot.graph.paths import shortest_loop
from tfknot.graph.state.stored import StoredGraph
from tfknot.planning.cycles import ApplyCycle
from tfknot.planning.result import PlanResult
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.cycle_search.stale import with_stale_cause
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import listed


def find(subject: Subject) -> Iterator[Fixable]:
    result, in_configuration = subject.result, subject.result.configuration_cycles
    yield from (_in_configuration(in_configuration.graph, sorted(knot)) for knot in in_configuration.knots)
    yield from (between_instances(in_configuration.graph, loop) for loop in in_configuration.self_references)
    if not in_configuration and not subject.workspace.state.objects:
        yield from _with_opentofu(opentofu_only_loops(in_configuration.graph))
    if cycle := result.apply_cycle:
        for finding, find_fixes in in_apply_graph(cycle, subject.workspace.stored):
            yield Fixable(_with_doubts(with_stale_cause(subject, finding), result, cycle), find_fixes)


RULE = Rule(id="cycle", title="Dependency cycle", scope="change", find=find, succeeds_itself=True)


def _with_doubts(finding: Finding, result: PlanResult, cycle: ApplyCycle) -> Finding:
    if result.scenario.is_what_if:
        finding = replace(finding, assumes=cycle.assumes, scenario=result.scenario.steps)
    if cycle.severity == "critical":
        return finding
    unless = f", unless {cycle.unless}. The configuration would tell" if cycle.unless else ""
    summary = f"This change may fail with Error: Cycle, through {listed(finding.addresses)}{unless}."
    return replace(finding, severity=cycle.severity, summary=summary, assumes=cycle.assumes)


def _with_opentofu(loops: ConfigurationLoops) -> Iterator[Fixable]:
    for knot in loops.knots:
        finding, find_fixes = _in_configuration(loops.graph, sorted(knot))
        finding = replace(
            finding,
            severity="warning",
            summary=f"With OpenTofu, {finding.summary[0].lower()}{finding.summary[1:]}",
            assumes="The engine is OpenTofu; Terraform accepts this. Name yours, with its version, in --engine.",
        )
        yield Fixable(finding, partial(_untried, find_fixes))


def _untried(find_fixes: Callable[[Verifier], Iterable[Fix]], verifier: Verifier) -> Iterable[Fix]:
    """The planner models Terraform, in which every edit would seem to work. So none is tried."""
    return find_fixes(verifier.about_changes(verifier.result.changes, verifier.result.workspace))


def in_apply_graph(cycle: ApplyCycle, before_refresh: StoredGraph) -> list[Fixable]:
    @cache
    def search(verifier: Verifier) -> tuple[ApplyCycleFixes, list[Fix], list[Fix]]:
        return ApplyCycleFixes(verifier, cycle), *catching_up(verifier, cycle)

    def fixes(loop: Loop, verifier: Verifier) -> list[Fix]:
        for_loop, first, last = search(verifier)
        return [*first, *with_edits(verifier, loop, for_loop.fixes(loop)), *last]

    loops = loops_of(cycle.graph, cycle.outcome, before_refresh)
    return [Fixable(_finding(loop, cycle.outcome.cycle == "yes"), partial(fixes, loop)) for loop in loops]


def _finding(loop: Loop, certain: bool) -> Finding:
    return Finding(
        id=finding_id("cycle", loop.pattern.name, *sorted(loop.blocks)),
        rule="cycle",
        severity="critical",
        summary=(
            f"This change {'fails' if certain else 'fails on some runs'} with Error: Cycle, through "
            f"{listed(loop.blocks)}."
        ),
        why=loop.pattern.explanation + ("" if certain else f" {patterns.ORDER_WARNING}"),
        addresses=loop.addresses,
        pattern=loop.pattern.name,
        loop=loop.links,
    )


def _in_configuration(graph: ConfigurationGraph, knot: list[str]) -> Fixable:
    path = shortest_loop(knot, graph.edges.__getitem__)
    steps = list(itertools.pairwise(path))
    links = [link for source, target in steps for link in _configuration_links(graph, source, target)]
    nodes = [graph.node(key) for key in path[:-1]]
    names = list(dict.fromkeys(node.plain_name for node in nodes))
    removed = [node.address for node in nodes if node.kind == "orphan"]
    lingering = (
        f" Although it left the configuration, {listed(removed)} counts until it is destroyed." if removed else ""
    )
    edges = [graph.edges[source][target] for source, target in steps]
    pattern = patterns.ACTION if any(edge.why is Why.ACTION_FIRST for edge in edges) else patterns.CONFIGURATION
    if any(edge.reference and graph.missing_output(edge.reference) for edge in edges):
        pattern = patterns.MISSING_OUTPUT

    def fixes(verifier: Verifier) -> list[Fix]:
        edits = [] if pattern is patterns.ACTION else out_of_cycle(verifier, graph, knot, steps)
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


def between_instances(graph: ConfigurationGraph, loop: SelfReference) -> Fixable:
    block, links = loop.block, []
    for one, other, reference in loop.steps:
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
    return Fixable(finding, partial(out_of_self_reference, loop=loop))
