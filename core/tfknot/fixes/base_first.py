"""The fix for a cycle that only comes from a state which lags behind the old configuration."""

import dataclasses

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.fixes.verifier import NO_CYCLE_REMAINS, Candidate, Verifier, if_all_pass
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.planning.cycles import ApplyCycle, find_cycle
from tfknot.planning.planner import CannotPlanError
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.report import Fix
from tfknot.wording import listed

_NOT_SIMULATED = "Not simulated: tfknot needs the state, and the old and new configuration with their modules."


def catching_up(verifier: Verifier, cycle: ApplyCycle) -> tuple[list[Fix], list[Fix]]:
    """The fixes that go before all others, and those that go after them."""
    result = verifier.result
    if not result.resource_changes:
        return [], []
    candidate = _old_configuration_first(verifier, cycle)
    fix = verifier.verify(candidate) if candidate else None
    if fix is None:
        is_full_destroy = verifier.planner.has_values and result.scenario.destroy and not result.scenario.targets
        summary = "Apply the configuration as it is, then destroy. That apply updates the dependencies in the state."
        plain = apply_first(result, summary, "No step has a cycle.", "destroy")
        return [], verifier.working([plain] if is_full_destroy else ())
    if tainted := _tainted(result):
        warning = f"An apply has failed on {listed(tainted)} before, and this one may too."
        return [], [replace(fix, summary=f"{fix.summary} {warning}")]
    # With no base, only a setting that the engine is known to store late makes this better than a simulated fix.
    is_first = fix.simulated or not any(node.planned and node.planned.deposed for node in cycle.outcome.nodes)
    return ([fix], []) if is_first else ([], [fix])


def apply_first(result: PlanResult, summary: str, effect: str, *later_commands: str) -> Candidate:
    """An apply of the configuration as it is, before the result's what-if."""
    steps = [dataclasses.replace(result.scenario, what_ifs=(), destroy=False), result.scenario]
    commands = tuple(f"{result.workspace.engine.command} {name}" for name in ("apply", *later_commands))
    return Candidate("apply-first", summary, steps=steps, test=if_all_pass(effect), commands=commands, needs_proof=True)


def _old_configuration_first(verifier: Verifier, cycle: ApplyCycle) -> Candidate | None:
    """Such an apply stores dependencies and create_before_destroy, and destroys deposed objects."""
    result = verifier.result
    if base := verifier.planner.try_plan(Scenario(base=True)):
        changing = (item for item in base.resource_changes if item.managed and item.action != "no-op")
        steps, pending = [base.scenario, result.scenario], sorted({item.block for item in changing if not item.deposed})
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
    summary = f"Apply the old configuration once, then merge. That apply {outcome}, and {others}."
    test = if_all_pass(NO_CYCLE_REMAINS)
    return Candidate("apply-base-first", summary, blocks, steps=steps, test=test, untried_effect=_NOT_SIMULATED)


def _tainted(result: PlanResult) -> list[Resource]:
    return sorted({item.block for item in result.resource_changes if item.reason == "replace_because_tainted"})


def _caught_up(cycle: ApplyCycle, after: ChangeSet) -> tuple[str, tuple[Resource, ...]]:
    """What the apply does for the cycle, and to which blocks."""
    in_cycle = [node.planned for node in cycle.outcome.nodes if node.planned]
    stored = after.only(lambda item: item.create_before_destroy).blocks("delete")
    if lagging := sorted({item.block for item in in_cycle if not item.create_before_destroy} & stored):
        return f"stores create_before_destroy on {listed(lagging)}", tuple(lagging)
    if deposed := sorted({item.block for item in in_cycle if item.deposed}):
        return f"destroys the deposed objects of {listed(deposed)}", tuple(deposed)
    return "updates the dependencies in the state", ()


def _assumed(workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
    """With no base, a setting is taken to be old where the engine is known to leave it out of the state at first."""
    graph, stored = workspace.graph, workspace.stored.objects
    late: set[str] = set()
    if workspace.engine.behaviour.stores_inherited_setting_late:
        declaring = workspace.create_before_destroy.declaring
        late = {name for block in declaring if block not in stored for name in graph.dependencies(block)}
    cleared = changes.amended(lambda item: bool(item.deposed), deposed=())
    return cleared.amended(lambda item: item.block in late, create_before_destroy=True)
