"""Works out the proposed change, from a plan or a what-if, and whether the engine can apply it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tfknot.cost.change import Load, load_of
from tfknot.formats.addresses import short_provider, spell_instance
from tfknot.formats.model import Gap, Plan
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome, decide
from tfknot.graph.changes.alternatives import Alternative, alternatives
from tfknot.graph.changes.assumptions import assumption
from tfknot.graph.changes.change_set import ChangeSet, address_of, deferred_reads, from_plan
from tfknot.graph.changes.doubts import as_if_declared, other_readings
from tfknot.graph.changes.targets import moves_left_out
from tfknot.graph.changes.whatif import ASSUMPTIONS, Edit, check_edits, destroy_all, simulate
from tfknot.graph.gaps import missing_outputs
from tfknot.graph.workspace import Workspace
from tfknot.report import Severity, Step, Verdict
from tfknot.wording import listed, verb

_PENDING_REVERSAL = "The blocks whose dependencies were edited have a change of their own pending."


class Failure(NamedTuple):
    """An apply graph that has a cycle, and what its changes take for granted."""

    graph: ApplyGraph
    outcome: Outcome
    assumes: str | None = None
    severity: Severity = "critical"
    """Less where it rests on an action that a prediction left in doubt, or on an `unless`."""
    unless: str | None = None
    """What the evidence cannot show, and would mean that there is no cycle."""


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A change, and the verdict on it."""

    workspace: Workspace
    """The one that the changes start from."""
    changes: ChangeSet
    verdict: Verdict
    failure: Failure | None = None
    """None also where the configuration fails before there is an apply graph."""
    plan: Plan | None = None
    scenario: tuple[Step, ...] = ()
    """The what-if that was asked."""
    deferred_reads: tuple[str, ...] = ()
    assumes: str | None = None
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    """What else a predicted plan could be."""

    @cached_property
    def has_moves(self) -> bool:
        return self.plan is not None and any(change.moved_from for change in self.plan.changes)

    @cached_property
    def only_clears_deposed(self) -> bool:
        """A predicted plan that changes nothing else. Nobody is about to apply it, so the state's risks stand."""
        if not (self.plan and self.plan.prediction) or self.verdict != "no":
            return False
        return not self.has_moves and all(item.action == "no-op" for item in self.changes.planned if item.managed)

    @cached_property
    def load(self) -> Load:
        return load_of(self.changes, self.workspace)


class _Judgement(NamedTuple):
    verdict: Verdict
    failure: Failure | None = None
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()


def of_plan(workspace: Workspace, plan: Plan, *, configuration_fails: bool) -> Proposal:
    """`workspace` holds the plan's refreshed state."""
    changes = from_plan(plan, workspace.state, workspace.graph)
    harmless = _adds_no_edge(workspace, plan, changes)
    if configuration_fails:
        judgement = _Judgement("yes")
    elif harmless and not plan.errored:
        judgement = _Judgement("no")
    else:
        judgement = _judge(workspace, changes, is_saved=True)
    is_unproven = plan.errored or plan.gaps or not (workspace.rules_out_cycles or harmless)
    return Proposal(
        workspace=workspace,
        changes=changes,
        verdict="unknown" if judgement.verdict == "no" and is_unproven else judgement.verdict,
        failure=judgement.failure,
        plan=plan,
        deferred_reads=tuple(sorted(map(address_of, deferred_reads(plan, workspace.check_reads)))),
        notes=judgement.notes,
    )


def _adds_no_edge(workspace: Workspace, plan: Plan, changes: ChangeSet) -> bool:
    """Whether the apply graph has only edges that the engine already walked while it planned."""
    if workspace.graph.triggering or workspace.unmodelled or not workspace.has_configuration:
        return not changes.planned and not workspace.unmodelled
    in_checks = set(workspace.check_reads)
    reads_check = any(item.block in in_checks or item.reason == "read_because_check_nested" for item in plan.changes)
    return not reads_check and not any(item.destroy_nodes(True) for item in changes.planned)


