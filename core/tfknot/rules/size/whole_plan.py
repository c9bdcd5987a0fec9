"""The `slow-plan` findings about the time of a whole plan, as opposed to that of its change."""

from msgspec.structs import replace

from tfknot.fixes.slow_plans import NAMED_SHARE, plan_time_with_fixes
from tfknot.fixes.verifier import Verifier
from tfknot.report import Finding, Fix, PlanTime, TimeCause
from tfknot.report.history import CHANGE_ID, EVERY_PLAN_ID
from tfknot.rules.rule import Fixable, Subject
from tfknot.wording import duration, listed

# However low the threshold, a plan that is all start-up leaves nothing to change.
_LEAST_TO_GAIN_SECONDS = 1


def plan_time_of(subject: Subject) -> PlanTime:
    return subject.result.cost.report()


def every_plan(subject: Subject) -> Fixable | None:
    """The time that is paid with no change at all."""
    time = subject.shared(plan_time_of)
    causes = [cause for cause in time.causes if cause.kind != "change"]
    return _finding(subject, EVERY_PLAN_ID, "Every plan, even with no change,", time.unchanged_seconds, causes)


def this_plan(subject: Subject) -> Fixable | None:
    """For a plan that is slow only as the sum of its change and the rest."""
    time = subject.shared(plan_time_of)
    return _finding(subject, CHANGE_ID, "This plan", time.estimated_seconds, list(time.causes))


def _finding(subject: Subject, identity: str, what: str, seconds: float, causes: list[TimeCause]) -> Fixable | None:
    severity = subject.thresholds.severity(seconds)
    if severity is None or sum(cause.seconds for cause in causes if cause.kind != "start") < _LEAST_TO_GAIN_SECONDS:
        return None
    time = subject.shared(plan_time_of)
    named = [cause for cause in causes if cause.seconds >= NAMED_SHARE * seconds] or causes[:1]
    busy = duration(seconds) + (" or more" if time.partial else "") + (" (extrapolated)" if time.extrapolated else "")

    def fixes(verifier: Verifier) -> tuple[Fix, ...]:
        causes = plan_time_with_fixes(verifier, subject.thresholds).causes
        return _fixes([cause for cause in causes if replace(cause, fixes=()) in named])

    finding = Finding(
        id=identity,
        rule="slow-plan",
        severity=severity,
        summary=f"{what} keeps {subject.workspace.engine} busy for {busy}: {_blame(named[0])}.",
        why=" ".join(f"{cause.summary} That takes {duration(cause.seconds)}{_place(cause)}." for cause in named),
        addresses=tuple(dict.fromkeys(filter(None, (part for item in named for part in (item.address, item.target))))),
    )
    return Fixable(finding, fixes)


def _blame(cause: TimeCause) -> str:
    who = listed([cause.address, f"{cause.others:,} more"] if cause.others else [cause.address])
    return {
        "block-read": f"all of {cause.target} is rebuilt for each reference from {who}",
        "module-read": f"all of {cause.target} is rebuilt for each reference from {who}",
        "for-each": f"the for_each of {who} is evaluated again for each instance",
        "distinct": f"distinct() in {who} compares every pair of items",
        "module-depends-on": f"the depends_on of {who} names a whole module",
        "dependencies": "its resources have long chains of dependencies",
        "module-calls": "it has many module calls and variables",
        "blocks": "it has very many resources",
        "instances": "it has very many instances",
        "change": "it changes very many instances",
        "start": "its providers are slow to start",
    }[cause.kind]


def _place(cause: TimeCause) -> str:
    return f" ({cause.file}:{cause.line})" if cause.file else ""


def _fixes(causes: list[TimeCause]) -> tuple[Fix, ...]:
    fixes = dict.fromkeys(fix for cause in causes for fix in cause.fixes)
    advice = Fix(kind="advice", summary="Move part of the instances to another workspace.")
    return tuple(sorted(fixes, key=lambda fix: (fix.kind == "split", fix.kind == "upgrade"))) or (advice,)
