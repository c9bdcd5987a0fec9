"""Replay generated histories through the growth rule, one day at a time, as the watcher would.

python -m tools.benchmarks.growth_backtest [HISTORIES_OF_EACH_KIND] [SEED]
"""

import random
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Any

from tfknot.report.history import TREND_ID, Budgets, Growth, Point
from tfknot.rules.registry import judge_history
from tfknot.rules.rule import HistorySubject

KINDS = ("steady", "stepwise", "noisy", "flat", "shrinking")
START = datetime(2025, 1, 1, tzinfo=UTC)
BUDGETS = Budgets()


@dataclass(frozen=True)
class Outcome:
    lead_days: float | None
    """From the first trend warning to the day on which the budget was passed, or the history ended."""
    warnings: int
    """How many times any growth finding was raised."""
    flapped: bool
    date_error_days: float | None
    """Of the forecast made 30 days before the budget was passed."""


def assess(points: list[Point], budgets: Budgets = BUDGETS, **fields: Any) -> Growth:
    return judge_history(HistorySubject(points=points, budgets=budgets, **fields))


def history(kind, rng):
    """Snapshots of a workspace whose size 1.0 meets one budget. A grower's history ends on passing it."""
    measure, power = rng.choice([("edges", 1), ("edges", 2), ("cross_alias_edges", 2), ("worst_case_seconds", 4)])
    length, start = rng.uniform(45, 300), rng.uniform(0.1, 0.8)
    days_between_applies = rng.choice([0.3, 1, 3, 7])
    compounding = rng.random() < 0.3
    step_days = rng.uniform(7, min(30, length / 5))
    noise = {"noisy": 0.04, "flat": rng.choice([0, 0.01, 0.02, 0.04]), "shrinking": 0.02}.get(kind, 0)
    level = rng.uniform(0.2, 0.99) ** (1 / power)
    points, day = [], 0.0
    while True:
        progress = (day // step_days * step_days if kind == "stepwise" else day) / length
        if kind == "flat":
            size = level
        elif kind == "shrinking":
            size = level * (1 - start * min(1, progress))
        else:
            size = start ** (1 - progress) if compounding else start + (1 - start) * progress
        ended = size > 1 if kind in KINDS[:3] else day > length
        size *= 1 + rng.gauss(0, noise)
        value = round(getattr(BUDGETS, measure) * size**power)
        at = START + timedelta(days=day)
        points.append(Point(at=at, serial=len(points), instances=round(2000 * size), **{measure: value}))
        if ended:
            return points
        day += days_between_applies * rng.uniform(0.2, 1.8)


def replay(points):
    end = points[-1].at
    standing, raised, first, error = set(), [], None, None
    for day in range((end - START).days + 1):
        now = START + timedelta(days=day)
        growth = assess([point for point in points if point.at <= now], BUDGETS, now=now, open_ids=standing)
        found = {finding.id for finding in growth.findings}
        raised += found - standing
        standing = found
        if first is None and TREND_ID in found:
            first = now
        dates = [forecast.passes_at for forecast in growth.forecasts if forecast.passes_at]
        if (end - now).days == 30 and dates:
            error = abs(min(dates) - end) / timedelta(days=1)
    lead = None if first is None else (end - first) / timedelta(days=1)
    return Outcome(lead, len(raised), raised.count(TREND_ID) > 1, error)


def backtest(kind, count, seed):
    return [replay(history(kind, random.Random(f"{seed}/{kind}/{index}"))) for index in range(count)]


def warned_in_time(outcomes):
    return sum((outcome.lead_days or 0) >= 14 for outcome in outcomes) / len(outcomes)


def ever_warned(outcomes):
    return sum(outcome.warnings > 0 for outcome in outcomes) / len(outcomes)


def main(count=500, seed=1):
    print("| History | Ever warned | Warned 14 days ahead | Median lead | Date error at 30 days | Warned twice |")
    print("|---|---|---|---|---|---|")
    for kind in KINDS:
        outcomes = backtest(kind, count, seed)
        timing = "| |"
        if kind in KINDS[:3]:
            lead = median(outcome.lead_days or 0 for outcome in outcomes)
            error = median(outcome.date_error_days for outcome in outcomes if outcome.date_error_days is not None)
            timing = f"{warned_in_time(outcomes):.1%} | {lead:.0f} days | {error:.0f} days"
        flapped = sum(outcome.flapped for outcome in outcomes) / count
        print(f"| {kind} | {ever_warned(outcomes):.1%} | {timing} | {flapped:.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
