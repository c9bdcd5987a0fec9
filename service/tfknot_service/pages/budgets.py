"""Which of a workspace's measures to show, and its chart."""

from collections.abc import Sequence
from datetime import datetime

from tfknot.report import Measure
from tfknot.report.history import Budgets, Forecast, comparable
from tfknot.rules.size.jumps import past_jumps
from tfknot_service.pages.pictures import growth
from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db import views


def pressure(forecasts: Sequence[Forecast]) -> tuple[Forecast | None, Forecast | None]:
    """The measure that uses most of its budget, and the one that is over its budget or else passes it first."""
    fullest = max(forecasts, key=lambda each: each.current / each.budget, default=None)
    if fullest and fullest.over:
        return fullest, fullest
    dates = {each.passes_at: each for each in forecasts if each.passes_at}
    return fullest, dates[min(dates)] if dates else None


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
    jumps: Sequence[views.Snapshot],
) -> growth.Chart | None:
    shown = comparable([each for each in history if each.lineage == workspace.lineage], measure)
    if not (shown and workspace.report):
        return None
    readings = [(each.taken_at, getattr(each, measure)) for each in shown]
    forecast = next((forecast for forecast in workspace.forecasts if forecast.measure == measure), None)
    marked = {each.id: readings[shown.index(each)] for each in jumps if each in shown}
    return growth.draw(readings, forecast, measure, now, marked)


def jumps(
    context: Context, workspace: views.WorkspaceDetail, history: Sequence[views.Snapshot], measure: Measure
) -> list[views.Snapshot]:
    """The snapshots that the applies left which made the measure jump, the latest first."""
    with context.database.read() as connection:
        rows = sorted(db.snapshots.of_workspace(connection, workspace.id), key=lambda row: row.taken_at)
    points = [db.snapshots.as_point(row) for row in rows if row.lineage == workspace.lineage]
    limits = context.settings.policy(workspace.source, workspace.key).budgets
    found = {(point.at, point.serial) for point in past_jumps(points, Budgets(**vars(limits)), measure)}
    return [each for each in reversed(history) if (each.taken_at, each.serial) in found]
