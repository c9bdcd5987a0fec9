"""What a rule is, and what it is given to look at."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from tfknot.change import Proposal
from tfknot.cost.sizes import Replacement
from tfknot.foresight import Foreseen
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.whatif import Edit
from tfknot.graph.configuration.loops import ConfigurationLoops
from tfknot.graph.workspace import Workspace
from tfknot.options import Thresholds
from tfknot.patching.editor import Editor
from tfknot.report import Finding

if TYPE_CHECKING:
    from tfknot.prediction.planner import Planner

Need = Literal["state", "configuration", "changes", "history", "fleet"]
"""`changes` are those of a plan. `history` is a workspace's earlier snapshots, and `fleet` the other workspaces."""
T = TypeVar("T")


class Note(NamedTuple):
    """A remark for the report's notes, such as that a search stopped early."""

    text: str


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One workspace, and the change that is proposed for it. It holds no attribute value."""

    workspace: Workspace
    """With the state as it is stored."""
    ahead: Workspace
    """Once the plan is applied, which is where future risks count. Without a plan, the same as `workspace`."""
    loops: ConfigurationLoops
    proposal: Proposal | None
    costliest_replacement: Replacement | None
    thresholds: Thresholds
    editor: Editor
    """Tries an edit of the configuration on top of the change."""
    upgraded: frozenset[str]
    """The calls of registry and git modules that the change takes to another version."""
    foresee: Callable[[Sequence[Edit]], Foreseen | None]
    """Predicts a what-if. Each call costs as much as the prediction of the change."""
    planner: "Planner | None" = None
    """Predicts the plan again, with a what-if or an edit. Only where a state and its next configuration were given."""
    _shared: dict[object, Any] = field(default_factory=dict)

    @property
    def planned(self) -> ChangeSet | None:
        """The changes of a saved or a predicted plan. None for a what-if that had no values to go by."""
        return self.proposal.changes if self.proposal and self.proposal.plan else None

    @property
    def has_cycle(self) -> bool:
        return bool(self.loops or (self.proposal and self.proposal.failure))

    def is_open_to_change(self, address: str) -> bool:
        """Whether this is the team's own code, or stands in a module whose version the change moves."""
        return self.workspace.ownership.remote_call(address) in ("", *self.upgraded)

    def shared(self, compute: "Callable[[Subject], T]") -> T:
        """For work that several rules need: it is done once."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: str
    title: str
    """Heads an alert."""
    needs: tuple[Need, ...] = ()
    """The rule runs only where all of these are at hand."""
    find: Callable[[Subject], Iterable[Finding | Note]] | None = None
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
