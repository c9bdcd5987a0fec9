"""`cycle`: this configuration or change fails, or may fail, with `Error: Cycle`."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.formats.addresses import spell_key
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.loops import ConfigurationLoops, SelfReference, opentofu_only_loops
from tfknot.graph.edges import Edge, Why
from tfknot.graph.paths import shortest_loop
from tfknot.graph.state.stored import StoredGraph
from tfknot.patching.editor import Editor
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.cycles.helpers import patterns
from tfknot.rules.cycles.helpers.loops import (
    Loop,
    configuration_reason,
    engine_links,
    loops_of,
)
from tfknot.rules.cycles.helpers.stale import with_stale_cause
from tfknot.rules.fixes.catch_up import catching_up
from tfknot.rules.fixes.rehearsal import UNPLANNED, Rehearsal
from tfknot.rules.fixes.rewire import placed_advice, with_edits
from tfknot.rules.fixes.unloop import out_of_loop, out_of_own_loop
from tfknot.rules.fixes.untangle import Untangler
from tfknot.rules.rule import Rule, Subject
from tfknot.wording import listed

ORDER_WARNING = (
    "The engine adds these edges in a random order, and plan and apply each draw again: a clean plan can still "
    "fail in apply."
)


def find(subject: Subject) -> Iterator[Finding]:
    loops, proposal = subject.loops, subject.proposal
    yield from (_configuration_loop(loops.graph, sorted(knot), subject.editor) for knot in loops.knots)
    yield from (between_instances(loops.graph, loop, subject.editor) for loop in loops.self_references)
    if not loops and not subject.workspace.state.objects and not subject.planned:
        yield from _with_opentofu(opentofu_only_loops(loops.graph))
    if proposal and (failure := proposal.failure):
        rehearsal = Rehearsal.of(subject)
        first, last = catching_up(proposal, failure, rehearsal)
        for finding in in_apply_graph(failure.graph, failure.outcome, subject.workspace.stored, rehearsal, subject):
            finding = replace(finding, fixes=(*first, *finding.fixes, *last))
            finding = with_stale_cause(subject, finding)
            if proposal.scenario:
                finding = replace(finding, assumes=failure.assumes, scenario=proposal.scenario)
            if failure.severity != "critical":
                summary = f"This change may fail with Error: Cycle, through {listed(finding.addresses)}."
                if failure.unless:
                    summary = f"{summary.removesuffix('.')}, unless {failure.unless}. The configuration would tell."
                finding = replace(finding, severity=failure.severity, summary=summary, assumes=failure.assumes)
            yield finding


RULE = Rule(id="cycle", title="Dependency cycle", find=find, succeeds_itself=True)


def _with_opentofu(loops: ConfigurationLoops) -> Iterator[Finding]:
    for knot in loops.knots:
        finding = _configuration_loop(loops.graph, sorted(knot))
        yield replace(
            finding,
            severity="warning",
            summary=f"With OpenTofu, {finding.summary[0].lower()}{finding.summary[1:]}",
            assumes="The engine is OpenTofu; Terraform accepts this. Name yours, with its version, in --engine.",
        )


def in_apply_graph(
    graph: ApplyGraph,
    outcome: Outcome,
    before_refresh: StoredGraph,
    rehearsal: Rehearsal = UNPLANNED,
    subject: Subject | None = None,
) -> list[Finding]:
    """Given the `subject` whose change this is, edits of its configuration are tried too."""
    if outcome.cycle == "no":
        return []
    untangler = Untangler(graph.workspace, graph.changes, outcome, rehearsal)
    loops = loops_of(graph, outcome, before_refresh)

    def fixes(loop: Loop) -> tuple[Fix, ...]:
        found = [
            placed_advice(graph.configuration, loop.pattern, loop.configured, fix) for fix in untangler.fixes(loop)
        ]
        return with_edits(subject, loop, found) if subject else tuple(found)

    return [_finding(loop, outcome.cycle == "yes", fixes(loop)) for loop in loops]


def addresses_of(loop: Loop) -> tuple[str, ...]:
    """The blocks of the loop, and then those of the rest of its knot."""
    return tuple(dict.fromkeys((*loop.blocks, *sorted(node.name for node in loop.knot if node.planned))))


def _finding(loop: Loop, certain: bool, fixes: tuple[Fix, ...]) -> Finding:
    return Finding(
        id=finding_id("cycle", loop.pattern.name, *sorted(loop.blocks)),
        rule="cycle",
        severity="critical",
        summary=(
            f"This change {'fails' if certain else 'fails on some runs'} with Error: Cycle, through "
            f"{listed(loop.blocks)}."
        ),
        why=loop.pattern.explanation + ("" if certain else f" {ORDER_WARNING}"),
        addresses=addresses_of(loop),
        fixes=fixes,
        pattern=loop.pattern.name,
        loop=loop.links,
    )


def _configuration_loop(graph: ConfigurationGraph, knot: list[str], editor: Editor | None = None) -> Finding:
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
    fixes = () if pattern is patterns.ACTION else out_of_loop(editor, graph, knot, steps)
    advice = placed_advice(graph, pattern, zip(path, edges, strict=False), Fix(kind="advice", summary=pattern.advice))
    return Finding(
        id=finding_id("cycle", "configuration", *sorted(names)),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, through {listed(names)}.",
        why=pattern.explanation + lingering,
        addresses=tuple(dict.fromkeys(node.address for node in nodes)),
        fixes=fixes or (advice,),
        pattern=pattern.name,
        loop=tuple(links),
    )


def _configuration_links(graph: ConfigurationGraph, source: str, target: str) -> tuple[Link, ...]:
    edge = graph.edges[source][target]
    reason, origin = configuration_reason(graph, source, target, edge)
    first, last = (graph.node(key).printed(graph.engine.behaviour, expanding=False) for key in (source, target))
    return engine_links(graph, (first, last), target, edge, reason, origin)


def between_instances(graph: ConfigurationGraph, loop: SelfReference, editor: Editor | None = None) -> Finding:
    block, links = loop.block, []
    for one, other, reference in loop.steps:
        reason, origin = configuration_reason(graph, block, block, Edge(Why.REFERENCE, reference))
        reason += ", which means all its instances" if reference.key is None else spell_key(reference.key)
        links.append(Link(source=str(one), target=str(other), reason=reason, origin=origin))
    return Finding(
        id=finding_id("cycle", "self-reference", block),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, between the instances of {block}.",
        why=patterns.SELF_REFERENCE.explanation,
        addresses=(block,),
        fixes=(out_of_own_loop(editor, graph, loop),),
        pattern=patterns.SELF_REFERENCE.name,
        loop=tuple(links),
    )
