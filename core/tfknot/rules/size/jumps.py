"""Finds the applies that made a measure jump, for the `growth` rule and for a workspace's chart."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from tfknot.report import Measure
from tfknot.report.history import MEASURES, TIME_MEASURES, Budgets, Point, TimeEvidence, comparable

_JUMP_BASELINE = timedelta(days=30)
POWER: dict[Measure, int] = {"edges": 2, "cross_alias_edges": 2, "worst_case_seconds": 4, "plan_seconds": 2}


def limits_of(budgets: Budgets) -> dict[Measure, float]:
    return {measure: budget for measure in MEASURES if (budget := getattr(budgets, measure)) is not None}


def in_latest_model(history: Sequence[Point]) -> list[Point]:
    """Scales the times of each earlier cost model to meet the next snapshot's, so that a trend goes on with no step."""
    factors: dict[tuple[int, TimeEvidence | None, Measure], float] = {}
    scaled: list[Point] = []
    for point in reversed(history):
        times = {}
        for measure in TIME_MEASURES if point.cost_model != history[-1].cost_model else ():
            if own := getattr(point, measure):
                key = (point.cost_model, point.evidence, measure)
                if key not in factors:
                    alike = (later for later in reversed(scaled) if point.evidence in (later.evidence, None))
                    factors[key] = (getattr(next(alike, point), measure) or own) / own
                times[measure] = own * factors[key]
        scaled.append(replace(point, **times))
    return scaled[::-1]


def past_jumps(history: Sequence[Point], budgets: Budgets, measure: Measure) -> list[Point]:
    """What each apply that made this measure jump left, however long ago. The latest comes first."""
    limits = {each: budget for each, budget in limits_of(budgets).items() if each == measure}
    return [after for _, _, after in jumps(in_latest_model(history), budgets, limits, None)]


def jumps(
    history: Sequence[Point], budgets: Budgets, limits: dict[Measure, float], since: datetime | None
) -> Iterator[tuple[Measure, Point, Point]]:
    if budgets.jump_factor is None:
        return
    for index in reversed(range(1, len(history))):
        before, after = history[index - 1], history[index]
        if since and after.at < since:
            break
        for measure, budget in limits.items():
            if len(comparable([before, after, history[-1]], measure)) < 3:
                continue
            factor = budgets.jump_factor ** (POWER[measure] / 2)
            old, new = getattr(before, measure), getattr(after, measure)
            # The first apply of a workspace is no jump, and neither is one that is small beside the budget.
            if not before.instances or new < factor * old or new - old < budget / 10:
                continue
            earlier, later = comparable(history[: index + 1], measure)[:-1], comparable(history[index:], measure)
            recent = [getattr(point, measure) for point in earlier if after.at - point.at <= _JUMP_BASELINE]
            rebuilt = new < factor * max(recent, default=0)
            undone = any(getattr(point, measure) < (old + new) / 2 for point in later)
            if not rebuilt and not undone:
                yield measure, before, after
