"""`cycle`: this configuration or change fails, or may fail, with `Error: Cycle`."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.formats.addresses import is_provider, short_provider, spell_key
from tfknot.formats.model import Reference
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.loops import ConfigurationLoops, SelfReference, opentofu_only_loops
from tfknot.graph.configuration.nodes import ConfigurationNode
from tfknot.graph.edges import Edge, Why
from tfknot.graph.gaps import no_such_output
from tfknot.graph.paths import shortest_loop
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.walks import knots
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.cycles.helpers import patterns
from tfknot.rules.cycles.helpers.loops import (
    Loop,
    configuration_reason,
    engine_links,
    loops_of,
    position,
)
from tfknot.rules.fixes.catch_up import catching_up
from tfknot.rules.fixes.rehearsal import UNPLANNED, Rehearsal
from tfknot.rules.fixes.untangle import Untangler
from tfknot.rules.rule import Rule, Subject
from tfknot.wording import listed

ORDER_WARNING = (
    "The engine adds these edges in a random order, and plan and apply each draw again: a clean plan can still "
    "fail in apply."
)
_OTHER_SELF_REFERENCE = "Drop the reference, or move the instances that need the others to a block of their own."


def find(subject: Subject) -> Iterator[Finding]:
    loops, proposal = subject.loops, subject.proposal
    yield from (_configuration_loop(loops.graph, sorted(knot)) for knot in loops.knots)
    yield from (between_instances(loops.graph, loop) for loop in loops.self_references)
    if not loops and not subject.workspace.state.objects and not subject.planned:
        yield from _with_opentofu(opentofu_only_loops(loops.graph))
    if proposal and (failure := proposal.failure):
        rehearsal = Rehearsal.of(subject)
        first, last = catching_up(proposal, failure, rehearsal)
        for finding in in_apply_graph(failure.graph, failure.outcome, subject.workspace.stored, rehearsal):
            finding = replace(finding, fixes=(*first, *finding.fixes, *last))
            if proposal.scenario:
                finding = replace(finding, assumes=failure.assumes, scenario=proposal.scenario)
            if failure.severity != "critical":
                summary = f"This change may fail with Error: Cycle, through {listed(finding.addresses)}."
                if failure.unless:
                    summary = f"{summary.removesuffix('.')}, unless {failure.unless}. The configuration would tell."
                finding = replace(finding, severity=failure.severity, summary=summary, assumes=failure.assumes)
            yield finding


RULE = Rule(id="cycle", title="Dependency cycle", find=find)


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
    graph: ApplyGraph, outcome: Outcome, before_refresh: StoredGraph, rehearsal: Rehearsal = UNPLANNED
) -> list[Finding]:
    if outcome.cycle == "no":
        return []
    untangler = Untangler(graph.workspace, graph.changes, outcome, rehearsal)
    loops = loops_of(graph, outcome, before_refresh)
    return [_finding(loop, outcome.cycle == "yes", untangler.fixes(loop)) for loop in loops]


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


def _configuration_loop(graph: ConfigurationGraph, knot: list[str]) -> Finding:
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
    renames = tuple(_output_names(graph, edges))
    if renames:
        pattern = patterns.MISSING_OUTPUT
    cuts = () if pattern is not patterns.CONFIGURATION else tuple(_cuts(graph, knot, steps))
    return Finding(
        id=finding_id("cycle", "configuration", *sorted(names)),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, through {listed(names)}.",
        why=pattern.explanation + lingering,
        addresses=tuple(dict.fromkeys(node.address for node in nodes)),
        fixes=renames or cuts or (Fix(kind="advice", summary=pattern.advice),),
        pattern=pattern.name,
        loop=tuple(links),
    )


def _output_names(graph: ConfigurationGraph, edges: list[Edge]) -> Iterator[Fix]:
    for reference in filter(None, (edge.reference for edge in edges)):
        if graph.missing_output(reference):
            summary = f"{no_such_output(graph, reference)} {patterns.MISSING_OUTPUT.advice}"
            yield Fix(kind="name-output", summary=summary, addresses=(reference.target,))


def _configuration_links(graph: ConfigurationGraph, source: str, target: str) -> tuple[Link, ...]:
    edge = graph.edges[source][target]
    reason, origin = configuration_reason(graph, source, target, edge)
    first, last = (graph.node(key).printed(graph.engine.behaviour, expanding=False) for key in (source, target))
    return engine_links(graph, (first, last), target, edge, reason, origin)


def _cuts(graph: ConfigurationGraph, knot: list[str], steps: list[tuple[str, str]]) -> Iterator[Fix]:
    """The references whose removal alone opens every loop of the knot; those that carry no value first."""
    members = set(knot)
    references = [
        (source, reference) for source, target in steps if (reference := graph.edges[source][target].reference)
    ]
    references.sort(
        key=lambda item: (item[1].via in ("value", "count", "for_each"), graph.node(item[0]).kind != "local")
    )
    offered = 0
    for source, reference in references[:20]:
        kept = {node: [target for target in graph.edges[node] if target in members] for node in knot}
        kept[source] = [target for target in kept[source] if target not in graph.targets(reference)]
        if offered < 2 and not knots(knot, kept.__getitem__):
            offered += 1
            yield Fix(
                kind="drop-reference",
                summary=_cut_advice(graph.node(source), reference),
                simulated=True,
                effect="The loop is gone.",
                addresses=(graph.node(source).plain_name,),
            )


def _cut_advice(source: ConfigurationNode, reference: Reference) -> str:
    holder, at = source.plain_name, f" ({position(reference)})" if reference.file else ""
    if is_provider(reference.target):
        return f"Work out the value of {holder}{at} without a function of provider {short_provider(reference.target)}."
    if reference.via in ("depends_on", "replace_triggered_by"):
        return f"Take {reference.target} out of the {reference.via} of {holder}{at}."
    if reference.via in ("validation", "condition"):
        return f"Drop the {reference.via} of {holder} that refers to {reference.target}{at}."
    home = "a local of its own" if source.kind == "local" else "a separate resource, such as a rule or an attachment"
    return f"Move the reference to {reference.target} out of {holder}{at}, into {home}."


def between_instances(graph: ConfigurationGraph, loop: SelfReference) -> Finding:
    block, links = loop.block, []
    for one, other, reference in loop.steps:
        reason, origin = configuration_reason(graph, block, block, Edge(Why.REFERENCE, reference))
        reason += ", which means all its instances" if reference.key is None else spell_key(reference.key)
        links.append(Link(source=str(one), target=str(other), reason=reason, origin=origin))
    advice = patterns.SELF_REFERENCE.advice if reference.via == "provisioner" else _OTHER_SELF_REFERENCE
    return Finding(
        id=finding_id("cycle", "self-reference", block),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, between the instances of {block}.",
        why=patterns.SELF_REFERENCE.explanation,
        addresses=(block,),
        fixes=(Fix(kind="drop-reference", summary=advice, addresses=(block,)),),
        pattern=patterns.SELF_REFERENCE.name,
        loop=tuple(links),
    )
