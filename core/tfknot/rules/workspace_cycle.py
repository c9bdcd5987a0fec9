"""`workspace-cycle`: workspaces read each other, so none can be rebuilt first."""

from collections.abc import Iterator

from tfknot.fixes.verifier import advice
from tfknot.report import Finding, Link, finding_id
from tfknot.rules.rule import FleetSubject, Rule
from tfknot.wording import listed


def find(subject: FleetSubject) -> Iterator[Finding]:
    if not (cycle := subject.cycle):
        return
    remedy = "Move what one of them takes from the other into a workspace that both read, or pass it as a variable."
    loop = []
    for link in cycle.path:
        reason = f"{link.consumer} reads {link.producer} through {link.address}"
        loop.append(Link(source=link.consumer, target=link.producer or "", reason=reason))
    yield Finding(
        # The id names no member, so the finding outlives others joining or leaving the cycle.
        id=finding_id(RULE.id),
        rule=RULE.id,
        severity="warning",
        summary=f"{listed(cycle.members)} read each other, so none of them could be created before the others.",
        why=(
            "Each applies today only because the other's state exists. In a new account, or after losing a state, "
            "the first plan fails."
        ),
        addresses=cycle.members,
        loop=tuple(loop),
        fixes=(advice(remedy),),
    )


RULE = Rule(id="workspace-cycle", title="Workspaces read each other", scope="fleet", find=find)
