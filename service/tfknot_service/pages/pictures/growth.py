"""A measure's history and forecast against its budget, and the sparkline of the fleet page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from tfknot.report.history import Forecast
from tfknot_service.pages import wording

ChartPoint = tuple[datetime, float]

_FEW_EDGES = 100
_SHORTEST_PAST = timedelta(days=1)
_TICK_STEPS = [timedelta(hours=hours) for hours in (6, 12)] + [timedelta(days=days) for days in (1, 2, 7, 14, 28)]


@dataclass(frozen=True)
class Mark:
    """A labelled point on a chart."""

    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    """It is stretched to the page's width, so an `x` is in thousandths of that, and a `y` in pixels."""

    width = 1000
    height = 300
    left = 1
    right = 1000
    top = 24
    bottom = 268

    history: str
    forecast: str
    """Both are the points of a polyline."""
    first: str
    """The first reading and its day, in words."""
    latest: Mark
    levels: list[Mark]
    dates: list[Mark]
    budget: Mark | None
    crossing: Mark | None
    jumps: dict[int, Mark]
    """By the id of the snapshot that the apply left."""


def draw(
    history: Sequence[ChartPoint],
    forecast: Forecast | None,
    measure: str,
    now: datetime,
    jumps: Mapping[int, ChartPoint] = {},
) -> Chart:
    now = max(now, history[-1][0])
    start = min(history[0][0], now - _SHORTEST_PAST)
    curve: Sequence[ChartPoint] = forecast.curve if forecast else ()
    # The forecast never squeezes the history to under a quarter of the width.
    end = max(now, min(curve[-1][0], now + 3 * (now - start))) if curve else now
    peak = max(value for _, value in history)
    curve = _until(curve, end, math.inf)
    reach = max([peak, *(value for _, value in curve)])
    # A budget far above would flatten the line, and so would the steep end of a forecast.
    budget = forecast.budget if forecast and forecast.budget <= 4 * reach else 0
    levels = _levels(max(min(reach, 1.5 * max(peak, budget)), 1.05 * budget), measure)

    def x(moment: datetime) -> float:
        return round(Chart.left + (Chart.right - Chart.left) * ((moment - start) / (end - start)), 1)

    def y(value: float) -> float:
        return round(Chart.bottom - (Chart.bottom - Chart.top) * value / levels[-1], 1)

    # One reading for each pixel, however long the history.
    readings = {round(x(moment)): y(value) for moment, value in history}
    latest = Mark(x(now), y(history[-1][1]), wording.amount(history[-1][1], measure))
    steps = [
        point
        for (x0, y0), (x1, _) in pairwise([*readings.items(), (round(latest.x), latest.y)])
        for point in ((x0, y0), (x1, y0))
    ]
    passes_at = forecast.passes_at if forecast and budget and not forecast.was_always_over else None
    return Chart(
        history=_points(steps),
        forecast=_points((x(moment), y(value)) for moment, value in _until(curve, end, levels[-1])),
        first=f"{wording.amount(history[0][1], measure)} on {wording.day(history[0][0])}",
        latest=latest,
        levels=[Mark(Chart.left, y(level), wording.amount(level, measure) if level else "0") for level in levels],
        dates=[Mark(x(moment), Chart.bottom, label) for moment, label in _dates(start, end)],
        budget=Mark(Chart.left, y(budget), wording.amount(budget, measure)) if budget else None,
        crossing=Mark(x(passes_at), y(budget), wording.day(passes_at))
        if passes_at and start < passes_at <= end
        else None,
        jumps={each: Mark(x(at), y(value), f"Jump on {wording.day(at)}") for each, (at, value) in jumps.items()},
    )


def sparkline(values: Sequence[int], width: int, height: int) -> str:
    """Measured from zero, so that a small change, or a small workspace, looks small."""
    values = [*values, *values] if len(values) == 1 else values
    peak = max([_FEW_EDGES, *values])
    return _points(
        (round(2 + (width - 4) * n / (len(values) - 1), 1), round(height - 2 - (height - 4) * value / peak, 1))
        for n, value in enumerate(values)
    )


def _points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _until(curve: Sequence[ChartPoint], end: datetime, ceiling: float) -> list[ChartPoint]:
    """The curve up to where it leaves the chart, on the right or at the top."""
    inside = list(curve[:1])
    for (t0, v0), (t1, v1) in pairwise(curve):
        part = min(1, (end - t0) / (t1 - t0), (ceiling - v0) / (v1 - v0) if v1 > v0 else 1)
        inside.append((t0 + part * (t1 - t0), v0 + part * (v1 - v0)))
        if part < 1:
            break
    return inside


def _levels(highest: float, measure: str) -> list[float]:
    """Round values from zero, the last at or above `highest`."""
    timed = measure.endswith("seconds")
    highest = max(highest, 1 if timed else 4)
    unit = next((size for size, _ in wording.TIME_UNITS if timed and highest >= 4 * size), 1)
    power = 10 ** math.floor(math.log10(highest / unit / 5))
    step = unit * next(power * factor for factor in (1, 2, 5, 10) if highest / unit <= 6 * power * factor)
    step = step if timed else max(step, 1)
    return [step * n for n in range(math.ceil(highest / step) + 1)]


def _dates(start: datetime, end: datetime) -> list[tuple[datetime, str]]:
    span = end - start
    step = next((step for step in _TICK_STEPS if span / step <= 9), timedelta(days=math.ceil(span.days / 8)))
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    moments = (midnight + n * step for n in range(1, int((end - midnight) / step) + 1))
    return [
        (moment, f"{moment:%H:%M}" if moment.hour else f"{moment:%b %Y}" if span.days > 300 else wording.day(moment))
        for moment in moments
        if moment >= start
    ]
