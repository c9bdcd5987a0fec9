"""A fix as data, and the one place that tries it and marks it as simulated."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec import UNSET
from msgspec.structs import replace

from tfknot.addrs import Key, Resource
from tfknot.cost.work import Origin
from tfknot.errors import InputError
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.messages import FAILING_EXPRESSIONS
from tfknot.model import Action, Reference
from tfknot.planning.edits.edit import Edit
from tfknot.planning.edits.editor import Editor
from tfknot.planning.planner import CannotPlanError, Planner, SavedPlanner
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.planning.sharing import SharesWork
from tfknot.report import NOT_SIMULATED, Fix, TimeCause

NO_CYCLE_REMAINS = "No cycle remains."

SuccessTest = Callable[[PlanResult], str | None]
"""Is asked of each step's result. It returns the fix's effect as a sentence, or None if the fix does not work.

A fix that only spares the engine work needs no new plan. Its test prices the plan's work again, without that part.
"""


@dataclass(frozen=True)
class Candidate:
    """A fix that has not been tried yet."""

    kind: str
    summary: str
    addresses: tuple[str, ...] = ()
    edits: Sequence[Edit] | None = None
    """Set for a fix that edits the configuration. Empty where that edit takes a person."""
    _: dataclasses.KW_ONLY
    steps: Sequence[Scenario] = ()
    """The plans that it takes, in order. By default that is the analysed change once more, with the edits."""
    test: SuccessTest | None = None
    commands: tuple[str, ...] = ()
    edits_caller: bool = False
    """The edits are in the team's own code, even where the `addresses` are in a registry or git module."""
    needs_proof: bool = False
    """It is not worth offering where it cannot be tried."""
    untried_effect: str = NOT_SIMULATED

    def tested_by(self, test: SuccessTest) -> "Candidate":
        return dataclasses.replace(self, test=test)


@dataclass(frozen=True, eq=False)
class Verifier(SharesWork):
    """Tries candidates for the problems of one plan."""

    planner: Planner
    result: PlanResult
    """The plan that has the problems."""
    patch_writer: Editor | None = None
    """Set where the caller asked for patches."""

    def about(self, result: PlanResult, planner: Planner, *, may_predict: bool = False) -> "Verifier":
        """For the problems of another plan, such as a future change, which `planner` made.

        `may_predict` says that this verifier's own planner could have made it too. It is kept if it has values.
        """
        return Verifier(self.planner if may_predict and self.planner.has_values else planner, result, self.patch_writer)

    def about_changes(self, changes: ChangeSet, workspace: WorkspaceGraph) -> "Verifier":
        """For changes that no planner made. They can be targeted and priced, but the configuration is not edited."""
        result = self.result.with_changes(Scenario(), changes, workspace)
        return self.about(result, SavedPlanner(result))

    def verify(self, candidate: Candidate) -> Fix | None:
        """None if the candidate fails its test, or if it needs proof and cannot be tried."""
        edited = () if candidate.edits is None or candidate.edits_caller else candidate.addresses
        fix = Fix(
            kind=candidate.kind,
            summary=candidate.summary,
            effect=candidate.untried_effect,
            addresses=candidate.addresses,
            commands=candidate.commands,
            for_authors_of=self.result.workspace.ownership.first_remote_call(edited),
        )
        try:
            effect = self._run(candidate)
        except (CannotPlanError, InputError):
            return None if candidate.needs_proof else fix
        if effect is None:
            return None
        edits = () if fix.for_authors_of else tuple(candidate.edits or ())
        patch = self.patch_writer.patch(edits) if self.patch_writer and edits else None
        return replace(fix, simulated=True, effect=effect, patch=patch or UNSET)

    def working(self, candidates: Iterable[Candidate]) -> list[Fix]:
        return [fix for candidate in candidates if (fix := self.verify(candidate))]

    def _run(self, candidate: Candidate) -> str | None:
        if candidate.test is None or not (candidate.steps or candidate.edits):
            raise CannotPlanError
        steps = candidate.steps or (self.result.scenario,)
        if candidate.edits:
            steps = [dataclasses.replace(step, edits=tuple(candidate.edits)) for step in steps]
        *earlier, last = self.planner.plan_in_turn(steps)
        return candidate.test(last) if all(map(candidate.test, earlier)) else None


def advice(summary: str) -> Fix:
    """A fix in words alone, which cannot be tried."""
    return Fix(kind="advice", summary=summary)


def passes(result: PlanResult) -> bool:
    """Whether the plan runs to its end with no cycle. One that takes an unlikely action is not held against a fix."""
    if result.stops_early or result.configuration_cycles:
        return False
    check = result.cycle_check
    # A cycle that plan JSON cannot confirm has no graph to show, and counts all the same.
    return check.cycle.severity == "info" if check.cycle else check.verdict == "no"


def if_all_pass(effect: str) -> SuccessTest:
    return lambda result: effect if passes(result) else None


def breaks_nothing(before: PlanResult, after: PlanResult) -> bool:
    """Whether an edit brings no new gap, such as an expression that fails, and stops no plan that ran to its end."""
    # Some gaps are named by their line, which an edit can move. So they are counted by code.
    had, has = (Counter(gap.code for gap in result.evidence.gaps if gap.hides_change) for result in (before, after))
    if before.evidence.prediction and before.stops_early:
        # A plan that stopped early shows none of the gaps that lie further on.
        return all(has[code] <= had[code] for code in ("expression-fails", *FAILING_EXPRESSIONS))
    return has <= had and not (after.evidence.prediction and after.stops_early)


def does_no_harm(before: PlanResult, after: PlanResult) -> bool:
    return breaks_nothing(before, after) and (before.has_cycle or not after.has_cycle)


def actions_of(result: PlanResult) -> dict[tuple[Resource, str, Key], Action]:
    """The action of each managed instance that changes."""
    changing = (item for item in result.changes.planned if item.managed and item.action != "no-op")
    return {(item.block, item.module, key): item.action for item in changing for key in item.keys}


def at(place: Reference | Origin | TimeCause | str | None) -> str:
    """A file and line, to follow a name in a sentence."""
    if isinstance(place, str):
        return f" ({place})" if place else ""
    return f" ({place.file}:{place.line})" if place and place.file else ""
