"""`stale-dependency`: what the state stores is at odds with itself or with the configuration."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.report import Finding
from tfknot.rules.cycles.helpers.risks import search
from tfknot.rules.cycles.helpers.stale import mismatches, told_by
from tfknot.rules.rule import Rule, Subject


def find(subject: Subject) -> Iterator[Finding]:
    """A mismatch behind the change's cycle is left to that finding. Any other shows the risk that it brings."""
    failure = subject.proposal.failure if subject.proposal else None
    in_cycle = {node.name for knot in failure.outcome.knots for node in knot} if failure else set()
    found = subject.shared(search)
    is_searched = found.is_complete and subject.ahead is subject.workspace
    risks = {told_by(cause): risk for cause, risk in reversed(found.risks.items())}
    for cause, finding in subject.shared(mismatches).items():
        if not in_cycle.isdisjoint(finding.addresses):
            continue
        if cause in risks:
            yield _with_risk(finding, risks[cause])
        elif finding.pattern != "unflagged" or not is_searched:
            yield finding
        elif any(map(subject.is_open_to_change, finding.addresses)):
            yield replace(finding, severity="info")


RULE = Rule(id="stale-dependency", title="Stale dependency", needs=("state",), find=find, waits_for_apply=True)


def _with_risk(finding: Finding, risk: Finding) -> Finding:
    tried = tuple(fix for fix in risk.fixes if fix.simulated)
    catches_up = any(fix.kind == "apply-first" for fix in tried)
    return replace(
        finding,
        why=f"{finding.why} For example, {risk.summary[0].lower()}{risk.summary[1:]}",
        addresses=tuple(dict.fromkeys((*finding.addresses, *risk.addresses))),
        fixes=tried if catches_up else (*finding.fixes, *tried),
        loop=risk.loop,
        scenario=risk.scenario,
        assumes=risk.assumes,
    )
