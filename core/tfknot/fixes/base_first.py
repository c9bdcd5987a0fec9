"""The fix for a cycle that only comes from a state which lags behind the old configuration."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.fixes.verifier import Candidate, Verifier, if_all_pass
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.planning.cycles import ApplyCycle, find_cycle
from tfknot.planning.planner import CannotPlanError
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.report import Fix
from tfknot.wording import listed

KIND = "apply-base-first"
SUMMARY = "Apply the old configuration once, then merge."
_TAINTED = "replace_because_tainted"
_NOT_SIMULATED = "Not simulated: that takes the state, the new configuration, and the base with its modules installed."


def catching_up(verifier: Verifier, cycle: ApplyCycle) -> tuple[list[Fix], list[Fix]]:
    """The fixes that go before all others, and those that go after them."""
    result = verifier.result
    if not result.resource_changes:
        return [], []
    candidate = _old_configuration_first(verifier, cycle)
    fix = verifier.verify(candidate) if candidate else None
    if fix is None:
        return [], verifier.working(_apply_before_destroy(result) if verifier.planner.has_values else ())
    if tainted := _tainted(result):
        warning = f"An apply has failed on {listed(tainted)} before, and this one may too."
        return [], [replace(fix, summary=f"{fix.summary} {warning}")]
    # With no base, only a setting that the engine is known to store late makes this better than a simulated fix.
    is_first = fix.simulated or not any(item.deposed for item in _in_cycle(cycle))
    return ([fix], []) if is_first else ([], [fix])


def _old_configuration_first(verifier: Verifier, cycle: ApplyCycle) -> Candidate | None:
    """Such an apply stores dependencies and create_before_destroy, and destroys deposed objects."""
    result = verifier.result
    if base := verifier.planner.try_plan(Scenario(base=True)):
        steps, pending = [base.scenario, result.scenario], _pending(base)
        try:
            after = verifier.planner.after(base).plan(result.scenario).changes
        except CannotPlanError:
            return None
    else:
        steps, pending, after = [], [], _assumed(result.workspace, result.changes)
        # Any configuration replaces a tainted object.
        if _tainted(result) or cycle.graph.changes is not result.changes or find_cycle(result.workspace, after):
            return None
    outcome, blocks = _caught_up(cycle, after)
    others = f"also makes the change that is pending for {listed(pending)}" if pending else "changes nothing else"
    summary = f"{SUMMARY} That apply {outcome}, and {others}."
    test = if_all_pass("No cycle remains.")
    return Candidate(KIND, summary, tuple(blocks), steps=steps, test=test, untried_effect=_NOT_SIMULATED)


def _apply_before_destroy(result: PlanResult) -> Iterator[Candidate]:
    scenario, command = result.scenario, result.workspace.engine.command
    if scenario.destroy and not scenario.targets:
        yield Candidate(
            "apply-first",
            "Apply the configuration as it is, then destroy. That apply updates the dependencies in the state.",
            steps=[Scenario(), scenario],
            test=if_all_pass("No step has a cycle."),
            commands=(f"{command} apply", f"{command} destroy"),
            needs_proof=True,
        )


def _tainted(result: PlanResult) -> list[Resource]:
    return sorted({item.block for item in result.resource_changes if item.reason == _TAINTED})


def _in_cycle(cycle: ApplyCycle) -> list[Planned]:
    return [node.planned for cycle_nodes in cycle.outcome.cycles for node in cycle_nodes if node.planned]


def _caught_up(cycle: ApplyCycle, after: ChangeSet) -> tuple[str, list[Resource]]:
    """What the apply does for the cycle, and to which blocks."""
    in_cycle = _in_cycle(cycle)
    create_before_destroy = {
        item.block for item in after.planned if item.action == "delete" and item.create_before_destroy
    }
    if lagging := sorted(
        {item.block for item in in_cycle if item.block in create_before_destroy and not item.create_before_destroy}
    ):
        return f"stores create_before_destroy on {listed(lagging)}", lagging
    if deposed := sorted({item.block for item in in_cycle if item.deposed}):
        return f"destroys the deposed objects of {listed(deposed)}", deposed
    return "updates the dependencies in the state", []


def _pending(base: PlanResult) -> list[Resource]:
    changes = base.resource_changes
    return sorted({item.block for item in changes if item.managed and item.action != "no-op" and not item.deposed})


def _assumed(workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
    """With no base, a setting is taken to be old where the engine is known to leave it out of the state at first."""
    graph, stored = workspace.graph, workspace.stored.objects
    late: set[str] = set()
    if workspace.engine.behaviour.stores_inherited_setting_late:
        declaring = workspace.create_before_destroy.declaring
        late = {name for block in declaring if block not in stored for name in graph.dependencies(block)}
    planned = (
        replace(item, deposed=(), create_before_destroy=item.create_before_destroy or item.block in late)
        for item in changes.planned
    )
    return replace(changes, planned=tuple(planned))
