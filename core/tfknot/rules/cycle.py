"""`cycle`: this configuration or change fails, or may fail, with `Error: Cycle`."""

import itertools
from collections.abc import Iterator
from typing import Literal

from tfknot.formats.addresses import spell_instance
from tfknot.formats.model import Block, Reference
from tfknot.graph.apply import ApplyGraph
from tfknot.graph.changes import ChangeSet
from tfknot.graph.configuration import ConfigurationGraph
from tfknot.graph.edges import Edge, Why
from tfknot.graph.stored import StoredGraph
from tfknot.graph.verdict import decide
from tfknot.graph.walks import knots, shortest_loop
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules import patterns
from tfknot.rules.fixes.untangle import Untangler
from tfknot.rules.loops import Loop, configuration_reason, loops_of, plain_name, position
from tfknot.wording import listed

ORDER_WARNING = (
    "The engine adds these edges in a random order, and plan and apply each draw again: a clean plan can still "
    "fail in apply."
)
_SELF_REFERRING = ("provisioner", "value")


def in_changes(
    workspace: Workspace, changes: ChangeSet, before_refresh: StoredGraph
) -> tuple[Literal["yes", "no", "maybe"], list[Finding]]:
    graph = ApplyGraph(workspace, changes)
    outcome = decide(graph)
    if outcome.cycle == "no":
        return "no", []
    untangler = Untangler(workspace, changes, outcome)
    findings = [
        _finding(loop, outcome.cycle == "yes", untangler.fixes(loop))
        for loop in loops_of(graph, outcome, before_refresh)
    ]
    return outcome.cycle, findings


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


def in_configuration(workspace: Workspace) -> list[Finding]:
    graph = workspace.graph
    found = [_configuration_loop(graph, sorted(knot)) for knot in knots(graph.edges, graph.edges.__getitem__)]
    return [*found, *_self_references(workspace)]


def _configuration_loop(graph: ConfigurationGraph, knot: list[str]) -> Finding:
    path = shortest_loop(knot, graph.edges.__getitem__)
    steps = list(itertools.pairwise(path))
    links = []
    for source, target in steps:
        reason, origin = configuration_reason(graph, source, target, graph.edges[source][target])
        links.append(
            Link(
                source=graph.spell(source, expanding=False),
                target=graph.spell(target, expanding=False),
                reason=reason,
                origin=origin,
            )
        )
    names = list(dict.fromkeys(map(plain_name, path)))
    return Finding(
        id=finding_id("cycle", "configuration", *sorted(names)),
        rule="cycle",
        severity="critical",
        summary=f"This configuration fails with Error: Cycle, through {listed(names)}.",
        why=patterns.CONFIGURATION.explanation,
        addresses=tuple(dict.fromkeys(node.rpartition(" (")[0] or node for node in path)),
        fixes=tuple(_cuts(graph, knot, steps)) or (Fix(kind="advice", summary=patterns.CONFIGURATION.advice),),
        pattern=patterns.CONFIGURATION.name,
        loop=tuple(links),
    )


def _cuts(graph: ConfigurationGraph, knot: list[str], steps: list[tuple[str, str]]) -> Iterator[Fix]:
    """The references whose removal alone opens every loop of the knot; those that carry no value first."""
    members = set(knot)
    references = [
        (source, reference) for source, target in steps if (reference := graph.edges[source][target].reference)
    ]
    references.sort(key=lambda item: (item[1].via in ("value", "count", "for_each"), ".local." not in f".{item[0]}"))
    offered = 0
    for source, reference in references[:20]:
        kept = {node: [target for target in graph.edges[node] if target in members] for node in knot}
        kept[source] = [target for target in kept[source] if target not in graph.targets(reference)]
        if offered < 2 and not knots(knot, kept.__getitem__):
            offered += 1
            yield Fix(
                kind="drop-reference",
                summary=_cut_advice(source, reference),
                simulated=True,
                effect="The loop is gone.",
                addresses=(plain_name(source),),
            )


def _cut_advice(source: str, reference: Reference) -> str:
    holder, at = plain_name(source), f" ({position(reference)})" if reference.file else ""
    if reference.via in ("depends_on", "replace_triggered_by"):
        return f"Take {reference.target} out of the {reference.via} of {holder}{at}."
    if reference.via in ("validation", "condition"):
        return f"Drop the {reference.via} of {holder} that refers to {reference.target}{at}."
    home = "a local of its own" if ".local." in f".{source}" else "a separate resource, such as a rule or an attachment"
    return f"Move the reference to {reference.target} out of {holder}{at}, into {home}."


def _self_references(workspace: Workspace) -> Iterator[Finding]:
    graph = workspace.graph
    for block in graph.blocks:
        for reference in graph.references[block]:
            is_own = reference.target == block and reference.key is None and reference.via in _SELF_REFERRING
            if is_own and (instances := _two_instances(workspace, block)):
                reason, origin = configuration_reason(graph, block, block, Edge(Why.REFERENCE, reference))
                yield Finding(
                    id=finding_id("cycle", "self-reference", block),
                    rule="cycle",
                    severity="critical",
                    summary=f"This configuration fails with Error: Cycle, between the instances of {block}.",
                    why=patterns.SELF_REFERENCE.explanation,
                    addresses=(block,),
                    fixes=(Fix(kind="drop-reference", summary=patterns.SELF_REFERENCE.advice, addresses=(block,)),),
                    pattern=patterns.SELF_REFERENCE.name,
                    loop=tuple(
                        Link(source=one, target=other, reason=f"{reason}, which means all its instances", origin=origin)
                        for one, other in itertools.permutations(instances)
                    ),
                )
                break


def _two_instances(workspace: Workspace, block: Block) -> list[str]:
    graph = workspace.graph
    for item in workspace.stored.objects.get(block, ()):
        if len(item.keys) > 1 and graph.declarations[block].repetition:
            return [spell_instance(block, item.module, key) for key in item.keys[:2]]

    return (
        [spell_instance(block, graph.paths[block], key) for key in (0, 1)] if graph.declarations[block].several else []
    )
