"""A workspace's size over time: its snapshots, its budgets and its forecasts."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol, TypeVar

from msgspec import Struct

from tfknot.report import Finding, Measure, finding_id

MEASURES: tuple[Measure, ...] = ("edges", "cross_alias_edges", "worst_case_seconds", "plan_seconds")
TIME_MEASURES: tuple[Measure, ...] = ("worst_case_seconds", "plan_seconds")
TimeEvidence = Literal["state", "partial-configuration", "configuration"]

# The pages choose a finding's chart by these ids.
EVERY_PLAN_ID = finding_id("slow-plan", "every-plan")
CHANGE_ID = finding_id("slow-plan", "change")
TREND_ID = finding_id("growth", "trend")


def jump_id(serial: int | None, at: datetime) -> str:
    """From the snapshot that the apply left."""
    return finding_id("growth", "jump", at.isoformat() if serial is None else str(serial))


class Point(Struct, frozen=True, kw_only=True):
    """The size and the estimated times of one snapshot of a workspace."""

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
    """The limits that a workspace should stay within. None turns a budget, or the search for jumps, off."""

    edges: int | None = 1_000_000
    cross_alias_edges: int | None = 50_000
    worst_case_seconds: float | None = 600.0
    plan_seconds: float | None = 300.0
    horizon_days: float = 60.0
    jump_factor: float | None = 2.0


class Forecast(Struct, frozen=True, kw_only=True):
    """Where one measure of a workspace is heading, compared with its budget."""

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
    """What the rules make of a workspace's history. The service stores it."""

    findings: tuple[Finding, ...] = ()
    forecasts: tuple[Forecast, ...] = ()


class _Estimated(Protocol):
    @property
    def evidence(self) -> TimeEvidence | None: ...


Estimated = TypeVar("Estimated", bound=_Estimated)


def comparable(history: Sequence[Estimated], measure: Measure) -> Sequence[Estimated]:
    """Those that compare with the last. A configuration that comes or goes moves the times, and is no growth."""
    if measure not in TIME_MEASURES:
        return history
    alike = (point for point in history if point.evidence in (history[-1].evidence, None))
    return [point for point in alike if getattr(point, measure) is not None]
