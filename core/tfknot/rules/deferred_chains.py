"""The steps from a pending change, through a deferred read, to the argument that it leaves unknown."""

from tfknot.formats.model import Block
from tfknot.graph.deferral import Wait
from tfknot.graph.flow import REPETITION, TRIGGER
from tfknot.graph.workspace import Workspace
from tfknot.report import Link
from tfknot.rules.loops import position


def cause_of(wait: Wait) -> str:
    """Completes "the read is deferred because ..."."""
    target = wait.reference.target if wait.reference else ""
    return {
        "module": f"{wait.holder} has depends_on for {target}",
        "depends_on": f"it has depends_on for {target}",
        "reference": f"it refers directly to {target}",
        "condition": "it has a condition, which makes all that it depends on count",
    }[wait.kind]


def deferral_link(workspace: Workspace, trigger: str, read: str, wait: Wait) -> Link:
    indirect = wait.reference and not (trigger + ".").startswith(
        (f"{wait.reference.target}.", f"{wait.reference.target}[")
    )
    reason = f"a change to {trigger} puts the read off until apply, because {cause_of(wait)}"
    origin = position(wait.reference) or workspace.graph.origin(wait.holder)
    return Link(
        source=trigger, target=read, reason=reason + (", which depends on it" if indirect else ""), origin=origin
    )


def value_link(
    workspace: Workspace,
    source: Block,
    block: Block,
    argument: str,
    consequence: str,
    names: tuple[str, str] | None = None,
) -> Link:
    """`names` gives the instance addresses of the two ends, where they are known."""
    route = workspace.flow.route(block, argument, source)
    between = [slot.node for slot, _ in reversed(route[:-1])]
    through = (
        f" through {', '.join(between)}" if between else "" if route else " through values that plan JSON does not show"
    )
    what = {REPETITION: "its count or for_each", TRIGGER: "its replace_triggered_by"}.get(argument, f"its {argument}")
    one, other = names or (source, block)
    reason = f"{other} takes {what} from {one}{through}, {consequence}"
    return Link(source=one, target=other, reason=reason, origin=position(route[0][1]) if route else "")
