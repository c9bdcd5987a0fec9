"""The gaps of a report that concern the plan as a whole: that the engine refuses it, or that its verdict is open."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tfknot.change import Proposal
from tfknot.evidence import Evidence
from tfknot.formats.model import Gap
from tfknot.report import Verdict
from tfknot.wording import listed, verb


def refusals(proposal: Proposal | None) -> Iterator[Gap]:
    """Why the engine refuses the plan, apart from a cycle, which is a finding."""
    if proposal is None or (plan := proposal.plan) is None:
        return
    if plan.prediction and (blocks := plan.prediction.protected):
        has = verb(blocks, "has", "have")
        message = f"The engine will refuse this plan: it destroys {listed(blocks)}, which {has} prevent_destroy."
        yield Gap("rejected", blocks[0], message)
    if plan.errored and not plan.prediction and proposal.verdict != "yes":
        message = "The engine marked this plan as failed, so it cannot be applied. The run's log has the error."
        yield Gap("rejected", "plan", message)


def with_open_verdict(gaps: Iterable[Gap], verdict: Verdict | None, evidence: Evidence) -> tuple[Gap, ...]:
    """Makes sure that a gap which stops a check says why a verdict is `unknown`."""
    found = tuple(gaps)
    if verdict != "unknown" or any(gap.hides_change for gap in found):
        return found
    if unmodelled := evidence.workspace.unmodelled:
        return tuple(replace(gap, hides_change=True) if gap in unmodelled else gap for gap in found)
    return (*found, Gap("verdict", "cycle", next(evidence.blind_spots(), None) or _in_doubt(evidence)))


def _in_doubt(evidence: Evidence) -> str:
    changes = evidence.plan.changes if evidence.plan else ()
    guessed = [
        item for item in changes if item.alternatives and {"create", "delete"} & {item.action, *item.alternatives}
    ]
    if not guessed:
        return "A cycle cannot be ruled out. A binary plan, or the state with its present configuration, would tell."
    blocks = listed(list(dict.fromkeys(item.block for item in guessed)))
    return f"A cycle cannot be ruled out, as it is in doubt which instances {blocks} will have: {guessed[0].doubt}."
