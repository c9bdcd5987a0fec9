"""Ways out of a cycle in a configuration."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from tfknot.fixes.reference_edits import ReferenceInCycle
from tfknot.fixes.verifier import Candidate, SuccessTest, Verifier, at, breaks_nothing
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.cycles import SelfReference
from tfknot.graph.configuration.ownership import Ownership
from tfknot.graph.walks import cyclic_components
from tfknot.grouping import grouped
from tfknot.model import Reference
from tfknot.planning.edits.edit import Edit
from tfknot.planning.edits.ordering import DropListed
from tfknot.planning.edits.references import OWN_KEY, DropReference, Respell
from tfknot.planning.planner import CannotPlanError
from tfknot.planning.result import PlanResult
from tfknot.report import Fix
from tfknot.wording import listed

_MOST_FIXES = 3
_MOST_CANDIDATES = 20
_OTHERS_REMAIN = "Other cycles then remain among these resources."
_EASIEST_FIRST = {"local": 0, "resource": 1, "variable": 2}


def out_of_cycle(
    verifier: Verifier, graph: ConfigurationGraph, cycle_nodes: Sequence[str], steps: Sequence[tuple[str, str]]
) -> list[Fix]:
    """`steps` are one cycle among the nodes of `cycle_nodes`."""
    ownership, members = Ownership(graph.configuration), set(cycle_nodes)
    test = _ends_cycle(verifier.result, members)
    fixes: list[Fix] = []
    for candidates in _candidates(graph, members, steps):
        for candidate in sorted(candidates, key=lambda candidate: not ownership.is_own(candidate.addresses[0])):
            if len(fixes) < _MOST_FIXES and (fix := verifier.verify(candidate.tested_by(test))):
                fixes.append(fix)
        if any(not fix.for_authors_of for fix in fixes):
            break
    return sorted(dict.fromkeys(fixes), key=lambda fix: not fix.simulated)


def out_of_self_reference(verifier: Verifier, self_reference: SelfReference) -> list[Fix]:
    block, reference = self_reference.block, self_reference.steps[0][2]
    holder = block + at(reference)
    edits: list[Edit] = []
    if reference.via == "provisioner":
        edits = [Respell(block, block, OWN_KEY, "self", ("provisioner", "connection"))]
        summary = f"In the provisioner or the connection of {holder}, write self instead of the resource's name."
    elif reference.via == "depends_on":
        edits = [DropListed(block, frozenset([block]))]
        summary = f"Remove {holder} from its own depends_on, which cannot order the instances of one resource."
    else:
        summary = (
            f"Instances of {holder} cannot refer to each other. Split it into several resources, such as one for "
            "parents and one for children, and add a moved block for each existing instance."
        )
    candidate = Candidate("drop-reference", summary, (block,), edits)
    tested = candidate.tested_by(_ends_cycle(verifier.result, {block}))
    return verifier.working([tested]) or verifier.working([candidate])


def _candidates(
    graph: ConfigurationGraph, cycle_nodes: set[str], steps: Sequence[tuple[str, str]]
) -> Iterator[list[Candidate]]:
    """In rounds. A later one is needed only if those before gave the team nothing to do."""
    references = [(source, found) for source, target in steps if (found := graph.edges[source][target].reference)]
    references.sort(key=lambda item: (item[1].via == "value", _EASIEST_FIRST.get(graph.node(item[0]).kind, 3)))
    opening = [item for item in references[:_MOST_CANDIDATES] if _opens(graph, cycle_nodes, [item])]
    misspelt = [item for item in references if graph.missing_output(item[1])]
    cuts = [ReferenceInCycle(graph, cycle_nodes, *item) for item in misspelt or opening]
    yield [candidate for cut in cuts for candidate in cut.by_cause()]
    if not opening:
        yield list(_every_depends_on(graph, cycle_nodes))
    yield [cut.by_place() for cut in cuts]
    # No one edit breaks every cycle among these nodes, so this cycle goes first.
    cuts = [] if opening else [ReferenceInCycle(graph, cycle_nodes, *item) for item in references]
    partial = (next(cut.by_cause(), None) or cut.by_place() for cut in cuts)
    yield [dataclasses.replace(item, summary=f"{item.summary} {_OTHERS_REMAIN}", edits=[]) for item in partial]


def _opens(graph: ConfigurationGraph, cycle_nodes: set[str], cuts: Sequence[tuple[str, Reference]]) -> bool:
    """Whether no cycle is left without these references. It spares a trial of each."""
    gone = {(source, target) for source, reference in cuts for target in graph.targets(reference)}
    kept = {
        node: [to for to in graph.edges[node] if to in cycle_nodes and (node, to) not in gone] for node in cycle_nodes
    }
    return not cyclic_components(kept, kept.__getitem__)


def _every_depends_on(graph: ConfigurationGraph, cycle_nodes: set[str]) -> Iterator[Candidate]:
    entries = [
        (node, reference)
        for node in sorted(cycle_nodes)
        for reference in graph.references.get(node, ())
        if reference.via == "depends_on" and not cycle_nodes.isdisjoint(graph.targets(reference))
    ]
    if len(entries) > _MOST_CANDIDATES or not _opens(graph, cycle_nodes, entries):
        return
    for entry in list(entries):
        if _opens(graph, cycle_nodes, rest := [other for other in entries if other is not entry]):
            entries = rest
    targets = grouped((node, reference.target) for node, reference in entries)
    places = [f"{reference.target} from {graph.node(node).plain_name}{at(reference)}" for node, reference in entries]
    yield Candidate(
        "drop-reference",
        f"Remove these depends_on entries: {listed(places, _MOST_CANDIDATES)}.",
        tuple(graph.node(node).address for node in targets),
        [DropListed(node, frozenset(found)) for node, found in targets.items()],
    )


def _ends_cycle(before: PlanResult, cycle_nodes: Collection[str]) -> SuccessTest:
    def test(after: PlanResult) -> str | None:
        if not breaks_nothing(before, after):
            # Dropping a reference can break the expression around it, which a person would rewrite.
            raise CannotPlanError
        left = after.configuration_cycles
        # A cycle with one resource runs among its own instances.
        if len(cycle_nodes) > 1:
            in_cycles = [node for found in left.cycles for node in found]
        else:
            in_cycles = [item.block for item in left.self_references]
        if any(node in cycle_nodes for node in in_cycles):
            return None
        is_sketch = any(isinstance(edit, DropReference) for edit in after.scenario.edits)
        gone = "Without that reference the cycle is gone" if is_sketch else "The cycle is gone"
        if left:
            return f"{gone}; others remain."
        return f"{gone}, but the change then has a cycle of another kind." if after.has_cycle else f"{gone}."

    return test
