"""The `growth` rule: the date on which a workspace passes a budget, and the apply that made it jump."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tfknot.report import BlockSize, Contributors, Finding, Fix, Measure, PlanTime, finding_id
from tfknot.rules.rule import Rule
from tfknot.rules.size import blame
from tfknot.rules.size.trend import WINDOWS, Trend, rising_trends
from tfknot.wording import duration

MEASURES: tuple[Measure, ...] = ("edges", "cross_alias_edges", "worst_case_seconds", "plan_seconds")
RULE = Rule(
    id="growth", title="Growth", needs=("history",), changes_with_time=True, succeeds_itself=True, about_size=True
)
LOOKBACK = timedelta(days=max(WINDOWS))
TREND_ID = finding_id("growth", "trend")

TimeEvidence = Literal["state", "partial-configuration", "configuration"]

_TIMES: tuple[Measure, ...] = ("worst_case_seconds", "plan_seconds")
_DAY = timedelta(days=1)
_FARTHEST_FORECAST_DAYS = 730
_JUMP_STANDS = timedelta(days=7)
_JUMP_BASELINE = timedelta(days=30)
_POWER: dict[Measure, int] = {"edges": 2, "cross_alias_edges": 2, "worst_case_seconds": 4, "plan_seconds": 2}
_NAME: dict[Measure, str] = {
    "edges": "the number of edges",
    "cross_alias_edges": "the number of cross-alias edges",
    "worst_case_seconds": "the time of the costliest replacement",
    "plan_seconds": "the time of every plan",
}


class Point(Struct, frozen=True, kw_only=True):
    """One snapshot of a workspace."""

    at: datetime
    serial: int | None = None
    instances: int = 0
    edges: int = 0
    cross_alias_edges: int = 0
    worst_case_seconds: float = 0
    plan_seconds: float | None = None
    evidence: TimeEvidence | None = None
    """What the two times were estimated from. None where that was not recorded."""
    cost_model: int = 0
    """The version of the model that estimated them."""


class Budgets(Struct, frozen=True, kw_only=True):
    """None turns a budget, or the search for jumps, off."""

    edges: int | None = 1_000_000
    cross_alias_edges: int | None = 50_000
    worst_case_seconds: float | None = 600.0
    plan_seconds: float | None = 300.0
    horizon_days: float = 60.0
    jump_factor: float | None = 2.0


class Forecast(Struct, frozen=True, kw_only=True):
    measure: Measure
    budget: float
    current: float
    over: bool
    passes_at: datetime | None = None
    """When the budget was passed, or will be; None if not within two years."""
    curve: tuple[tuple[datetime, float], ...] = ()
    """From now on; empty where the measure is not growing."""
    was_always_over: bool = False
    """No snapshot shows it within the budget, so `passes_at` is only the time of the first."""


class Growth(Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...] = ()
    forecasts: tuple[Forecast, ...] = ()


SizesOf = Callable[[Point], Mapping[str, BlockSize] | None]
_DEFAULT_BUDGETS = Budgets()


def assess(
    history: Sequence[Point],
    budgets: Budgets = _DEFAULT_BUDGETS,
    *,
    now: datetime,
    standing: Collection[str] = (),
    sizes: SizesOf | None = None,
    contributors: Contributors | None = None,
    plan_time: PlanTime | None = None,
) -> Growth:
    """Judge the snapshots of one lineage.

    `standing` holds the ids of the findings that are open, which take less to keep than to raise. `sizes` gives
    a snapshot's blocks, to name a jump's cause; `contributors` and `plan_time`, from the latest report,
    name a trend's.
    """
    if not history:
        return Growth()
    history = _in_latest_model(sorted(history, key=lambda point: point.at))
    # The store's clock may be ahead of the caller's.
    now = max(now, history[-1].at)
    judged = [
        _forecast(points, measure, budget, budgets.horizon_days, now, TREND_ID in standing)
        for measure, budget in _limits(budgets).items()
        if (points := comparable(history, measure))
    ]
    findings = []
    if due := [forecast for forecast, is_due in judged if is_due]:
        first = min(due, key=lambda forecast: forecast.passes_at or now + _FARTHEST_FORECAST_DAYS * _DAY)
        findings.append(_trend_finding(first, comparable(history, first.measure), now, contributors, plan_time))
    if jump := _latest_jump(history, budgets, now):
        findings.append(_jump_finding(*jump, sizes, plan_time))
    return Growth(findings=tuple(findings), forecasts=tuple(forecast for forecast, _ in judged))


def _limits(budgets: Budgets) -> dict[Measure, float]:
    return {measure: budget for measure in MEASURES if (budget := getattr(budgets, measure)) is not None}


class _Estimated(Protocol):
    @property
    def evidence(self) -> TimeEvidence | None: ...


Estimated = TypeVar("Estimated", bound=_Estimated)


def comparable(history: Sequence[Estimated], measure: Measure) -> Sequence[Estimated]:
    """Those that compare with the last. A configuration that comes or goes moves the times, and is no growth."""
    if measure not in _TIMES:
        return history
    alike = (point for point in history if point.evidence in (history[-1].evidence, None))
    return [point for point in alike if getattr(point, measure) is not None]


def _in_latest_model(history: Sequence[Point]) -> list[Point]:
    """Scales the times of each earlier cost model to meet the next snapshot's, so that a trend goes on with no step."""
    factors: dict[tuple[int, TimeEvidence | None, Measure], float] = {}
    scaled: list[Point] = []
    for point in reversed(history):
        times = {}
        for measure in _TIMES if point.cost_model != history[-1].cost_model else ():
            if own := getattr(point, measure):
                key = (point.cost_model, point.evidence, measure)
                if key not in factors:
                    alike = (later for later in reversed(scaled) if point.evidence in (later.evidence, None))
                    factors[key] = (getattr(next(alike, point), measure) or own) / own
                times[measure] = own * factors[key]
        scaled.append(replace(point, **times))
    return scaled[::-1]


