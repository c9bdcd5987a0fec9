"""What a simulated result takes for granted."""

from collections.abc import Sequence

from tfknot.addrs import is_within
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.whatif import AssumedChange, Dependents
from tfknot.graph.workspace import WorkspaceGraph

REPLACED_IF_NEEDED = "Dependents are replaced too, unless their provider is known to update them in place."
_DEPENDENTS = {
    "replace": "Dependents are replaced too.",
    "update": "Dependents are updated in place.",
    "unchanged": "Dependents do not change.",
}


def assumption(
    workspace: WorkspaceGraph, changes: ChangeSet, edits: Sequence[AssumedChange], dependents: Dependents
) -> str | None:
    followers = (item for item in changes.planned if item.managed and item.action not in ("no-op", "delete", "forget"))
    actions = {
        item.action for item in followers if not any(is_within(item.block, edit.address.block) for edit in edits)
    }
    parts = [_DEPENDENTS[dependents]] if actions or dependents == "unchanged" else []
    if dependents == "replace" and "update" in actions:
        parts = [_DEPENDENTS["update"] if len(actions) == 1 else REPLACED_IF_NEEDED]
    removed = [item for item in changes.planned if item.action == "delete" and item.create_before_destroy]
    if any(name in workspace.undeclared for item in removed for name in item.dependencies):
        parts.append(
            "A resource inherits create_before_destroy from its dependents and does not set it itself. The state "
            "does not show which is the case."
        )
    return " ".join(parts) or None
