"""What a rule is, and what it is given to look at."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from tfknot.addrs import Resource
from tfknot.cost.sizes import Replacement, Sizes
from tfknot.cost.slowest_replacement import slowest_replacement
from tfknot.fixes.verifier import Verifier
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.whatif import what_if_of
from tfknot.graph.upgrades import upgraded_calls
from tfknot.graph.workspace import Workspace
from tfknot.model import Configuration
from tfknot.options import Thresholds
from tfknot.planning.planner import Planner, StructuralPlanner
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.planning.sharing import SharesWork
from tfknot.report import Finding, Fix

Need = Literal["state", "configuration", "changes", "history", "fleet"]
"""`changes` are those of a plan. `history` is a workspace's earlier snapshots, and `fleet` the other workspaces."""


class Note(NamedTuple):
    """A remark for the report's notes, such as that a search stopped early."""

    text: str


class Fixable(NamedTuple):
    """A finding, and the search for its fixes. That search is costly, so it runs only where the finding is shown."""

    finding: Finding
    find_fixes: Callable[[Verifier], Iterable[Fix]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject(SharesWork):
    """What a rule looks at: one workspace and its plan. It holds no attribute value."""

    result: PlanResult
    """The proposed change. For a state or a configuration alone it has no changes."""
    planner: Planner
    thresholds: Thresholds
    base: Configuration | None = None
    """The configuration that was last applied, where the caller gave it."""

    @property
    def workspace(self) -> Workspace:
        """With the state as it is stored."""
        return self.result.evidence.before_refresh

    @property
    def ahead(self) -> Workspace:
        """Once the plan is applied, which is where future risks count. With no plan, the same as `workspace`."""
        return self.result.ahead

    @cached_property
    def future(self) -> Planner:
        """Simulates a change that comes after this one. That is cheap enough to search through many."""
        return StructuralPlanner(self.result.evidence.with_workspace(self.ahead))

    @cached_property
    def upgraded(self) -> frozenset[str]:
        """The calls of registry and git modules that the change takes to another version."""
        return upgraded_calls(self.workspace, self.base)

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(self.result.evidence.starting_state)

    @cached_property
    def slowest_replacement(self) -> Replacement | None:
        def predict(block: Resource) -> ChangeSet | None:
            result = self.planner.predict(Scenario(what_ifs=(what_if_of("replace", block),)))
            return result.most_disruptive_changes if result else None

        workspace = self.workspace
        by_state = self.sizes.worst_case(workspace)
        if by_state and workspace.shows_references:
            return slowest_replacement(workspace, by_state.block, predict)
        return by_state

    def is_open_to_change(self, address: str) -> bool:
        """Whether this is the team's own code, or stands in a module whose version the change moves."""
        return self.workspace.ownership.remote_call(address) in ("", *self.upgraded)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A kind of finding: its id, how to find it, and how the service treats its alerts."""

    id: str
    title: str
    """Heads an alert."""
    needs: tuple[Need, ...] = ()
    """The rule runs only where all of these are at hand."""
    find: Callable[[Subject], Iterable[Finding | Fixable | Note]] | None = None
    """None for a rule that needs `history` or `fleet`: whoever holds those calls the rule's module."""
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
