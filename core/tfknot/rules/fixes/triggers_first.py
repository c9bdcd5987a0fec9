"""Gets a change past a deferred read, by first applying what defers it."""

from collections.abc import Collection, Iterator, Sequence

from tfknot.change import Proposal
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import REPLACING, ChangeSet
from tfknot.graph.changes.targets import targets_for
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.fixes.rehearsal import Rehearsal, all_pass
from tfknot.rules.fixes.stages import Stager
from tfknot.wording import listed


def triggers_first(
    workspace: Workspace,
    changes: ChangeSet,
    rehearsal: Rehearsal,
    triggers: Sequence[Block],
    victims: Collection[Block],
    gain: str,
) -> Iterator[Fix]:
    """`-target` takes along all that a target depends on, so no trigger may be, or rest on, a victim."""
    if not triggers or changes.targets or not _returning(workspace, rehearsal).isdisjoint((*triggers, *victims)):
        return
    stager, harmed = Stager(workspace, changes, rehearsal), set(victims)
    targets = targets_for(changes, (item for item in changes.planned if item.block in triggers))
    stage = stager.tidied(stager.stage(changes, targets)) if targets else None
    if stage is None or stager.has_cycle(stage.applied) or stager.has_cycle(stage.rest):
        return
    # A victim whose count is unknown has no change in the plan, so it is looked for among the dependencies too.
    blocks = [item.block for item in stage.applied.planned]
    if not harmed.isdisjoint(name for block in blocks for name in (block, *workspace.dependencies(block))):
        return
    if rehearsal.planner:
        proposals = list(rehearsal.in_turn(stager.requests([stage])))
        if not all_pass(proposals) or any(_replaces(proposal, harmed) for proposal in proposals):
            return
    summary = f"To get only this change through, apply {listed(triggers)} first. The trap stays."
    yield stager.fix([stage], summary, gain)


def _returning(workspace: Workspace, rehearsal: Rehearsal) -> set[Block]:
    """Plan JSON shows no function calls. There, an argument that is unknown with no change upstream gives one away."""
    graph = workspace.graph
    if graph.configuration.complete or rehearsal.plan is None:
        return workspace.volatile
    changes = [item for item in rehearsal.plan.changes if item.action != "no-op" and item.block in graph.providers]
    changing = {item.block for item in changes}
    found = set()
    for item in changes:
        forcing = (attribute.path[0] for attribute in item.forcing if attribute.unknown and attribute.path)
        unknown = set(item.unknown if item.action == "update" else forcing)
        upstream = (*graph.dependencies(item.block), *workspace.stored.dependencies.get(item.block, ()))
        if unknown.intersection(graph.declarations[item.block].arguments) and changing.isdisjoint(upstream):
            found.add(item.block)
    return found


def _replaces(proposal: Proposal, victims: set[Block]) -> bool:
    return any(item.block in victims and item.action in REPLACING for item in proposal.changes.planned)
