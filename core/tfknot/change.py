"""Works out the proposed change, from a plan or a what-if, and whether the engine can apply it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tfknot.formats.addresses import spell_instance
from tfknot.formats.model import Plan
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome, decide
from tfknot.graph.changes.assumptions import assumption
from tfknot.graph.changes.change_set import ChangeSet, address_of, deferred_reads, from_plan
from tfknot.graph.changes.doubts import other_readings
from tfknot.graph.changes.whatif import ASSUMPTIONS, Edit, check_edits, destroy_all, simulate
from tfknot.graph.size.cost import Load
from tfknot.graph.size.counting import load_of
from tfknot.graph.workspace import Workspace
from tfknot.report import Step, Verdict
from tfknot.wording import listed

_PENDING_REVERSAL = "The blocks whose dependencies were edited have a change of their own pending."


class Failure(NamedTuple):
    """An apply graph that has a cycle, and what its changes take for granted."""

    graph: ApplyGraph
    outcome: Outcome
    assumes: str | None = None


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

    @cached_property
    def load(self) -> Load:
        return load_of(self.changes, self.workspace.engine, self.workspace.block_count)


class _Judgement(NamedTuple):
    verdict: Verdict
    failure: Failure | None = None
    notes: tuple[str, ...] = ()


def of_plan(workspace: Workspace, plan: Plan, *, configuration_fails: bool) -> Proposal:
    """`workspace` holds the plan's refreshed state."""
    changes = from_plan(plan, workspace.state, workspace.graph)
    # A plan that destroys nothing and reads no check has only the edges that the engine already walked.
    harmless = not any(item.destroy_nodes(True) for item in changes.planned) and not any(
        item.reason == "read_because_check_nested" for item in plan.changes
    )
    if configuration_fails:
        judgement = _Judgement("yes")
    elif harmless and not plan.errored:
        judgement = _Judgement("no")
    else:
        judgement = _judge(workspace, changes)
    is_unproven = plan.errored or not (workspace.rules_out_cycles or harmless)
    return Proposal(
        workspace=workspace,
        changes=changes,
        verdict="unknown" if judgement.verdict == "no" and is_unproven else judgement.verdict,
        failure=judgement.failure,
        plan=plan,
        deferred_reads=tuple(sorted(map(address_of, deferred_reads(plan, workspace.check_reads)))),
        notes=judgement.notes,
    )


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
        scenario=(Step("destroy", ""),) if destroy else tuple(Step(edit.effect, str(edit.address)) for edit in edits),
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


def _judge(workspace: Workspace, changes: ChangeSet, assumes: str | None = None) -> _Judgement:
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
    return _Judgement(outcome.cycle, Failure(graph, outcome, assumes))


def _reads(workspace: Workspace, changes: ChangeSet) -> Iterator[str]:
    for item in changes.planned:
        if item.action == "read" and item.block not in workspace.check_reads:
            yield from (spell_instance(item.block, item.module, key) for key in item.keys)
