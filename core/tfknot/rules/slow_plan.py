"""`slow-plan`: every plan, this change, or the worst case will stall the engine."""

from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from tfknot.addrs import Resource, short_provider
from tfknot.cost.change import ChangeWork, estimate
from tfknot.cost.sizes import heaviest_block_pairs
from tfknot.engine import Engine
from tfknot.fixes.slow_changes import SlowChangeFixes
from tfknot.fixes.verifier import Verifier
from tfknot.graph.census import by_providers
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Diagnostic
from tfknot.options import Thresholds
from tfknot.report import Finding, Fix, Pair, Step, finding_id
from tfknot.report.history import CHANGE_ID
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.rules.size import whole_plan
from tfknot.wording import amount, counted, duration

# The share of the cost from which two blocks are named as its cause.
_STANDS_OUT = 0.02
# The share of a slow plan from which the replacement in it is to blame.
_SHARE_OF_A_SUM = 0.25


def find(subject: Subject) -> Iterator[Fixable]:
    result, thresholds, engine = subject.result, subject.thresholds, subject.workspace.engine
    reported_seconds = None
    if result.is_change and (finding := _judge(result.workspace, result.changes, result.load, thresholds, None)):
        reported_seconds = estimate(engine, result.load).seconds
        yield finding
    if every_plan := whole_plan.every_plan(subject):
        yield every_plan
    elif reported_seconds is None and (finding := whole_plan.this_plan(subject)):
        reported_seconds = estimate(engine, result.load).seconds
        yield finding
    if subject.slowest_replacement:
        block, changes, load = subject.slowest_replacement
        # A change that is as slow as the worst case has said it all.
        if reported_seconds is not None and reported_seconds >= 0.9 * estimate(engine, load).seconds:
            return
        unreported = 0 if every_plan else subject.shared(whole_plan.plan_time_of).unchanged_seconds
        if finding := _judge(subject.workspace, changes, load, thresholds, block, unchanged_seconds=unreported):
            yield finding


RULE = Rule(id="slow-plan", title="Slow plan", scope="workspace", find=find, uses_thresholds=True, about_size=True)


def _judge(
    workspace: WorkspaceGraph,
    changes: ChangeSet,
    load: ChangeWork,
    thresholds: Thresholds,
    replaced: Resource | None,
    unchanged_seconds: float = 0,
) -> Fixable | None:
    """`replaced` names the block of the worst case; without it the changes are a plan's or a what-if's.

    `unchanged_seconds` is the rest of the plan, which counts where only the sum is slow.
    """
    engine = workspace.engine
    cost = estimate(engine, load)
    severity, on_top = thresholds.severity(cost.seconds), ""
    if severity is None and cost.seconds >= _SHARE_OF_A_SUM * (cost.seconds + unchanged_seconds):
        severity = thresholds.severity(cost.seconds + unchanged_seconds)
        on_top = f", on top of {duration(unchanged_seconds)} for any plan"
    if severity is None:
        return None
    by_crossing = load.checks > 0 and _checks_dominate(workspace, load)
    pair, providers = _blame(changes, by_crossing) if load.destroy_edges else (None, None)
    subject = f"Replacing {replaced} would keep" if replaced else "This change keeps"
    summary = f"{subject} {engine} busy for {duration(cost.seconds)}{' (extrapolated)' if cost.extrapolated else ''}"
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

    finding = Finding(
        # One id for the worst case, so that two blocks trading first place raise no new alert.
        id=finding_id("slow-plan", "worst-case") if replaced else CHANGE_ID,
        rule="slow-plan",
        severity=severity,
        summary=summary + ".",
        why=_why(engine, load, pair, crossing=providers is not None),
        addresses=tuple(
            dict.fromkeys(
                filter(None, (replaced, *((pair.dependency, pair.dependent) if pair else ()), *(providers or ())))
            )
        ),
        scenario=(Step("replace", replaced),) if replaced else UNSET,
        assumes=_assumption(workspace) if replaced else None,
    )
    return Fixable(finding, fixes)


def _assumption(workspace: WorkspaceGraph) -> str:
    return Diagnostic.of(
        "dependents-replaced-if-needed" if workspace.shows_references else "dependents-replaced"
    ).message()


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
    return f"{why} No two resources stand out."


def _checks_dominate(workspace: WorkspaceGraph, load: ChangeWork) -> bool:
    unchecked = replace(load, checks=0, walked_edges=0)
    return estimate(workspace.engine, unchecked).seconds < 0.9 * estimate(workspace.engine, load).seconds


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
