"""Ways to let a data source be read at plan time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tfknot.addrs import Resource
from tfknot.fixes.data_source_edits import DataSourceEdits, Waits
from tfknot.fixes.verifier import Verifier, actions_of, breaks_nothing
from tfknot.graph.changes.change_set import REPLACING
from tfknot.model import ResourceChange
from tfknot.planning.edits.ordering import AwaitCreation
from tfknot.planning.edits.references import UseResource
from tfknot.planning.result import PlanResult
from tfknot.report import Fix
from tfknot.wording import listed

_NO_GAIN = Fix(
    kind="advice",
    summary=(
        "In a simulation, reading the data source at plan time does not help. Check whether the value really changes."
    ),
)


def read_at_plan_time(
    verifier: Verifier, waits: Waits, triggers: Collection[Resource], gain: str, spared: Collection[ResourceChange] = ()
) -> list[Fix]:
    """After each fix no change to the `triggers` defers the reads, so the `spared` changes go. That wins `gain`."""
    result = verifier.result
    candidates = DataSourceEdits(result, waits, result.resource_changes if spared else ())
    goal = _Goal(result, waits, triggers, spared, gain)
    # A wait for no resource is a guess at what the input does not show, so no edit can be shown to end it.
    is_seen = all(wait.blocks for found in waits.values() for wait in found)
    fixes = verifier.working(candidate.tested_by(goal.effect) if is_seen else candidate for candidate in candidates)
    return sorted(fixes, key=lambda fix: not fix.simulated) or [_NO_GAIN]


@dataclass(frozen=True)
class _Goal:
    before: PlanResult
    waits: Waits
    triggers: Collection[Resource]
    spared: Collection[ResourceChange]
    gain: str

    def effect(self, results: Sequence[PlanResult]) -> str | None:
        (after,) = results
        if self._still_waits(after) or not self._works(after):
            return None
        kept = [edit.resource for edit in after.scenario.edits if isinstance(edit, AwaitCreation)]
        return self.gain + (f" Only creating or replacing {listed(kept)} still delays the data source." if kept else "")

    def _still_waits(self, after: PlanResult) -> bool:
        triggers = after.workspace.graph.bits(self.triggers)
        unused = {edit.address for edit in after.scenario.edits if isinstance(edit, UseResource)}
        reads = (read for read in self.waits if read not in unused)
        return any(wait.blocks & triggers for read in reads for wait in after.workspace.deferral.waits.get(read, ()))

    def _works(self, after: PlanResult) -> bool:
        before = self.before
        if not breaks_nothing(before, after) or (after.has_cycle and not before.has_cycle):
            return False
        if after.keeps_actions:
            return True
        if before.stops_early:
            return not (self.spared and after.stops_early)
        actions = actions_of(after)
        stays = any(actions.get((item.block, item.module, item.key)) in REPLACING for item in self.spared)
        return not stays and actions.keys() <= actions_of(before).keys()
