"""What a rule is, and what it is given to look at."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from tfknot.addrs import Address, Resource, enclosing_modules, parse_address
from tfknot.cost.sizes import Replacement, Sizes
from tfknot.cost.slowest_replacement import slowest_replacement
from tfknot.fixes.verifier import Verifier
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.whatif import what_if_of
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped
from tfknot.model import Configuration, Diagnostic, ResourceChange
from tfknot.options import Thresholds
from tfknot.planning.planner import Planner, StructuralPlanner
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.planning.sharing import SharesWork
from tfknot.report import BlockSize, Contributors, EvidenceKind, Finding, Fix, PlanTime
from tfknot.report.history import Budgets, Forecast, Point
from tfknot.report.links import OutputRemovals, WorkspaceCycle, WorkspaceLink
from tfknot.rules.size.trend import WINDOWS

RuleScope = Literal["change", "workspace", "history", "fleet"]
"""What a rule judges. `change` is the proposed plan itself, and `workspace` what it leaves for later changes: both get
a `Subject`. `history` gets a `HistorySubject`, and `fleet` a `FleetSubject`."""


class Fixable(NamedTuple):
    """A finding, and the search for its fixes. That search is costly, so it runs only where the finding is shown."""

    finding: Finding
    find_fixes: Callable[[Verifier], Iterable[Fix]]
    instances: Collection[str] = ()
    """The addresses of the instances that it explains, where those are not all of its blocks'. See `Rule.yields_to`."""
    caused_by: Collection[str] = ()
    """The instances whose destruction brings it about. It joins the finding that explains them all, if one does."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject(SharesWork):
    """What a rule of the scope `change` or `workspace` looks at: a workspace and its plan, with no attribute value."""

    result: PlanResult
    """The proposed change. For a state or a configuration alone it has no changes."""
    planner: Planner
    thresholds: Thresholds
    base: Configuration | None = None
    """The configuration that was last applied, where the caller gave it."""
    explained: Collection[str] = ()
    """The blocks and instances that have a finding of a rule to which this one yields."""

    @property
    def workspace(self) -> WorkspaceGraph:
        """With the state as it is stored."""
        return self.result.evidence.before_refresh

    @property
    def ahead(self) -> WorkspaceGraph:
        """Once the plan is applied, which is where future risks count. With no plan, the same as `workspace`."""
        return self.result.ahead

    @cached_property
    def future(self) -> Planner:
        """Simulates a change that comes after this one. That is cheap enough to search through many."""
        return StructuralPlanner(self.result.evidence.with_workspace(self.ahead))

    @cached_property
    def upgraded(self) -> frozenset[str]:
        """The calls of registry and git modules that the change takes to another version."""
        workspace = self.workspace
        return frozenset() if workspace.outdated else workspace.ownership.upgraded_calls(workspace.orphans, self.base)

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(self.result.evidence.starting_state)

    @cached_property
    def slowest_replacement(self) -> Replacement | None:
        def predict(block: Resource, reached: frozenset[Resource]) -> ChangeSet | None:
            result = self.planner.predict(Scenario(what_ifs=(what_if_of("replace", block),), only_actions_of=reached))
            return result.most_disruptive_changes if result else None

        workspace = self.workspace
        by_state = self.sizes.worst_case(workspace)
        if by_state and workspace.shows_references:
            return slowest_replacement(workspace, by_state.block, predict)
        return by_state

    @cached_property
    def displaced(self) -> set[Address]:
        """Where objects end up by a moved block that is refused since its `from` is still declared."""
        refused = {item.address for item in self.result.diagnostics if item.code == "moved-still-declared"}
        moved = (item for item in self.result.resource_changes if item.moved_from) if refused else ()
        olds = {item.address: parse_address(item.moved_from).block for item in moved}
        return {new for new, old in olds.items() if refused.intersection((old, *enclosing_modules(old)))}

    @cached_property
    def _refused(self) -> dict[str, list[str]]:
        """The codes of the mistakes for which the engine is certain to refuse the plan, by address."""
        refusals = (item for item in self.result.diagnostics if item.kind == "rejected")
        return grouped((item.address, item.code) for item in refusals if item.code != "prevent-destroy")

    @cached_property
    def _reached_by_refusal(self) -> Collection[str]:
        graph = self.result.workspace.graph
        starts = (node for address in self._refused for node in (address, expand_node(address)) if node in graph.edges)
        return reachable(starts, lambda node: graph.waiters[node])

    def is_explained(self, change: ResourceChange) -> bool:
        is_named = change.block in self.explained or str(change.address) in self.explained
        return is_named or (bool(change.moved_from) and change.address in self.displaced) or self._is_mistake(change)

    def _is_mistake(self, change: ResourceChange) -> bool:
        """Whether it is only predicted because of a mistake for which the engine refuses the configuration."""
        if not change.surely_destroys:
            return change.block in self._reached_by_refusal
        # An argument that is misspelt or missing looks like one that was taken out.
        if {"unsupported-argument", "missing-argument"}.isdisjoint(self._refused.get(change.block, ())):
            return False
        forcing = set(change.forced_by)
        return bool(forcing) and forcing.isdisjoint(self.result.workspace.graph.declarations[change.block].arguments)

    def is_open_to_change(self, address: str) -> bool:
        """Whether this is the team's own code, or stands in a module whose version the change moves."""
        return self.workspace.ownership.remote_call(address) in ("", *self.upgraded)


