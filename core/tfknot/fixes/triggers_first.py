"""Gets a change past a deferred read, by first applying what defers it."""

from collections.abc import Collection, Iterator, Sequence

from tfknot.addrs import Resource
from tfknot.fixes.stages import Stager
from tfknot.fixes.verifier import Candidate, passes
from tfknot.graph.changes.change_set import REPLACING
from tfknot.graph.changes.targets import targets_for
from tfknot.planning.result import PlanResult
from tfknot.wording import listed


def triggers_first(
    result: PlanResult, triggers: Sequence[Resource], victims: Collection[Resource], gain: str
) -> Iterator[Candidate]:
    """`-target` takes along all that a target depends on, so no trigger may be, or rest on, a victim."""
    workspace, changes = result.workspace, result.changes
    if not triggers or changes.targets or not _returning(result).isdisjoint((*triggers, *victims)):
        return
    stager, harmed = Stager(result, changes, result.scenario), set(victims)
    targets = targets_for(changes, (item for item in changes.planned if item.block in triggers))
    stage = stager.tidied(stager.stage(changes, targets)) if targets else None
    if stage is None or stager.has_cycle(stage.applied) or stager.has_cycle(stage.rest):
        return
    # A victim whose count is unknown has no change in the plan, so it is looked for among the dependencies too.
    blocks = [item.block for item in stage.applied.planned]
    if not harmed.isdisjoint(name for block in blocks for name in (block, *workspace.dependencies(block))):
        return

    def test(results: Sequence[PlanResult]) -> str | None:
        return gain if all(passes(step) and not _replaces(step, harmed) for step in results) else None

    summary = (
        f"To get only this change through, apply {listed(triggers)} first. Later changes will run into the same "
        "problem."
    )
    yield stager.candidate([stage], summary, test)


def _returning(result: PlanResult) -> set[Resource]:
    """Plan JSON shows no function calls. There, an argument that is unknown with no change upstream gives one away."""
    workspace, graph = result.workspace, result.workspace.graph
    if graph.configuration.complete:
        return workspace.volatile
    changes = [item for item in result.resource_changes if item.action != "no-op" and item.block in graph.providers]
    changing = {item.block for item in changes}
    found = set()
    for item in changes:
        forcing = (attribute.path[0] for attribute in item.forcing if attribute.unknown and attribute.path)
        unknown = set(item.unknown if item.action == "update" else forcing)
        upstream = (*graph.dependencies(item.block), *workspace.stored.dependencies.get(item.block, ()))
        if unknown.intersection(graph.declarations[item.block].arguments) and changing.isdisjoint(upstream):
            found.add(item.block)
    return found


def _replaces(result: PlanResult, victims: set[Resource]) -> bool:
    """Only a new prediction shows that. A step of a saved plan still holds what the deferred read brought."""
    return any(item.block in victims and item.action in REPLACING for item in result.known_changes.planned)