def of_prediction(workspace: Workspace, plan: Plan, edits: Sequence[Edit], *, configuration_fails: bool) -> Proposal:
    """As `of_plan`, but the verdict is `yes` or `no` only if no action that is in doubt can change it."""
    check_edits(workspace, edits)
    changes = from_plan(plan, workspace.state, workspace.graph)
    others = tuple(alternatives(workspace, plan))
    judgement = _Judgement("yes") if configuration_fails else _judge_with_doubts(workspace, plan, changes, others)
    # Instances that are only guessed can come and go in any mixture, which the extremes do not cover.
    is_guessed = any(
        {"create", "delete"} & {item.action, *item.alternatives} for item in plan.changes if item.alternatives
    )
    refusals = tuple(_refused_targets(workspace, plan))
    is_rejected = plan.errored or refusals or missing_outputs(workspace.graph)
    is_unproven = is_rejected or is_guessed or not workspace.rules_out_cycles
    removed = [str(edit.address) for edit in edits if edit.effect == "remove"]
    assumes = f"Whatever uses {listed(removed)} is given another value." if removed else None
    return Proposal(
        workspace=workspace,
        changes=changes,
        verdict="unknown" if judgement.verdict == "no" and is_unproven else judgement.verdict,
        failure=judgement.failure,
        plan=plan,
        scenario=_steps(edits, plan.mode == "destroy"),
        deferred_reads=tuple(sorted(map(address_of, deferred_reads(plan, workspace.check_reads)))),
        assumes=assumes,
        notes=judgement.notes,
        gaps=(*refusals, *judgement.gaps),
        alternatives=others,
    )


def _refused_targets(workspace: Workspace, plan: Plan) -> Iterator[Gap]:
    if moved := moves_left_out(workspace, plan):
        message = f"The engine refuses targets that leave out anything that has moved. Add {listed(moved)}."
        yield Gap("target", moved[0], message)


def _judge_with_doubts(
    workspace: Workspace, plan: Plan, changes: ChangeSet, others: Sequence[Alternative]
) -> _Judgement:
    likeliest = _judge(workspace, changes)
    for other in others:
        judgement = _judge(workspace, other.changes)
        if (judgement.verdict == "no") == (likeliest.verdict == "no"):
            likeliest = judgement if judgement.verdict == "maybe" else likeliest
        elif failure := likeliest.failure or judgement.failure:
            return _in_doubt(failure, plan, other, is_likely=likeliest.failure is not None)
    return likeliest


def _in_doubt(failure: Failure, plan: Plan, other: Alternative, *, is_likely: bool) -> _Judgement:
    """The plan has a cycle on one reading and none on the other."""
    in_loop = {node.planned.block for knot in failure.outcome.knots for node in knot if node.planned}
    differences = [item for item in other.differences if item.block in in_loop] or list(other.differences)
    blocks = list(dict.fromkeys(item.block for item in differences))
    failing = (
        next(item for item in plan.changes if item.block == blocks[0] and item.alternatives)
        if is_likely
        else differences[0]
    )
    reason = differences[0].doubt
    assumes = f"The engine plans {failing.action} for {listed(blocks)}. That is in doubt, since {reason}."
    gap = Gap("doubt", blocks[0], f"Whether there is a cycle turns on what happens to {listed(blocks)}: {reason}.")
    severity: Severity = "warning" if is_likely or other.is_plausible else "info"
    return _Judgement("unknown", failure._replace(assumes=assumes, severity=severity), gaps=(gap,))


def _steps(edits: Sequence[Edit], destroy: bool) -> tuple[Step, ...]:
    return (Step("destroy", ""),) if destroy else tuple(Step(edit.effect, str(edit.address)) for edit in edits)


