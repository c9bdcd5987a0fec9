"""Ways to let a data source be read at plan time."""

from collections.abc import Collection
from dataclasses import dataclass

from tfknot.formats.model import Block, ResourceChange
from tfknot.graph.changes.change_set import REPLACING
from tfknot.graph.configuration.deferral import Deferral
from tfknot.patching.editor import Draft, Trial
from tfknot.patching.ordering import AwaitCreation
from tfknot.patching.references import UseResource
from tfknot.report import Fix
from tfknot.rules.fixes.read_remedies import ReadRemedies, Waits
from tfknot.rules.fixes.remedy import Remedy, actions_of
from tfknot.rules.rule import Subject
from tfknot.wording import listed

_NO_GAIN = Fix(
    kind="advice",
    summary="Reading at plan time was tried, and does not help. Check whether the value really changes.",
)


def read_at_plan_time(
    subject: Subject, waits: Waits, triggers: Collection[Block], gain: str, spared: Collection[ResourceChange] = ()
) -> list[Fix]:
    """After each fix no change to the `triggers` defers the reads, so the `spared` changes go. That wins `gain`."""
    plan = subject.proposal.plan if subject.proposal and spared else None
    remedies = ReadRemedies(subject, waits, plan.changes if plan else ())
    goal = _Goal(subject, waits, triggers, spared)
    fixes = [fix for remedy in remedies if (fix := goal.tried(remedy, gain))]
    return sorted(fixes, key=lambda fix: not fix.simulated) or [_NO_GAIN]


@dataclass(frozen=True)
class _Goal:
    subject: Subject
    waits: Waits
    triggers: Collection[Block]
    spared: Collection[ResourceChange]

    def tried(self, remedy: Remedy, gain: str) -> Fix | None:
        """None where the edit was tried, and failed."""
        editor = self.subject.editor
        # A wait with no blocks is a guess at what the evidence does not show.
        is_seen = all(wait.blocks for found in self.waits.values() for wait in found)
        draft = editor.draft(*remedy.amendments) if is_seen else None
        if draft and self._still_waits(draft):
            return None
        trial = editor.run(draft) if draft else None
        if trial and not self._works(trial):
            return None
        # Plan JSON shows every wait, though not all that a cycle can come from.
        if draft and (trial or not self.subject.workspace.graph.configuration.complete):
            kept = [item.resource for item in draft.amendments if isinstance(item, AwaitCreation)]
            limit = f" Only creating or replacing {listed(kept)} still defers the read." if kept else ""
            return editor.confirmed(remedy.untried, draft, gain + limit)
        return self.subject.workspace.ownership.marked(remedy.untried, remedy.addresses)

    def _still_waits(self, draft: Draft) -> bool:
        graph, deferral = draft.graph, Deferral(draft.graph)
        triggers = graph.bits(self.triggers)
        unused = {item.address for item in draft.amendments if isinstance(item, UseResource)}
        reads = (read for read in self.waits if read not in unused)
        return any(wait.blocks & triggers for read in reads for wait in deferral.waits.get(read, ()))

    def _works(self, trial: Trial) -> bool:
        if not trial.is_sound or (trial.has_cycle and not self.subject.has_cycle):
            return False
        before, after = self.subject.proposal, trial.proposal
        if not (trial.is_predicted and before and before.plan and after and after.plan):
            return True
        if before.plan.errored:
            return not (self.spared and after.plan.errored)
        actions = actions_of(after)
        stays = any(actions.get((item.block, item.module, item.key)) in REPLACING for item in self.spared)
        return not stays and actions.keys() <= actions_of(before).keys()
