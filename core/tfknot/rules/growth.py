"""The `growth` rule: the date on which a workspace passes a budget, and the apply that made it jump."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from tfknot.report import BlockSize, Contributors, Finding, Fix, Measure, PlanTime
from tfknot.report.history import TIME_MEASURES, TREND_ID, Forecast, Point, comparable, jump_id
from tfknot.rules.rule import HistorySubject, Rule
from tfknot.rules.size.jumps import POWER, in_latest_model, jumps, limits_of
from tfknot.rules.size.trend import WINDOWS, Trend, rising_trends
from tfknot.wording import duration

_DAY = timedelta(days=1)
_FARTHEST_FORECAST_DAYS = 730
_JUMP_STANDS = timedelta(days=7)
_NAME: dict[Measure, str] = {
    "edges": "the number of dependencies",
    "cross_alias_edges": "the number of dependencies between provider aliases",
    "worst_case_seconds": "the time to plan the slowest replacement",
    "plan_seconds": "the plan time",
}


def find(subject: HistorySubject) -> Iterator[Finding | Forecast]:
    if not subject.points:
        return
    history, budgets = in_latest_model(sorted(subject.points, key=lambda point: point.at)), subject.budgets
    # The store's clock may be ahead of the caller's.
    now = max(subject.now, history[-1].at)
    limits, is_open = limits_of(budgets), TREND_ID in subject.open_ids
    judged = [
        _forecast(points, measure, budget, budgets.horizon_days, now, is_open)
        for measure, budget in limits.items()
        if (points := comparable(history, measure))
    ]
    yield from (forecast for forecast, _ in judged)
    if due := [forecast for forecast, is_due in judged if is_due]:
        first = min(due, key=lambda forecast: forecast.passes_at or now + _FARTHEST_FORECAST_DAYS * _DAY)
        yield _trend_finding(first, comparable(history, first.measure), now, subject)
    if jump := next(jumps(history, budgets, limits, now - _JUMP_STANDS), None):
        yield _jump_finding(*jump, subject)


RULE = Rule(
    id="growth",
    title="Growth",
    scope="history",
    find=find,
    changes_with_time=True,
    succeeds_itself=True,
    about_size=True,
)


def _forecast(
    history: Sequence[Point], measure: Measure, budget: float, horizon: float, now: datetime, is_open: bool
) -> tuple[Forecast, bool]:
    """The forecast, and whether it calls for a finding."""
    days = [(point.at - now) / _DAY for point in history]
    values = [getattr(point, measure) for point in history]
    current = values[-1]
    over = current > budget
    trends = _trends(days, values, measure, lenient=is_open)
    if is_open:
        due = current > 0.95 * budget or _was_due_lately(days, values, measure, budget, 2 * horizon)
    else:
        # A few days of building a new workspace say little about the coming months.
        due = any(
            trend.days_until(budget, min(current, trend.level)) <= min(horizon, 4 * trend.days_seen) for trend in trends
        )
    passes_at = None
    curve: tuple[tuple[datetime, float], ...] = ()
    if trends:
        trend = min(trends, key=lambda trend: trend.days_until(budget, current))
        left = trend.days_until(budget, current)
        passes_at = now + left * _DAY if left <= _FARTHEST_FORECAST_DAYS else None
        reach = max(14, 1.1 * left) if left <= max(WINDOWS) else min(horizon, _FARTHEST_FORECAST_DAYS)
        curve = tuple((now + reach * n / 12 * _DAY, trend.after(reach * n / 12, current)) for n in range(13))
    last_within = max((index for index, value in enumerate(values) if value <= budget), default=-1)
    forecast = Forecast(
        measure=measure,
        budget=budget,
        current=current,
        over=over,
        passes_at=history[last_within + 1].at if over else passes_at,
        curve=curve,
        was_always_over=last_within < 0,
    )
    return forecast, due


def _trends(days: Sequence[float], values: Sequence[float], measure: Measure, *, lenient: bool) -> list[Trend]:
    trends = rising_trends(days, values, POWER[measure], lenient=lenient)
    # A fall to under half of the trend is a repair, after which the old pace says nothing.
    return [trend for trend in trends if values[-1] >= trend.level / 2]


def _was_due_lately(
    days: Sequence[float], values: Sequence[float], measure: Measure, budget: float, horizon: float
) -> bool:
    """A few quiet days do not end a finding, but a repair ends it at once."""
    for days_ago in (0, 2, 4, 7):
        then = [day + days_ago for day in days if day + days_ago <= 0]
        for trend in _trends(then, values[: len(then)], measure, lenient=True) if then else ():
            if values[-1] >= trend.level / 2 and trend.days_until(budget, max(values[-1], trend.level)) <= horizon:
                return True
    return False


def _trend_finding(forecast: Forecast, history: Sequence[Point], now: datetime, subject: HistorySubject) -> Finding:
    measure, plan_time = forecast.measure, subject.plan_time
    budget = f"{forecast.budget:,.12g}{' seconds' if measure.endswith('seconds') else ''}"
    current = _amount(measure, forecast.current)
    if forecast.over:
        how = "keeps growing, and is over" if forecast.was_always_over else "has grown past"
        summary = f"{_NAME[measure].capitalize()} ({current}) {how} its budget of {budget}."
    elif forecast.passes_at:
        left = round((forecast.passes_at - now) / _DAY)
        summary = (
            f"At the present trend, {_NAME[measure]} ({current}) passes its budget of {budget} "
            f"around {forecast.passes_at.date()}, {f'in {left} days' if left > 1 else 'any day now'}."
        )
    else:
        summary = f"{_NAME[measure].capitalize()} ({current}) has been growing toward its budget of {budget}."

    earlier = next((point for point in reversed(history) if point.at <= now - 30 * _DAY), history[0])
    why = "Every plan takes this long, even with no change."
    addresses: tuple[str, ...] = ()
    if measure != "plan_seconds":
        why, addresses = _heaviest_pairs(subject.contributors, by_edges=measure == "edges")
    elif plan_time and plan_time.causes:
        cause = plan_time.causes[0]
        why += f" The largest part of it: {cause.summary}"
        addresses = tuple(filter(None, (cause.address, cause.target)))
    return Finding(
        id=TREND_ID,
        rule="growth",
        severity="warning",
        summary=summary,
        why=(
            f"On {earlier.at.date()} it was {_amount(measure, getattr(earlier, measure))} with {earlier.instances:,} "
            f"instances; now there are {history[-1].instances:,}. {why}"
        ),
        addresses=addresses,
        fixes=_advice(measure, history[-1], plan_time),
        measure=measure,
    )


def _jump_finding(measure: Measure, before: Point, after: Point, subject: HistorySubject) -> Finding:
    causes = _gainers(subject.sizes(before), subject.sizes(after), by_aliases=measure == "cross_alias_edges")
    serial = "" if after.serial is None else f" (state serial {after.serial})"
    # A snapshot's times follow the configuration until the next apply.
    follows_edits = measure in TIME_MEASURES and after.evidence == "configuration"
    edit = ", or a later edit of the configuration," if follows_edits else ""
    why = f"The workspace went from {before.instances:,} to {after.instances:,} instances."
    return Finding(
        id=jump_id(after.serial, after.at),
        rule="growth",
        severity="warning",
        summary=(
            f"One apply on {after.at.date()}{serial}{edit} took {_NAME[measure]} from "
            f"{_amount(measure, getattr(before, measure))} to {_amount(measure, getattr(after, measure))}."
        ),
        why=f"{why} Most of the rise comes from {'; '.join(causes.values())}." if causes else why,
        addresses=tuple(causes),
        fixes=_advice(measure, after, subject.plan_time),
        measure=measure,
    )


def _advice(measure: Measure, point: Point, plan_time: PlanTime | None) -> tuple[Fix, ...]:
    if measure == "plan_seconds" and plan_time and plan_time.causes and plan_time.causes[0].fixes:
        return plan_time.causes[0].fixes
    has_aliases = measure not in ("edges", "plan_seconds") and point.cross_alias_edges
    merge = "If both provider configurations use the same account and region, use just one of them for these resources."
    split = "Move the resources that grow to a workspace of their own. Back up the state before you move anything."
    fixes = Fix(kind="merge-aliases", summary=merge), Fix(kind="split-workspace", summary=split)
    return fixes if has_aliases else fixes[1:]


def _amount(measure: Measure, value: float) -> str:
    return duration(value) if measure.endswith("seconds") else f"{round(value):,}"


def _heaviest_pairs(contributors: Contributors, *, by_edges: bool) -> tuple[str, tuple[str, ...]]:
    why = (
        "A replacement has to order every pair of dependent instances, so its cost rises much faster than their number."
    )
    rank = "edges" if by_edges else "cross_provider_edges"
    blocks = max(contributors.blocks, key=lambda pair: (getattr(pair, rank), pair.edges), default=None)
    aliases = max(contributors.providers, key=lambda pair: pair.cross_alias_edges, default=None)
    if blocks:
        where = f"{blocks.dependent} depends on {blocks.dependency}"
        why += f" The largest share is where {where}: {blocks.edges:,} pairs of instances."
    if aliases and aliases.cross_alias_edges:
        between = f"from provider {aliases.dependent} to provider {aliases.dependency}"
        why += f" {aliases.cross_alias_edges:,} dependencies run {between}."
    return why, (blocks.dependency, blocks.dependent) if blocks else ()


def _gainers(
    before: Mapping[str, BlockSize] | None, after: Mapping[str, BlockSize] | None, *, by_aliases: bool
) -> dict[str, str]:
    """The blocks that gained most edges, and those that gained most instances, since edges count for the dependent."""
    if before is None or after is None:
        return {}
    absent = BlockSize(0, 0, 0)
    causes = {}
    for field in ("cross_alias_edges" if by_aliases else "edges", "instances"):
        gains = {name: getattr(size, field) - getattr(before.get(name, absent), field) for name, size in after.items()}
        ranked = sorted(gains, key=lambda block: (-gains[block], block))[:3]
        for block in ranked:
            if gains[block] > 0 and gains[block] >= gains[ranked[0]] / 10:
                old, new = before.get(block, absent), after[block]
                edges = f", {old.edges:,} to {new.edges:,} dependencies" if new.edges != old.edges else ""
                causes[block] = f"{block} ({old.instances:,} to {new.instances:,} instances{edges})"
    return causes
