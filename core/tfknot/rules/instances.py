"""Words the instances that a change destroys, and why it does."""

from collections.abc import Sequence

from tfknot.model import ResourceChange
from tfknot.planning.result import PlanResult
from tfknot.wording import counted, listed, verb

_REASONS = {
    "replace_because_tainted": "It is tainted, so it is replaced.",
    "replace_by_request": "-replace asks for its replacement.",
    "replace_by_triggers": "Its replace_triggered_by names something that changes.",
}


def named(changes: Sequence[ResourceChange]) -> str:
    """The changes are those of one resource."""
    first = changes[0]
    if len(changes) > 1:
        return f"{first.address} and {counted(len(changes) - 1, 'more instance')}"
    return f"a deposed object of {first.address}" if first.deposed else str(first.address)


def _forcing(changes: Sequence[ResourceChange], *, unknown: bool) -> list[str]:
    forcing = (item for change in changes for item in change.forcing if item.path and item.unknown == unknown)
    return list(dict.fromkeys(item.path[0] for item in forcing))


def cause_of_destruction(changes: Sequence[ResourceChange], result: PlanResult) -> str:
    first = changes[0]
    if first.deposed:
        return "An earlier apply replaced this object, and stopped before it had destroyed it."
    if result.changes.destroy:
        return "This is a destroy plan."
    if first.action == "delete":
        gone = "its resource" if first.block in result.workspace.orphans else "this instance"
        return f"It is in the state, but the configuration no longer has {gone}."
    if names := _forcing(changes, unknown=False):
        return f"Its {listed(names)} {verb(names, 'changes', 'change')}, which the provider cannot do in place."
    if names := _forcing(changes, unknown=True):
        return f"Its {listed(names)} {verb(names, 'is', 'are')} not known until apply, which forces a replacement."
    if first.attributes and first.reason not in _REASONS:
        return f"A change of {listed(first.attributes)} forces a replacement."
    return _REASONS.get(first.reason, "The plan does not say which argument forces the replacement.")
