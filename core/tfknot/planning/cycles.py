"""Decides whether the apply of a set of changes has a cycle, and how sure that is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfknot.addrs import short_provider
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import ApplyVerdict, decide
from tfknot.graph.changes.alternatives import Alternative, as_if_declared, other_readings
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.whatif import Dependents
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Diagnostic, Plan
from tfknot.planning.assumptions import Assumption
from tfknot.report import Severity, Verdict
from tfknot.wording import listed, verb


class ApplyCycle(NamedTuple):
    """An apply graph that has a cycle, and what its changes take for granted."""

    graph: ApplyGraph
    outcome: ApplyVerdict
    assumes: tuple[Diagnostic, ...] = ()
    severity: Severity = "critical"
    """Lower where the cycle rests on an action that is in doubt, or on `unless`."""
    unless: str | None = None
    """Something that the input cannot show, and that would mean that there is no cycle."""
    dependents: Dependents | None = None
    """The assumption under which a what-if without values has this cycle."""


class CycleCheck(NamedTuple):
    """What the search for a cycle found. `no` says that none was found, which weak evidence does not make a proof."""

    verdict: Verdict
    cycle: ApplyCycle | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


def find_cycle(workspace: WorkspaceGraph, changes: ChangeSet) -> ApplyCycle | None:
    """Builds the apply graph of exactly these changes."""
    if changes in workspace.free_of_cycles:
        return None
    graph = ApplyGraph(workspace, changes)
    outcome = decide(graph)
    if outcome.cycle != "no":
        return ApplyCycle(graph, outcome)
    workspace.free_of_cycles.add(changes)
    return None


def find_possible_cycle(workspace: WorkspaceGraph, changes: ChangeSet) -> ApplyCycle | None:
    """Also tries what else the changes could be, where plan JSON leaves that open."""
    readings = (changes, *other_readings(workspace, changes))
    return next(filter(None, (find_cycle(workspace, reading) for reading in readings)), None)


def check_changes(workspace: WorkspaceGraph, changes: ChangeSet, *, is_saved: bool = False) -> CycleCheck:
    """A cycle is certain only if nothing that the input leaves out could prevent it."""
    cycle = find_cycle(workspace, changes)
    if cycle is None:
        return CycleCheck("no")
    if not all(find_cycle(workspace, other) for other in other_readings(workspace, changes)):
        blocks = sorted({node.planned.block for node in cycle.outcome.cycles[0] if node.planned})
        return CycleCheck("unknown", diagnostics=(Diagnostic.of("cycle-unconfirmed", addresses=listed(blocks)),))
    if unless := next(_ways_out(workspace, changes, is_saved), None):
        return CycleCheck("unknown", cycle._replace(severity="warning", unless=unless))
    return CycleCheck(cycle.outcome.cycle, cycle)


def _ways_out(workspace: WorkspaceGraph, changes: ChangeSet, is_saved: bool) -> Iterator[str]:
    """What a state alone cannot show, and would mean that there is no cycle."""
    # The order of a saved plan's replacements is no guess.
    blocks, declared = ([], changes) if is_saved else as_if_declared(workspace, changes)
    if blocks and not find_cycle(workspace, declared):
        yield listed(blocks) + verb(blocks, " sets create_before_destroy itself", " each set create_before_destroy")
    inferred = workspace.provider_sources.inferred
    if inferred and not find_cycle(workspace.without_inferred_providers(), declared):
        provider, sources = next(iter(inferred.items()))
        yield f"provider {short_provider(provider)} is not configured from {listed(sources)}"


def adds_no_edge(workspace: WorkspaceGraph, plan: Plan, changes: ChangeSet) -> bool:
    """Whether the apply graph has only edges that the engine already walked while it planned."""
    if workspace.graph.triggering or workspace.unmodelled or not workspace.has_configuration:
        return not changes.planned and not workspace.unmodelled
    in_checks = set(workspace.check_reads)
    reads_check = any(item.block in in_checks or item.reason == "read_because_check_nested" for item in plan.changes)
    return not reads_check and not any(item.destroy_nodes(True) for item in changes.planned)


def check_predicted(
    workspace: WorkspaceGraph, plan: Plan, changes: ChangeSet, alternatives: Sequence[Alternative]
) -> CycleCheck:
    """The verdict is `yes` or `no` only if no action that is in doubt can change it."""
    likeliest = check_changes(workspace, changes)
    for other in alternatives:
        check = check_changes(workspace, other.changes)
        if (check.verdict == "no") == (likeliest.verdict == "no"):
            likeliest = check if check.verdict == "maybe" else likeliest
        elif cycle := likeliest.cycle or check.cycle:
            return _in_doubt(cycle, plan, other, is_likely=likeliest.cycle is not None)
    return likeliest


def _in_doubt(cycle: ApplyCycle, plan: Plan, other: Alternative, *, is_likely: bool) -> CycleCheck:
    """The plan has a cycle with one choice of actions, and none with the other."""
    in_cycle = {node.planned.block for cycle_nodes in cycle.outcome.cycles for node in cycle_nodes if node.planned}
    differences = [item for item in other.differences if item.block in in_cycle] or list(other.differences)
    blocks = list(dict.fromkeys(item.block for item in differences))
    failing = (
        next(item for item in plan.changes if item.block == blocks[0] and item.alternatives)
        if is_likely
        else differences[0]
    )
    reason = differences[0].doubt
    action = "not change" if failing.action == "no-op" else failing.action.replace("-", " and then ")
    assumed = Diagnostic.of("action-assumed", blocks[0], action=action, addresses=listed(blocks))
    doubt = Diagnostic.of("cycle-in-doubt", blocks[0], addresses=listed(blocks), reason=reason)
    severity: Severity = "warning" if is_likely or other.is_plausible else "info"
    return CycleCheck("unknown", cycle._replace(assumes=(assumed.in_doubt(reason),), severity=severity), (doubt,))


def check_assumptions(workspace: WorkspaceGraph, assumptions: Iterable[Assumption]) -> CycleCheck:
    """A cycle under any of the assumptions counts."""
    tried = []
    for assumption in () if workspace.is_acyclic else assumptions:
        if assumption.changes in tried:
            continue
        tried.append(assumption.changes)
        check = check_changes(workspace, assumption.changes)
        if check.cycle:
            return check._replace(
                cycle=check.cycle._replace(assumes=assumption.diagnostics, dependents=assumption.dependents)
            )
        if check.verdict != "no":
            return check
    return CycleCheck("no")
