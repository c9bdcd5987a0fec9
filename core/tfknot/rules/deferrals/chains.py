"""The steps from a pending change, through a deferred read, to the argument that it leaves unknown."""

from collections.abc import Iterable

from tfknot.addrs import is_within, without_keys
from tfknot.graph.apply.cycles import position
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.configuration.flow import REPETITION, TRIGGER
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.report import Link
from tfknot.wording import listed

DELAYS_TOO = "which delays that data source too"
MUST_BE_KNOWN = "which must be known at plan time"
_SHOWN_LINKS = 12


def cause_of(wait: Wait) -> str:
    """Completes "the read is deferred because ..."."""
    return {
        "module": f"{wait.holder} has depends_on for {wait.target}",
        "depends_on": f"the data source has depends_on for {wait.target}",
        "reference": f"the data source refers directly to {wait.target}",
        "condition": "the data source has a precondition or postcondition, which makes it wait for all its "
        "dependencies",
    }[wait.kind]


def deferral_link(workspace: WorkspaceGraph, trigger: str, read: str, wait: Wait) -> Link:
    reason = f"a change to {trigger} delays {read} until apply, because {cause_of(wait)}"
    if wait.target and not is_within(without_keys(trigger), wait.target):
        reason += ", which depends on what changes"
    origin = position(wait.reference) or workspace.graph.origin(wait.holder)
    return Link(source=trigger, target=read, reason=reason, origin=origin)


def value_link(workspace: WorkspaceGraph, source: str, target: str, argument: str, consequence: str) -> Link:
    """The two ends are blocks or instances."""
    route = workspace.flow.route(without_keys(target), argument, without_keys(source))
    between = list(dict.fromkeys(slot.node for slot, _ in reversed(route[:-1])))
    through = f" through {listed(between)}" if between else ""
    if not route and not workspace.graph.configuration.complete:
        through = ", probably (plan JSON omits the references in between)"
    what = "count or for_each" if argument == REPETITION else argument
    uses = "has replace_triggered_by for" if argument == TRIGGER else f"takes its {what} from"
    origin = position(route[0][1]) if route else ""
    return Link(source=source, target=target, reason=f"{target} {uses} {source}{through}, {consequence}", origin=origin)


def shortened(links: Iterable[Link]) -> tuple[Link, ...]:
    """One link for each pair of blocks, and no more than a person will read."""
    found: dict[tuple[str, str], Link] = {}
    for link in links:
        found.setdefault((without_keys(link.source), without_keys(link.target)), link)
        if len(found) == _SHOWN_LINKS:
            break
    return tuple(found.values())
