"""The interface of a planner, and the two kinds that hold no values. `predicting.py` has the third."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from tfknot.addrs import is_within
from tfknot.errors import InputError
from tfknot.graph.changes.refresh import after_apply, refreshed_again
from tfknot.graph.changes.staging import split
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Artifact
from tfknot.planning.edits.carrying import carried_over
from tfknot.planning.edits.editor import Editor
from tfknot.planning.evidence import Evidence, gather
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario

_CACHED_RESULTS = 8


class CannotPlanError(Exception):
    """The planner cannot answer this scenario: the input does not show enough, or the budget is spent."""


@dataclass
class PlanBudget:
    """How many more plans an analysis may make that cost as much as its first: predictions, and plans of edits."""

    plans: float = math.inf

    @classmethod
    def of(cls, workspace: WorkspaceGraph) -> "PlanBudget":
        """A small workspace affords many plans, and a large one a few."""
        size = len(workspace.graph.nodes) + workspace.stored.instances
        return cls(max(6, min(32, 24_000 // max(1, size))))


@dataclass(kw_only=True, eq=False, repr=False)
class Planner:
    """Answers scenarios about one workspace."""

    editor: Editor | None = None
    """With none, the configuration cannot be edited."""
    budget: PlanBudget = field(default_factory=PlanBudget)
    first: PlanResult | None = None
    _recent: dict[Scenario, PlanResult] = field(default_factory=dict)
    _successor: "tuple[PlanResult, Planner] | None" = None
    has_values = False
    """Whether it evaluates the configuration, and so finds out what a what-if or an edit does to each instance."""

    def plan(self, scenario: Scenario) -> PlanResult:
        """Raises `CannotPlanError`, or `InputError` where the scenario makes the configuration invalid."""
        if scenario.base and scenario != Scenario(base=True):
            # The base is at hand only as it was planned once, so anything more would be ignored.
            raise CannotPlanError
        # A search can ask for thousands, so only the first result and the latest are kept.
        if self.first and self.first.scenario == scenario:
            return self.first
        result = self._recent.pop(scenario, None) or self._plan(scenario)
        self.first = self.first or result
        self._recent[scenario] = result
        if len(self._recent) > _CACHED_RESULTS:
            del self._recent[next(iter(self._recent))]
        return result

    def try_plan(self, scenario: Scenario) -> PlanResult | None:
        try:
            return self.plan(scenario)
        except (CannotPlanError, InputError):
            return None

    def predict(self, scenario: Scenario) -> PlanResult | None:
        """The plan only if values decide it and all of it is seen, so that it can overrule an assumption."""
        result = self.try_plan(scenario) if self.has_values else None
        return result if result and _is_all_seen(result) else None

    def plan_in_turn(self, scenarios: Iterable[Scenario]) -> Iterator[PlanResult]:
        """Each plan starts from the state that the one before leaves."""
        planner, result = self, None
        for scenario in scenarios:
            if result:
                planner = planner.after(result)
            result = planner.plan(scenario)
            yield result

    def after(self, result: PlanResult) -> "Planner":
        """A planner for the workspace as the apply of this result leaves it."""
        if self._successor is None or self._successor[0] is not result:
            self._successor = result, self._after(result)
        return self._successor[1]

    def _after(self, result: PlanResult) -> "Planner":
        if result.remaining is not None:
            return SavedPlanner(result.with_changes(result.scenario, result.remaining))
        return StructuralPlanner(result.evidence.with_workspace(after_apply(result.workspace, result.changes)))

    def _plan(self, scenario: Scenario) -> PlanResult:
        """Without values, all but a what-if is answered by adjusting the plan of a simpler scenario."""
        if scenario.engine:
            own = self.plan(dataclasses.replace(scenario, engine=None))
            return own.with_changes(scenario, own.changes, own.workspace.with_engine(scenario.engine))
        # A predicted plan with targets can take an edit. One that was cut out of a whole plan cannot.
        if scenario.targets and not (scenario.edits and self.has_values):
            whole = self.plan(dataclasses.replace(scenario, targets=()))
            targeted, remaining = split(whole.workspace, whole.changes, scenario.targets)
            return dataclasses.replace(whole.with_changes(scenario, targeted), remaining=remaining)
        if scenario.edits:
            unedited = self.plan(dataclasses.replace(scenario, edits=()))
            if not all(edit.acts_on_changes for edit in scenario.edits):
                return self._carried_over(unedited, scenario)
            changes = unedited.changes
            for edit in scenario.edits:
                changes = edit.in_changes(unedited.workspace, changes)
            return unedited.with_changes(scenario, changes)
        return self._plan_whole(scenario)

    def _plan_whole(self, scenario: Scenario) -> PlanResult:
        """The scenario has no edit, target or engine."""
        raise CannotPlanError

    def _carried_over(self, unedited: PlanResult, scenario: Scenario) -> PlanResult:
        """The same actions with the edited configuration, which is sound only for an edit that changes no value."""
        evidence = unedited.evidence
        if evidence.plan and any(edit.alters_actions for edit in scenario.edits):
            raise CannotPlanError
        configuration = self.editor.configuration(scenario.edits) if self.editor and self.budget.plans > 0 else None
        if configuration is None:
            raise CannotPlanError
        self.budget.plans -= 1
        old, providers = evidence.workspace.graph, evidence.workspace.state.providers
        artifact = carried_over(evidence.artifact, old, ConfigurationGraph(configuration, old.engine, providers))
        edited = gather(artifact, age=evidence.configuration_age, is_proposed=evidence.is_proposed, is_edited=True)
        if unedited.plan:
            result = PlanResult.of_plan(edited, scenario)
        else:
            result = PlanResult.simulated(edited, scenario) if unedited.is_change else PlanResult.of_nothing(edited)
        return dataclasses.replace(result, scenario=scenario, keeps_actions=True)


@dataclass(eq=False, repr=False)
class SavedPlanner(Planner):
    """Has one set of changes, as a saved plan does. It can target, edit and price them, but makes no others."""

    given: PlanResult

    def __post_init__(self) -> None:
        self.first = self.given

    def _plan_whole(self, scenario: Scenario) -> PlanResult:
        given = self.given
        if scenario.base:
            return plan_of_base(given.evidence.prediction.base if given.evidence.prediction else None)
        changing = {item.block for item in given.changes.planned if item.action != "no-op"}
        asked = (what_if.address.block for what_if in scenario.what_ifs if what_if not in given.scenario.what_ifs)
        is_held = all(name in changing or any(is_within(block, name) for block in changing) for name in asked)
        if not is_held or (scenario.destroy and not given.changes.destroy):
            raise CannotPlanError
        return given

    def _after(self, result: PlanResult) -> Planner:
        given = self.given
        if not result.scenario.base:
            return super()._after(result)
        # The actions stay the same only if that apply does nothing but renew what the state stores.
        is_idle = all(item.action == "no-op" for item in result.changes.planned if item.managed)
        is_likeliest = given.apply_cycle is None or given.apply_cycle.graph.changes is given.changes
        if not (given.plan and is_idle and is_likeliest):
            raise CannotPlanError
        changes = tuple(item for item in given.plan.changes if not item.deposed)
        changing = (item for item in changes if item.action != "no-op")
        later = refreshed_again(given.workspace, replace(given.plan, changes=changes), result.workspace.state, changing)
        return SavedPlanner(given.with_changes(given.scenario, later))


@dataclass(eq=False, repr=False)
class StructuralPlanner(Planner):
    """Simulates what-ifs on the graphs alone. With no values, it has to assume what happens to dependents."""

    evidence: Evidence

    def _plan_whole(self, scenario: Scenario) -> PlanResult:
        if scenario.base:
            raise CannotPlanError
        return PlanResult.simulated(self.evidence, scenario)


def plan_of_base(base: Artifact | None) -> PlanResult:
    """`base` is the prediction of the configuration that was last applied."""
    if base and _is_all_seen(result := PlanResult.of_plan(gather(base), Scenario(base=True))):
        return result
    raise CannotPlanError


def _is_all_seen(result: PlanResult) -> bool:
    return not (result.stops_early or result.workspace.graph.missing_modules)
