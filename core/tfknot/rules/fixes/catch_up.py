"""The fix for a cycle that only comes from a state which lags behind the old configuration."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.change import Failure, Proposal
from tfknot.formats.model import Artifact, Block, Plan
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import decide
from tfknot.graph.changes.alternatives import refreshed_again
from tfknot.graph.changes.change_set import ChangeSet, Planned, from_plan
from tfknot.graph.changes.request import Request
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.fixes.rehearsal import Rehearsal, all_pass, judged
from tfknot.wording import listed

KIND = "apply-base-first"
SUMMARY = "Apply the old configuration once, then merge."
_TAINTED = "replace_because_tainted"
_NOT_SIMULATED = "Not simulated: that takes the state, --config, and a --base whose modules are installed."


def catching_up(proposal: Proposal, failure: Failure, rehearsal: Rehearsal) -> tuple[list[Fix], list[Fix]]:
    """The fixes that go before all others, and those that go after them."""
    if proposal.plan is None:
        return [], []
    fix = _old_configuration_first(proposal, proposal.plan, failure, rehearsal)
    if fix is None:
        return [], list(_apply_before_destroy(proposal.workspace, rehearsal))
    if tainted := _tainted(proposal.plan):
        warning = f"An apply has failed on {listed(tainted)} before, and this one may too."
        return [], [replace(fix, summary=f"{fix.summary} {warning}")]
    # With no base, only a setting that the engine is known to store late makes this better than a simulated fix.
    is_first = fix.simulated or not any(item.deposed for item in _in_loop(failure))
    return ([fix], []) if is_first else ([], [fix])


def _old_configuration_first(proposal: Proposal, plan: Plan, failure: Failure, rehearsal: Rehearsal) -> Fix | None:
    """Such an apply stores dependencies and create_before_destroy, and destroys deposed objects."""
    workspace, changes = proposal.workspace, failure.graph.changes
    base = plan.prediction.base if plan.prediction and _is_whole(plan.prediction.base) else None
    # Any configuration replaces a tainted object.
    pending = _pending(base) if base else _tainted(plan)
    if base and rehearsal.planner:
        if not all_pass([judged(base)]):
            return None
        (later,) = rehearsal.in_turn([rehearsal.request], after_base=True)
        after, passes = later.changes, all_pass([later])
    elif changes is proposal.changes and not pending:
        after = _from_base(workspace, plan, base) if base else _assumed(workspace, changes)
        passes = decide(ApplyGraph(workspace, after)).cycle == "no" and (base is None or all_pass([judged(base)]))
    else:
        return None
    if not passes:
        return None
    outcome, blocks = _caught_up(failure, after)
    others = f"also makes the change that is pending for {listed(pending)}" if pending else "changes nothing else"
    return Fix(
        kind=KIND,
        summary=f"{SUMMARY} That apply {outcome}, and {others}.",
        simulated=base is not None,
        effect="No cycle remains." if base else _NOT_SIMULATED,
        addresses=tuple(blocks),
    )


def _apply_before_destroy(workspace: Workspace, rehearsal: Rehearsal) -> Iterator[Fix]:
    request, command = rehearsal.request, workspace.engine.command
    if (
        rehearsal.planner
        and request.destroy
        and not request.targets
        and all_pass(rehearsal.in_turn([Request(), request]))
    ):
        yield Fix(
            kind="apply-first",
            summary="Apply the configuration as it is, then destroy. That apply renews the stored dependencies.",
            simulated=True,
            effect="No step has a cycle.",
            commands=(f"{command} apply", f"{command} destroy"),
        )


def _tainted(plan: Plan) -> list[Block]:
    return sorted({item.block for item in plan.changes if item.reason == _TAINTED})


def _in_loop(failure: Failure) -> list[Planned]:
    return [node.planned for knot in failure.outcome.knots for node in knot if node.planned]


def _caught_up(failure: Failure, after: ChangeSet) -> tuple[str, list[Block]]:
    """What the apply does for the loop, and to which blocks."""
    in_loop = _in_loop(failure)
    flagged = {item.block for item in after.planned if item.action == "delete" and item.create_before_destroy}
    if lagging := sorted({item.block for item in in_loop if item.block in flagged and not item.create_before_destroy}):
        return f"stores create_before_destroy on {listed(lagging)}", lagging
    if leftovers := sorted({item.block for item in in_loop if item.deposed}):
        return f"destroys the deposed objects of {listed(leftovers)}", leftovers
    return "renews the stored dependencies", []


def _is_whole(base: Artifact | None) -> bool:
    if not (base and base.plan and base.configuration):
        return False
    modules = base.configuration.modules
    calls = (f"{path}.{name}".lstrip(".") for path in modules for name in modules[path].declarations)
    return not base.plan.errored and all(call in modules for call in calls if call.split(".")[-2] == "module")


def _pending(base: Artifact) -> list[Block]:
    changes = base.plan.changes if base.plan else ()
    return sorted({item.block for item in changes if item.managed and item.action != "no-op" and not item.deposed})


def _from_base(workspace: Workspace, plan: Plan, base: Artifact) -> ChangeSet:
    """The base's refreshed state is the one that its apply would store."""
    changes = tuple(item for item in plan.changes if not item.deposed)
    renewed = refreshed_again(workspace, base.state, (item for item in changes if item.action != "no-op"))
    state = replace(workspace.state, objects=(*workspace.state.objects, *renewed))
    return from_plan(replace(plan, changes=changes), state, workspace.graph)


def _assumed(workspace: Workspace, changes: ChangeSet) -> ChangeSet:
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
