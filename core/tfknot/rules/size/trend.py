"""A robust trend through one measure's history.

Edges grow as the square of instances, and time as their fourth power. So the trend is a straight line through
a root of the measure, which becomes a curve when it is raised back.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations
from math import sqrt
from statistics import median, median_low

from msgspec import Struct

Sample = tuple[float, float]
"""A day, counted from now and so never positive, and the value from then on."""

WINDOWS = (30, 90, 180)
"""Days. The short window sees a change of pace; the long one sees rare steps."""

_SHORTEST_HISTORY = 3.0
_GRID = 21
_POWERS = (1, 2, 4)


class Trend(Struct, frozen=True):
    """A rising curve that is fitted to the history of one measure."""

    power: int
    level: float
    """The fitted value now."""
    slope: float
    """The daily rise of the value's root."""
    days_seen: float

    def after(self, days: float, start: float) -> float:
        return float((start ** (1 / self.power) + self.slope * days) ** self.power)

    def days_until(self, target: float, start: float) -> float:
        return max(0.0, float(target ** (1 / self.power) - start ** (1 / self.power)) / self.slope)


def rising_trends(days: Sequence[float], values: Sequence[float], usual_power: int, *, lenient: bool) -> list[Trend]:
    """One trend for each window in which the values keep rising. `lenient` asks for less proof."""
    span = -days[0]
    if span < _SHORTEST_HISTORY:
        return []
    trends = []
    for window in sorted({min(window, span) for window in WINDOWS}):
        # A state holds until the next one. Even sampling keeps a day of many applies from outweighing a month.
        grid = [-window * (step / (_GRID - 1)) for step in reversed(range(_GRID))]
        picked = [bisect_right(days, day) - 1 for day in grid]
        # The median of three neighbours leaves a rising history as it is, and drops a stray snapshot.
        sampled = [median(values[i - 1 : i + 2]) if 0 < i < len(values) - 1 else values[i] for i in picked]
        if _rises_throughout(sampled, lenient) and _beyond_noise([values[i] for i in sorted(set(picked))], lenient):
            trends.append(_best_fit(list(zip(grid, sampled, strict=True)), usual_power))
    return [trend for trend in trends if trend.slope > 0]


def _rises_throughout(values: Sequence[float], lenient: bool) -> bool:
    """One step, or growth that has ended, leaves two of the three thirds level."""
    third = len(values) // 3
    first, middle, last = (sqrt(median_low(values[start : start + third])) for start in (0, third, 2 * third))
    return last > first and min(middle - first, last - middle) >= (0.03 if lenient else 0.15) * (last - first)


def _beyond_noise(snapshots: Sequence[float], lenient: bool) -> bool:
    """The Mann-Kendall test. It is strict because it is asked again every day."""
    count = len(snapshots)
    score = sum((later > earlier) - (later < earlier) for earlier, later in combinations(snapshots, 2))
    if score >= (1.5 if lenient else 3.5) * sqrt(count * (count - 1) * (2 * count + 5) / 18):
        return True
    # Too few snapshots for that test can still show growth that is too large to be noise.
    return count >= 4 and list(snapshots) == sorted(snapshots) and snapshots[-1] >= (1 if lenient else 2) * snapshots[0]


def _best_fit(samples: Sequence[Sample], usual_power: int) -> Trend:
    def misfit(trend: Trend) -> float:
        root = trend.level ** (1 / trend.power)
        error = sum(abs(max(0, root + trend.slope * day) ** trend.power - value) for day, value in samples)
        # A short or noisy history fits every power about equally, so another must do clearly better.
        return float(error if trend.power == usual_power else 2 * error)

    return min((_theil_sen(samples, power) for power in _POWERS), key=misfit)


def _theil_sen(samples: Sequence[Sample], power: int) -> Trend:
    roots = [(day, value ** (1 / power)) for day, value in samples]
    # Close pairs often lie on one step of a staircase, and would pull the slope to zero.
    apart = len(roots) // 3
    slope = median(
        (later - earlier) / (later_day - day)
        for index, (day, earlier) in enumerate(roots)
        for later_day, later in roots[index + apart :]
    )
    level = max(0.0, median(root - slope * day for day, root in roots[-apart:]))
    return Trend(power, level**power, slope, -samples[0][0])
