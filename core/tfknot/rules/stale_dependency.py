"""`stale-dependency`: what the state stores is at odds with itself or with the configuration."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.fixes.verifier import Verifier
from tfknot.grouping import unique
from tfknot.report import Finding, Fix
from tfknot.rules.cycle_search.risks import search, told_by
from tfknot.rules.cycle_search.stale import mismatches
from tfknot.rules.rule import Fixable, Rule, Subject


def find(subject: Subject) -> Iterator[Finding | Fixable]:
    """A mismatch behind the change's cycle is left to that finding. Any other shows the risk that it brings."""
    cycle = subject.result.apply_cycle
    in_cycle = {node.name for node in cycle.outcome.nodes} if cycle else set()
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


RULE = Rule(
    id="stale-dependency",
    title="Stale dependency",
    scope="workspace",
    needs=("state",),
    find=find,
    waits_for_apply=True,
)


def _with_risk(finding: Finding, risk: Fixable) -> Fixable:
    def fixes(verifier: Verifier) -> list[Fix]:
        tried = [fix for fix in risk.find_fixes(verifier) if fix.simulated]
        catches_up = any(fix.kind == "apply-first" for fix in tried)
        return tried if catches_up else [*finding.fixes, *tried]

    example = risk.finding
    combined = replace(
        finding,
        why=f"{finding.why} For example, {example.summary[0].lower()}{example.summary[1:]}",
        addresses=unique((*finding.addresses, *example.addresses)),
        loop=example.loop,
        scenario=example.scenario,
        assumes=example.assumes,
    )
    return Fixable(combined, fixes)