def of_what_if(workspace: Workspace, edits: Sequence[Edit], *, destroy: bool, configuration_fails: bool) -> Proposal:
    """With no edits, the change is only what the next plan does unasked, such as removing orphans."""
    check_edits(workspace, edits)
    variants = _variants(workspace, edits, destroy)
    changes, assumes = next(variants)
    if configuration_fails:
        judgement = _Judgement("yes")
    elif workspace.is_loop_free:
        judgement = _Judgement("no")
    else:
        judgement = _judge(workspace, changes, assumes)
        if judgement.verdict == "no" and (other := _first_that_fails(workspace, variants, changes)):
            judgement, other_assumes = other
            assumes = f"Counts: {assumes or 'no other change.'} Cycle: {other_assumes}"
    if not edits and not destroy:
        assumes = assumes or "Blocks that stay in the configuration do not change."
    return Proposal(
        workspace=workspace,
        changes=changes,
        verdict="unknown" if judgement.verdict == "no" and not workspace.rules_out_cycles else judgement.verdict,
        failure=judgement.failure,
        scenario=_steps(edits, destroy),
        deferred_reads=tuple(sorted(_reads(workspace, changes))),
        assumes=assumes,
        notes=judgement.notes,
    )


def _variants(workspace: Workspace, edits: Sequence[Edit], destroy: bool) -> Iterator[tuple[ChangeSet, str | None]]:
    """What the plan would hold under each assumption, the costliest first."""
    if destroy:
        yield destroy_all(workspace, pending_changes=False), None
        yield destroy_all(workspace, pending_changes=True), _PENDING_REVERSAL
        return
    for dependents in ASSUMPTIONS:
        changes = simulate(workspace, edits, dependents)
        yield changes, assumption(workspace, changes, edits, dependents) if edits else None


def _first_that_fails(
    workspace: Workspace, variants: Iterator[tuple[ChangeSet, str | None]], passed: ChangeSet
) -> tuple[_Judgement, str | None] | None:
    tried = [passed]
    for changes, assumes in variants:
        if changes not in tried and (judgement := _judge(workspace, changes, assumes)).verdict != "no":
            return judgement, assumes
        tried.append(changes)
    return None


def _judge(
    workspace: Workspace, changes: ChangeSet, assumes: str | None = None, *, is_saved: bool = False
) -> _Judgement:
    graph = ApplyGraph(workspace, changes)
    outcome = decide(graph)
    if outcome.cycle == "no":
        return _Judgement("no")
    if any(decide(ApplyGraph(workspace, other)).cycle == "no" for other in other_readings(workspace, changes)):
        blocks = sorted({node.planned.block for node in outcome.knots[0] if node.planned})
        note = (
            f"There may be a cycle through {listed(blocks)}. "
            "That turns on flags and aliases which only the binary plan or the state file shows."
        )
        return _Judgement("unknown", notes=(note,))
    if unless := next(_ways_out(workspace, changes, is_saved), None):
        return _Judgement("unknown", Failure(graph, outcome, assumes, "warning", unless))
    return _Judgement(outcome.cycle, Failure(graph, outcome, assumes))


def _ways_out(workspace: Workspace, changes: ChangeSet, is_saved: bool) -> Iterator[str]:
    """What a state alone cannot show, and would mean that there is no cycle."""
    # The order of a saved plan's replacements is no guess.
    blocks, declared = ([], changes) if is_saved else as_if_declared(workspace, changes)
    if blocks and decide(ApplyGraph(workspace, declared)).cycle == "no":
        yield listed(blocks) + verb(blocks, " sets create_before_destroy itself", " each set create_before_destroy")
    inferred = workspace.provider_sources.inferred
    if inferred and decide(ApplyGraph(workspace.without_inferred_providers(), declared)).cycle == "no":
        provider, sources = next(iter(inferred.items()))
        yield f"provider {short_provider(provider)} is not configured from {listed(sources)}"


def _reads(workspace: Workspace, changes: ChangeSet) -> Iterator[str]:
    for item in changes.planned:
        if item.action == "read" and item.block not in workspace.check_reads:
            yield from (spell_instance(item.block, item.module, key) for key in item.keys)
