"""Predicts a change that nobody has proposed yet, to check a warning against it."""

from collections.abc import Sequence
from typing import NamedTuple

from tfknot.errors import InputError
from tfknot.evidence import gather
from tfknot.graph.changes.alternatives import Alternative, alternatives
from tfknot.graph.changes.change_set import ChangeSet, from_plan
from tfknot.graph.changes.request import Request
from tfknot.graph.changes.whatif import Edit
from tfknot.graph.workspace import Workspace
from tfknot.inputs import Inputs


class Foreseen(NamedTuple):
    workspace: Workspace
    """With the refreshed state."""
    changes: ChangeSet
    alternatives: tuple[Alternative, ...]

    @property
    def heaviest(self) -> ChangeSet:
        """With a replacement wherever an instance changes and it is not known how."""
        plausible = (other.changes for other in self.alternatives if other.is_plausible)
        return max((self.changes, *plausible), key=_destroyed)


def foresee(inputs: Inputs, edits: Sequence[Edit]) -> Foreseen | None:
    """None without a state's and a configuration's values, or where the prediction misses part of the plan."""
    if inputs.planner is None:
        return None
    try:
        evidence = gather(inputs, inputs.planner.predict(Request(edits)))
    except InputError:
        # Such as a limit that the change itself stays below.
        return None
    plan, workspace = evidence.plan, evidence.workspace
    if plan is None or plan.errored or workspace.graph.missing_modules:
        return None
    return Foreseen(workspace, from_plan(plan, workspace.state, workspace.graph), tuple(alternatives(workspace, plan)))


def _destroyed(changes: ChangeSet) -> int:
    return sum(len(item.keys) * item.destroy_nodes(True) for item in changes.planned)
