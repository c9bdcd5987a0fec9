"""`workspace-cycle`: workspaces read each other, so none can be rebuilt first."""

from collections.abc import Iterable, Sequence

from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.report.links import WorkspaceLink
from tfknot.rules.rule import Rule
from tfknot.wording import listed

RULE = Rule(id="workspace-cycle", title="Workspaces read each other", needs=("fleet",))


def finding(members: Sequence[str], loop: Sequence[str], links: Iterable[WorkspaceLink]) -> Finding:
    """One for all the `members`. In the `loop` each reads the next, and `links` hold the data sources that do."""
    through = {(link.consumer, link.producer): link.address for link in links}
    steps = list(zip(loop, (*loop[1:], loop[0]), strict=True))
    advice = "Move what one of them takes from the other into a workspace that both read, or pass it as a variable."
    return Finding(
        # The first member holds the finding, so it outlives others joining or leaving the loop.
        id=finding_id(RULE.id),
        rule=RULE.id,
        severity="warning",
        summary=f"{listed(members)} read each other, so none of them can be rebuilt first.",
        why=(
            "Each applies today only because the other's state exists. In a new account or after a loss, the first "
            "plan fails, and no engine warns of that."
        ),
        addresses=tuple(members),
        loop=tuple(
            Link(
                source=consumer,
                target=producer,
                reason=f"{consumer} reads {producer} through {through[consumer, producer]}",
            )
            for consumer, producer in steps
        ),
        fixes=(Fix(kind="advice", summary=advice),),
    )