def _forecast(
    history: Sequence[Point],
    measure: Measure,
    budget: float,
    horizon: float,
    now: datetime,
    standing: bool,
) -> tuple[Forecast, bool]:
    """The forecast, and whether it calls for a finding."""
    days = [(point.at - now) / _DAY for point in history]
    values = [getattr(point, measure) for point in history]
    current = values[-1]
    over = current > budget
    trends = _trends(days, values, measure, lenient=standing)
    if standing:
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
    trends = rising_trends(days, values, _POWER[measure], lenient=lenient)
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


def _trend_finding(
    forecast: Forecast,
    history: Sequence[Point],
    now: datetime,
    contributors: Contributors | None,
    plan_time: PlanTime | None,
) -> Finding:
    measure = forecast.measure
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
    if measure == "plan_seconds":
        why, addresses = blame.slowest_cause(plan_time)
    else:
        why, addresses = blame.heaviest_pairs(contributors or Contributors(), by_edges=measure == "edges")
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


def _latest_jump(history: Sequence[Point], budgets: Budgets, now: datetime) -> tuple[Measure, Point, Point] | None:
    if budgets.jump_factor is None:
        return None
    for index in reversed(range(1, len(history))):
        before, after = history[index - 1], history[index]
        if now - after.at > _JUMP_STANDS:
            break
        for measure, budget in _limits(budgets).items():
            if len(comparable([before, after, history[-1]], measure)) < 3:
                continue
            factor = budgets.jump_factor ** (_POWER[measure] / 2)
            old, new = getattr(before, measure), getattr(after, measure)
            # The first apply of a workspace is no jump, and neither is one that is small beside the budget.
            if not before.instances or new < factor * old or new - old < budget / 10:
                continue
            earlier, later = comparable(history[: index + 1], measure)[:-1], comparable(history[index:], measure)
            recent = [getattr(point, measure) for point in earlier if after.at - point.at <= _JUMP_BASELINE]
            rebuilt = new < factor * max(recent, default=0)
            undone = any(getattr(point, measure) < (old + new) / 2 for point in later)
            if not rebuilt and not undone:
                return measure, before, after
    return None


def jump_id(serial: int | None, at: datetime) -> str:
    """From the snapshot that the apply left."""
    return finding_id("growth", "jump", at.isoformat() if serial is None else str(serial))


def _jump_finding(
    measure: Measure, before: Point, after: Point, sizes: SizesOf | None, plan_time: PlanTime | None
) -> Finding:
    causes = blame.gainers(sizes(before), sizes(after), by_aliases=measure == "cross_alias_edges") if sizes else {}
    serial = "" if after.serial is None else f" (state serial {after.serial})"
    # A snapshot's times follow the configuration until the next apply.
    edit = ", or a later edit of the configuration," if measure in _TIMES and after.evidence == "configuration" else ""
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
        fixes=_advice(measure, after, plan_time),
        measure=measure,
    )


def _advice(measure: Measure, point: Point, plan_time: PlanTime | None) -> tuple[Fix, ...]:
    if measure == "plan_seconds" and plan_time and plan_time.causes and plan_time.causes[0].fixes:
        return plan_time.causes[0].fixes
    merge = Fix(
        kind="merge-aliases",
        summary="If both provider configurations use the same account and region, put both sides under one of them.",
    )
    split = Fix(
        kind="split-workspace",
        summary="Move the blocks that grow to a workspace of their own. Back up the state before you move anything.",
    )
    return (merge, split) if measure not in ("edges", "plan_seconds") and point.cross_alias_edges else (split,)


def _amount(measure: Measure, value: float) -> str:
    return duration(value) if measure.endswith("seconds") else f"{round(value):,}"
