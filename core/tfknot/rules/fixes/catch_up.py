"""The fix for a cycle that only comes from a state which lags behind the old configuration."""

from msgspec.structs import replace

from tfknot.change import Failure, Proposal
from tfknot.formats.model import Artifact, Plan
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import decide
from tfknot.graph.changes.alternatives import refreshed_again
from tfknot.graph.changes.change_set import ChangeSet, from_plan
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.wording import listed

KIND = "apply-base-first"
SUMMARY = "Apply the old configuration once, then merge."


def old_configuration_first(proposal: Proposal, failure: Failure) -> Fix | None:
    """Such an apply changes no object. It stores dependencies and create_before_destroy, and destroys deposed objects."""
    plan, workspace, changes = proposal.plan, proposal.workspace, failure.graph.changes
    if plan is None or changes is not proposal.changes:
        return None
    base = plan.prediction.base if plan.prediction else None
    is_simulated = base is not None and _is_whole_and_applied(base)
    after = _from_base(workspace, plan, base) if base and is_simulated else _assumed(workspace, changes)
    if decide(ApplyGraph(workspace, after)).cycle != "no":
        return None
    caught_up = {item.block for item in after.planned if item.action == "delete" and item.create_before_destroy}
    in_loop = [node.planned for knot in failure.outcome.knots for node in knot if node.planned]
    lagging = sorted({item.block for item in in_loop if item.block in caught_up and not item.create_before_destroy})
    leftovers = sorted({item.block for item in in_loop if item.deposed})
    if lagging:
        outcome = f"stores create_before_destroy on {listed(lagging)}"
    else:
        outcome = (
            f"destroys the deposed objects of {listed(leftovers)}" if leftovers else "renews the stored dependencies"
        )
    return Fix(
        kind=KIND,
        summary=f"{SUMMARY} That apply {outcome}, and changes nothing else.",
        simulated=is_simulated,
        effect="No cycle remains." if is_simulated else "Not simulated, as that takes the old configuration (--base).",
        addresses=tuple(lagging or leftovers),
    )


def _is_whole_and_applied(base: Artifact) -> bool:
    assert base.plan and base.configuration
    modules = base.configuration.modules
    calls = (f"{path}.{name}".lstrip(".") for path in modules for name in modules[path].declarations)
    is_installed = all(call in modules for call in calls if call.split(".")[-2] == "module")
    changes_nothing = all(item.deposed or not item.managed or item.action == "no-op" for item in base.plan.changes)
    return is_installed and changes_nothing and not base.plan.errored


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
