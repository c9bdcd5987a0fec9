"""Which of a workspace's measures to show, and its chart."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from tfknot.report import Measure
from tfknot.report.history import Forecast, comparable
from tfknot_service.pages.pictures import growth
from tfknot_workers.db import views


class Pressure(NamedTuple):
    """The measures of a workspace that come nearest to their budgets."""

    fullest: Forecast | None
    """The measure that uses most of its budget."""
    soonest: Forecast | None
    """The one that is over its budget, or else passes it first. It can be another."""


def pressure(forecasts: Sequence[Forecast]) -> Pressure:
    fullest = max(forecasts, key=lambda each: each.current / each.budget, default=None)
    if fullest and fullest.over:
        return Pressure(fullest, fullest)
    dates = {each.passes_at: each for each in forecasts if each.passes_at}
    return Pressure(fullest, dates[min(dates)] if dates else None)


def most_pressing(workspace: views.WorkspaceDetail) -> Measure:
    fullest, soonest = pressure(workspace.forecasts)
    if soonest:
        return soonest.measure
    return fullest.measure if fullest and fullest.current > fullest.budget / 10 else "edges"


def chart(
    workspace: views.WorkspaceDetail,
    history: Sequence[views.Snapshot],
    measure: Measure,
    now: datetime,
    jump: views.Snapshot | None = None,
) -> growth.Chart | None:
    shown = comparable([each for each in history if each.lineage == workspace.lineage], measure)
    if not (shown and workspace.report):
        return None
    readings = [(each.taken_at, getattr(each, measure)) for each in shown]
    forecast = next((forecast for forecast in workspace.forecasts if forecast.measure == measure), None)
    return growth.draw(readings, forecast, measure, now, readings[shown.index(jump)] if jump in shown else None)