@dataclass(frozen=True, kw_only=True)
class HistorySubject:
    """What a rule of the scope `history` looks at: the snapshots of one workspace since its lineage began."""

    LOOKBACK: ClassVar = timedelta(days=max(WINDOWS))
    """No rule needs a snapshot that is older than this."""

    points: Sequence[Point]
    now: datetime
    budgets: Budgets = field(default_factory=Budgets)
    open_ids: Collection[str] = ()
    """The ids of the findings that are open. A rule can keep those on weaker signs, so that they do not flap."""
    sizes: Callable[[Point], Mapping[str, BlockSize] | None] = lambda _: None
    """Loads the size of each resource in a snapshot."""
    contributors: Contributors = field(default_factory=Contributors)
    plan_time: PlanTime | None = None
    """This and `contributors` are those of the latest report."""


@dataclass(frozen=True, kw_only=True)
class FleetSubject:
    """What a rule of the scope `fleet` looks at: the links of one workspace, or those that a plan of it can break."""

    reads: Sequence[WorkspaceLink] = ()
    """The links through which it reads other workspaces."""
    cycle: WorkspaceCycle | None = None
    """Set for each member of a group of workspaces that read each other."""
    configuration: Configuration | None = None
    removals: OutputRemovals | None = None
    """Set where a plan is judged: what that would take away."""
    readers: Sequence[WorkspaceLink] = ()
    """For a plan, the links through which other workspaces read this one."""
    reader_configurations: Mapping[str, Configuration] = field(default_factory=dict)
    reader_plans: Mapping[str, OutputRemovals] = field(default_factory=dict)
    """Their own plans in the same pull request, which may stop using an output. Both mappings go by their keys."""


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A kind of finding: its id, how to find it, and how the service treats its alerts."""

    id: str
    title: str
    """Heads an alert."""
    scope: RuleScope
    find: Callable[[Any], Iterable[Finding | Fixable | Diagnostic | Forecast]]
    """Takes the subject of the scope. A `Fixable` or a `Diagnostic` needs a `Subject`, and a `Forecast` a history."""
    needs: tuple[EvidenceKind, ...] = ()
    """For a rule with a `Subject`: it runs only where all of these are at hand. `changes` are those of a plan."""
    yields_to: tuple[str, ...] = ()
    """Rules, each as `ID` or `ID:PATTERN`, that say the same better. See `Subject.is_explained`."""
    accepts_new_ignore: bool = False
    """The change itself may add the ignore for a critical finding, to say that it is meant."""
    waits_for_apply: bool = False
    """A state from the middle of an apply can raise it falsely, so its alert is held until the state has settled."""
    changes_with_time: bool = False
    """Its findings can end with no new snapshot, so workspaces that have one are judged again now and then."""
    succeeds_itself: bool = False
    """A finding that ends just as another of this rule opens is not announced as resolved."""
    uses_thresholds: bool = False
    """While one of its findings is open, `Thresholds` are eased so that it does not flap."""
    about_size: bool = False
    """Its findings are shown with the workspace's growth chart."""
