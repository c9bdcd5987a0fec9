"""Ways past a data source that is not read until apply: read it at plan time, or first apply what delays it."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from tfknot.addrs import Resource
from tfknot.fixes.data_source_edits import DataSourceEdits, Waits
from tfknot.fixes.stages import Stager
from tfknot.fixes.verifier import Candidate, Verifier, actions_of, advice, does_no_harm, passes
from tfknot.graph.changes.change_set import REPLACING
from tfknot.model import ResourceChange
from tfknot.planning.edits.ordering import AwaitCreation
from tfknot.planning.edits.references import UseResource
from tfknot.planning.result import PlanResult
from tfknot.report import Fix
from tfknot.wording import listed

_NO_GAIN = advice(
    "In a simulation, reading the data source at plan time does not help. Check whether the value really changes."
)


def read_at_plan_time(
    verifier: Verifier, waits: Waits, triggers: Collection[Resource], gain: str, spared: Collection[ResourceChange] = ()
) -> list[Fix]:
    """After each fix no change to the `triggers` defers the reads, so the `spared` changes go. That wins `gain`."""
    before = verifier.result

    def test(after: PlanResult) -> str | None:
        if _still_waits(after, waits, triggers) or not _spares(before, after, spared):
            return None
        kept = [edit.resource for edit in after.scenario.edits if isinstance(edit, AwaitCreation)]
        return gain + (f" Only creating or replacing {listed(kept)} still delays the data source." if kept else "")

    candidates = DataSourceEdits(before, waits, before.resource_changes if spared else ())
    # A wait for no resource is a guess at what the input does not show, so no edit can be shown to end it.
    is_seen = all(wait.blocks for found in waits.values() for wait in found)
    fixes = verifier.working(candidate.tested_by(test) if is_seen else candidate for candidate in candidates)
    return sorted(fixes, key=lambda fix: not fix.simulated) or [_NO_GAIN]


def _still_waits(after: PlanResult, reads: Iterable[Resource], triggers: Collection[Resource]) -> bool:
    bits, waits = after.workspace.graph.bits(triggers), after.workspace.deferral.waits
    unused = {edit.address for edit in after.scenario.edits if isinstance(edit, UseResource)}
    return any(wait.blocks & bits for read in reads if read not in unused for wait in waits.get(read, ()))


def _spares(before: PlanResult, after: PlanResult, spared: Collection[ResourceChange]) -> bool:
    """Whether these replacements are gone, and no other change or problem has come."""
    if not does_no_harm(before, after):
        return False
    if after.keeps_actions:
        return True
    if before.stops_early:
        return not (spared and after.stops_early)
    actions = actions_of(after)
    stays = any(actions.get((item.block, item.module, item.key)) in REPLACING for item in spared)
    return not stays and actions.keys() <= actions_of(before).keys()


def triggers_first(
    result: PlanResult, triggers: Sequence[Resource], victims: Collection[Resource], gain: str
) -> Iterator[Candidate]:
    """`-target` takes along all that a target depends on, so no trigger may be, or rest on, a victim."""
    workspace, stager, harmed = result.workspace, Stager(result, result.changes, result.scenario), set(victims)
    found = stager.starting_with(triggers) if _returning(result).isdisjoint((*triggers, *victims)) else None
    stage = stager.tidied(found) if found else None
    if stage is None or stager.has_cycle(stage):
        return
    # A victim whose count is unknown has no change in the plan, so it is looked for among the dependencies too.
    blocks = [item.block for item in stage.applied.planned]
    if not harmed.isdisjoint(name for block in blocks for name in (block, *workspace.dependencies(block))):
        return

    def test(step: PlanResult) -> str | None:
        # Only a new prediction shows what is replaced. A step of a saved plan still holds what the read brought.
        return gain if passes(step) and harmed.isdisjoint(step.known_changes.blocks(*REPLACING)) else None

    summary = (
        f"As a workaround for this change only, apply {listed(triggers)} first. Later changes will run into the same "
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
