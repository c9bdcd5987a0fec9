"""The one type for a plan, whether it was saved by the engine, predicted, or simulated without values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tfknot.addrs import Resource
from tfknot.cost.change import ChangeWork, load_of
from tfknot.cost.plan_time import PlanCost
from tfknot.graph.changes.alternatives import Alternative, alternatives
from tfknot.graph.changes.change_set import ChangeSet, deferred_reads, from_plan
from tfknot.graph.changes.refresh import after_apply
from tfknot.graph.changes.targets import moves_left_out
from tfknot.graph.configuration.cycles import ConfigurationCycles
from tfknot.graph.gaps import missing_outputs
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.messages import FAILING_EXPRESSIONS
from tfknot.model import Diagnostic, Plan, ResourceChange
from tfknot.planning import cycles
from tfknot.planning.assumptions import Assumption, assumptions
from tfknot.planning.cycles import ApplyCycle, CycleCheck
from tfknot.planning.evidence import Evidence
from tfknot.planning.scenario import Scenario
from tfknot.report import Verdict
from tfknot.wording import listed


@dataclass(frozen=True, kw_only=True, eq=False)
class PlanResult:
    """The changes that a scenario comes to. Its cycle, cost and diagnostics are worked out from them on first use.

    It holds no attribute value.
    """

    scenario: Scenario
    evidence: Evidence
    workspace: WorkspaceGraph
    """With the refreshed state, from which the changes start."""
    changes: ChangeSet
    plan: Plan | None = None
    """The changes instance by instance, with their reasons. None where they were simulated without values."""
    is_change: bool = True
    """False where nothing is proposed: for a state alone, or a configuration alone."""
    assumed: Assumption | None = None
    """For a what-if without values, the assumption that gave these changes. The search for a cycle tries all."""
    remaining: ChangeSet | None = None
    """What is left for the next apply, where targets picked these changes from a whole plan."""
    keeps_actions: bool = False
    """The configuration was edited, but with no values to plan it from, the actions are the unedited plan's."""

    @classmethod
    def of_plan(cls, evidence: Evidence, scenario: Scenario) -> "PlanResult":
        """From the saved or predicted plan that the evidence holds."""
        workspace, plan = evidence.workspace, evidence.plan
        assert plan
        changes = from_plan(plan, workspace.state, workspace.graph)
        return cls(scenario=scenario, evidence=evidence, workspace=workspace, changes=changes, plan=plan)

    @classmethod
    def simulated(cls, evidence: Evidence, scenario: Scenario) -> "PlanResult":
        """From the graphs alone. With no what-if, that is what any plan would do, such as removing orphans."""
        workspace = evidence.before_refresh
        first = next(assumptions(workspace, scenario))
        return cls(scenario=scenario, evidence=evidence, workspace=workspace, changes=first.changes, assumed=first)

    @classmethod
    def of_nothing(cls, evidence: Evidence) -> "PlanResult":
        workspace = evidence.before_refresh
        return cls(scenario=Scenario(), evidence=evidence, workspace=workspace, changes=ChangeSet(), is_change=False)

    def with_changes(
        self, scenario: Scenario, changes: ChangeSet, workspace: WorkspaceGraph | None = None
    ) -> "PlanResult":
        """Other changes on the same evidence, with no detail on single instances."""
        workspace = workspace or self.workspace
        return PlanResult(
            scenario=scenario, evidence=self.evidence, workspace=workspace, changes=changes, is_change=self.is_change
        )

    # What changes

    @property
    def resource_changes(self) -> tuple[ResourceChange, ...]:
        """Each instance's action with its reasons, as far as those are known."""
        return self.plan.changes if self.plan else ()

    @property
    def known_changes(self) -> ChangeSet:
        """The changes that rest on no assumption about values."""
        return self.changes if self.plan else ChangeSet()

    @cached_property
    def alternatives(self) -> tuple[Alternative, ...]:
        """What else the changes could be, where some actions are in doubt."""
        return tuple(alternatives(self.workspace, self.plan)) if self.plan else ()

    @property
    def most_disruptive_changes(self) -> ChangeSet:
        """With a replacement wherever an instance changes, and it is in doubt how."""

        def destroyed(changes: ChangeSet) -> int:
            return sum(len(item.keys) * item.destroy_nodes(True) for item in changes.planned)

        return max((self.changes, *(other.changes for other in self.alternatives if other.is_plausible)), key=destroyed)

    @property
    def stops_early(self) -> bool:
        """Whether the plan fails part way, so that its list of changes is incomplete."""
        return self.plan is not None and self.plan.errored

    @property
    def prevented_destroys(self) -> tuple[Resource, ...]:
        """The resources that the plan would destroy in spite of `prevent_destroy`."""
        predicted = self.evidence.predicted if self.plan else ()
        return tuple(Resource(item.address) for item in predicted if item.code == "prevent-destroy")

    @cached_property
    def deferred_reads(self) -> tuple[str, ...]:
        """The data sources that are read during the apply, but for those of `check` blocks."""
        in_checks = self.workspace.check_reads
        if self.plan:
            return tuple(sorted(str(item.address) for item in deferred_reads(self.plan.changes, in_checks)))
        reads = (item for item in self.changes.planned if item.action == "read" and item.block not in in_checks)
        return tuple(sorted(str(address) for item in reads for address in item.addresses))

    @property
    def assumes(self) -> tuple[Diagnostic, ...]:
        """What a what-if took for granted."""
        if self.assumed is None:
            removed = list(map(str, self.scenario.removed))
            return (Diagnostic.of("uses-rewritten", removed[0], addresses=listed(removed)),) if removed else ()
        cycle, own = self.apply_cycle, self.assumed.diagnostics
        if cycle and cycle.dependents != self.assumed.dependents and cycle.assumes:
            return *own, Diagnostic.of("cycle-assumes-otherwise"), *cycle.assumes
        return own if self.scenario.is_what_if else (Diagnostic.of("others-unchanged"),)

    # What comes after it

    @cached_property
    def only_clears_deposed(self) -> bool:
        """Whether this is a predicted plan that destroys deposed objects at most. Nobody is about to apply that."""
        if not (self.plan and self.plan.prediction) or self.cycle != "no":
            return False
        return not self._has_moves and all(item.action == "no-op" for item in self.changes.planned if item.managed)

    @cached_property
    def ahead(self) -> WorkspaceGraph:
        """The workspace that the next change will meet: after this apply if one is coming, and otherwise as it is."""
        # Until the apply, the stored dependencies name a moved resource by its old address.
        if (self.known_changes.instances or self._has_moves) and not self.only_clears_deposed:
            return after_apply(self.workspace, self.changes)
        return self.evidence.before_refresh

    @cached_property
    def switched_off(self) -> set[Resource]:
        """The resources that surely have no instance, now or after the change, so that no warning is about them."""
        workspace, graph = self.evidence.before_refresh, self.workspace.graph
        is_known = workspace.outdated or (self.plan and self.plan.is_whole)
        candidates = graph.blocks if is_known else graph.configuration.evaluation.switched_off
        if not candidates:
            return set()
        present = {item.block for item in (*workspace.state.objects, *self.ahead.state.objects)}
        present.update(item.block for item in self.resource_changes)
        # No state or plan holds an ephemeral resource.
        return {block for block in candidates if block not in present and graph.declarations[block].kind != "ephemeral"}

    @cached_property
    def _has_moves(self) -> bool:
        return any(change.moved_from for change in self.resource_changes)

    # Cycles

    @property
    def configuration_cycles(self) -> ConfigurationCycles:
        return self.evidence.configuration_cycles

    @property
    def apply_cycle(self) -> ApplyCycle | None:
        return self.cycle_check.cycle

    @property
    def has_cycle(self) -> bool:
        """Whether there is a cycle to show, certain or not."""
        return bool(self.configuration_cycles or self.apply_cycle)

    @cached_property
    def cycle(self) -> Verdict:
        """`no` is a promise: it needs evidence that would have shown a cycle."""
        verdict = self.cycle_check.verdict
        return "unknown" if verdict == "no" and not self._rules_out_cycles() else verdict

    @cached_property
    def cycle_check(self) -> CycleCheck:
        workspace, plan = self.workspace, self.plan
        if self.configuration_cycles:
            return CycleCheck("yes")
        if not self.is_change:
            return CycleCheck("no")
        if plan and plan.prediction:
            return cycles.check_predicted(workspace, plan, self.changes, self.alternatives)
        if plan and not plan.errored and cycles.adds_no_edge(workspace, plan, self.changes):
            return CycleCheck("no")
        if self.assumed:
            return cycles.check_assumptions(workspace, assumptions(workspace, self.scenario, self.assumed))
        return cycles.check_changes(workspace, self.changes, is_saved=plan is not None)

    def _rules_out_cycles(self) -> bool:
        workspace, plan = self.workspace, self.plan
        if any(item.hides_change for item in self.evidence.rejections):
            return False
        if plan is None:
            # With neither values nor a what-if, nothing is known of the resources that stay.
            return self.scenario.is_what_if and workspace.rules_out_cycles
        if plan.prediction is None:
            is_seen = workspace.rules_out_cycles or cycles.adds_no_edge(workspace, plan, self.changes)
            return is_seen and not (plan.errored or plan.diagnostics)
        # Instances that are only guessed can come and go in any mixture, which the alternatives do not cover.
        return workspace.rules_out_cycles and not (self._guessed or self._is_refused())

    def _is_refused(self) -> bool:
        has_failed = any(item.code in FAILING_EXPRESSIONS for item in self.evidence.predicted)
        return bool(has_failed or self.stops_early or self._moves_left_out or missing_outputs(self.workspace.graph))

    @cached_property
    def _guessed(self) -> list[ResourceChange]:
        """The stored instances that may be destroyed. The alternatives do cover those that can only be created."""
        doubtful = (item for item in self.resource_changes if item.alternatives)
        return [item for item in doubtful if "delete" in (item.action, *item.alternatives)]

    # Cost

    @cached_property
    def load(self) -> ChangeWork:
        """The work that the changes add to the plan."""
        return load_of(self.changes, self.workspace)

    @cached_property
    def cost(self) -> PlanCost:
        return PlanCost(self.workspace, self.changes, load=self.load)

    # What stands in the plan's way, and what is not known of it

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Where the verdict on cycles is `unknown`, at least one of these stops a check and says why."""
        # A what-if that does not start from the predicted changes destroys none of their resources.
        own = (item for item in self.evidence.diagnostics() if item.code != "prevent-destroy" or self.plan)
        found = [*own, *self._of_changes(), *self.cycle_check.diagnostics]
        if not self.is_change or self.cycle != "unknown" or any(item.hides_change for item in found):
            return tuple(found)
        reasons = self.evidence.workspace.unmodelled or [next(self.evidence.blind_spots(), None) or self._why_unknown()]
        return (*(item for item in found if item not in reasons), *(item.hiding(True) for item in reasons))

    def _of_changes(self) -> Iterator[Diagnostic]:
        if self.plan and self.evidence.is_failed_plan and self.cycle != "yes":
            yield Diagnostic.of("plan-errored")
        if moved := self._moves_left_out:
            yield Diagnostic.of("target-omits-moved", moved[0], addresses=listed(moved))
        left_out = self.evidence.plan.changes if self.evidence.plan and not self.plan else ()
        if any(item.managed and item.action != "no-op" for item in left_out):
            yield Diagnostic.of("what-if-without-plan")

    @cached_property
    def _moves_left_out(self) -> list[str]:
        return moves_left_out(self.workspace, self.plan) if self.plan and self.plan.prediction else []

    def _why_unknown(self) -> Diagnostic:
        if not self._guessed:
            return Diagnostic.of("cycle-not-ruled-out")
        resources = list(dict.fromkeys(item.block for item in self._guessed))
        return Diagnostic.of(
            "instances-in-doubt", resources[0], addresses=listed(resources), reason=self._guessed[0].doubt
        )
