"""`slow-plan`: every plan, this change, or the worst case will stall the engine."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from tfknot.addrs import Resource, short_provider
from tfknot.cost.change import ChangeWork, estimate
from tfknot.cost.sizes import Replacement, heaviest_block_pairs
from tfknot.engine import Engine
from tfknot.fixes.slow_changes import SlowChangeFixes
from tfknot.fixes.slow_plans import NAMED_SHARE, plan_time_with_fixes
from tfknot.fixes.verifier import Verifier, advice, at
from tfknot.graph.census import by_providers
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.grouping import unique
from tfknot.model import Diagnostic
from tfknot.report import Finding, Fix, Pair, PlanTime, Step, TimeCause, finding_id
from tfknot.report.history import CHANGE_ID, EVERY_PLAN_ID
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import amount, counted, duration, listed

# The share of the cost from which two blocks are named as its cause.
_STANDS_OUT = 0.02
# The share of a slow plan from which the replacement in it is to blame.
_SHARE_OF_A_SUM = 0.25
# However low the threshold, a plan that is all start-up leaves nothing to change.
_LEAST_TO_GAIN_SECONDS = 1


def find(subject: Subject) -> Iterator[Fixable]:
    result, engine = subject.result, subject.workspace.engine
    time, slowest = result.cost.report(), subject.slowest_replacement
    change = _of_changes(subject, None) if result.is_change else None
    # This is the time that is paid with no change at all.
    unchanged = [cause for cause in time.causes if cause.kind != "change"]
    every_plan = _of_whole_plan(subject, time, EVERY_PLAN_ID, time.unchanged_seconds, unchanged)
    if not (change or every_plan):
        # A plan can be slow only as the sum of its change and the rest.
        change = _of_whole_plan(subject, time, CHANGE_ID, time.estimated_seconds, time.causes)
    yield from filter(None, (change, every_plan))
    # A change that is as slow as the worst case has said it all.
    reported = estimate(engine, result.load).seconds
    if slowest and (not change or reported < 0.9 * slowest.seconds):
        yield from filter(None, [_of_changes(subject, slowest, 0 if every_plan else time.unchanged_seconds)])


RULE = Rule(id="slow-plan", title="Slow plan", scope="workspace", find=find, uses_thresholds=True, about_size=True)


def _of_changes(subject: Subject, worst_case: Replacement | None, unchanged_seconds: float = 0) -> Fixable | None:
    """Without a `worst_case`, the changes are a plan's or a what-if's.

    `unchanged_seconds` is the rest of the plan, which counts where only the sum is slow.
    """
    result, thresholds = subject.result, subject.thresholds
    replaced, changes, load, *_ = worst_case or (None, result.changes, result.load)
    workspace = subject.workspace if worst_case else result.workspace
    engine = workspace.engine
    cost = estimate(engine, load)
    severity, on_top = thresholds.severity(cost.seconds), ""
    if severity is None and cost.seconds >= _SHARE_OF_A_SUM * (cost.seconds + unchanged_seconds):
        severity = thresholds.severity(cost.seconds + unchanged_seconds)
        on_top = f", on top of {duration(unchanged_seconds)} for any plan"
    if severity is None:
        return None
    unchecked = estimate(engine, replace(load, checks=0, walked_edges=0))
    by_crossing = load.checks > 0 and unchecked.seconds < 0.9 * cost.seconds
    pair, providers = _blame(changes, by_crossing) if load.destroy_edges else (None, None)
    lead = f"Replacing {replaced} would keep" if replaced else "This change keeps"
    summary = f"{lead} {engine} busy for {duration(cost.seconds)}{' (extrapolated)' if cost.extrapolated else ''}"
    summary += on_top
    one, other = map(short_provider, providers) if providers else ("", "")
    if pair and providers:
        summary += f": {pair.dependent} (provider {one}) depends on {pair.dependency} (provider {other})"
    elif pair:
        summary += f": {pair.dependent} depends on {pair.dependency}"
    elif providers:
        summary += f": many resources of provider {one} depend on resources of provider {other}"

    def fixes(verifier: Verifier) -> list[Fix]:
        about = verifier.about_changes(changes, workspace) if replaced else verifier
        return SlowChangeFixes(about, load).fixes(pair, providers)

    blamed = (pair.dependency, pair.dependent) if pair else ()
    assumed = "dependents-replaced-if-needed" if workspace.shows_references else "dependents-replaced"
    finding = Finding(
        # One id for the worst case, so that two blocks trading first place raise no new alert.
        id=finding_id("slow-plan", "worst-case") if replaced else CHANGE_ID,
        rule="slow-plan",
        severity=severity,
        summary=summary + ".",
        why=_why(engine, load, pair, crossing=providers is not None),
        addresses=unique(filter(None, (replaced, *blamed, *(providers or ())))),
        scenario=(Step("replace", replaced),) if replaced else UNSET,
        assumes=Diagnostic.of(assumed).message() if replaced else None,
    )
    return Fixable(finding, fixes)


def _why(engine: Engine, load: ChangeWork, pair: Pair | None, *, crossing: bool) -> str:
    instances = counted(load.instances, "changing instance")
    if not load.destroy_edges:
        return f"There are {instances}, and for each {engine.title} goes through the whole list of changes."
    why = (
        f"To destroy in the right order, {engine.title} adds {counted(load.destroy_edges, 'edge')} to its graph, "
        f"between {instances}."
    )
    if crossing and load.checks:
        searched = "the whole graph" if engine.behaviour.cross_provider_check == "whole-graph" else "part of the graph"
        why += (
            f" {amount(load.checks)} of them cross provider configurations, and for each it searches {searched} "
            "for a cycle."
        )
    if pair:
        return f"{why} These two resources alone form {counted(pair.edges, 'pair')} of instances."
    return f"{why} No single pair of resources causes most of them."


def _blame(changes: ChangeSet, by_crossing: bool) -> tuple[Pair | None, tuple[str, str] | None]:
    """The two blocks that cost most and, where that is because they cross providers, the two configurations."""
    census = changes.changing
    totals = by_providers(census.own_rows)
    crossing = Counter({(one, other): pairs for (one, other), pairs in totals.items() if one != other})

    def weight(pair: Pair) -> int:
        return pair.cross_provider_edges if by_crossing else pair.edges

    pair = max(heaviest_block_pairs(census, by_crossing), key=weight, default=None)
    total = crossing.total() if by_crossing else sum(totals.values())
    if pair is None or weight(pair) < _STANDS_OUT * total:
        return None, crossing.most_common(1)[0][0] if by_crossing and crossing else None
    own = [row for row in census.rows_of(Resource(pair.dependent)) if row.dependency == pair.dependency]
    heaviest = max(own, key=lambda row: (row.provider != row.dependency_provider, row.pairs))
    return pair, (heaviest.provider, heaviest.dependency_provider) if pair.cross_provider_edges else None


def _of_whole_plan(
    subject: Subject, time: PlanTime, identity: str, seconds: float, causes: Sequence[TimeCause]
) -> Fixable | None:
    severity = subject.thresholds.severity(seconds)
    if severity is None or sum(cause.seconds for cause in causes if cause.kind != "start") < _LEAST_TO_GAIN_SECONDS:
        return None
    what = "This plan" if identity == CHANGE_ID else "Every plan, even with no change,"
    named = [cause for cause in causes if cause.seconds >= NAMED_SHARE * seconds] or causes[:1]
    busy = duration(seconds) + (" or more" if time.partial else "") + (" (extrapolated)" if time.extrapolated else "")

    def fixes(verifier: Verifier) -> list[Fix]:
        causes = plan_time_with_fixes(verifier, subject.thresholds).causes
        found = unique(fix for cause in causes if replace(cause, fixes=()) in named for fix in cause.fixes)
        in_order = sorted(found, key=lambda fix: (fix.kind == "split", fix.kind == "upgrade"))
        return in_order or [advice("Move part of the instances to another workspace.")]

    finding = Finding(
        id=identity,
        rule="slow-plan",
        severity=severity,
        summary=f"{what} keeps {subject.workspace.engine} busy for {busy}: {_in_words(named[0])}.",
        why=" ".join(f"{cause.summary} That takes {duration(cause.seconds)}{at(cause)}." for cause in named),
        addresses=unique(filter(None, (part for item in named for part in (item.address, item.target)))),
    )
    return Fixable(finding, fixes)


def _in_words(cause: TimeCause) -> str:
    who = listed([cause.address, f"{cause.others:,} more"] if cause.others else [cause.address])
    return {
        "block-read": f"all instances of {cause.target} are evaluated again for each reference from {who}",
        "module-read": f"all instances of {cause.target} are evaluated again for each reference from {who}",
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
