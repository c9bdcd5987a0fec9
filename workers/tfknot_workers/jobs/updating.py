"""Brings all that follows from a workspace's state up to date: its growth, its findings and its plans."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tfknot.report import BlockSize, Report
from tfknot.report.history import MEASURES, Budgets, Growth, Point
from tfknot.rules.registry import judge_history
from tfknot.rules.rule import HistorySubject
from tfknot_workers import db
from tfknot_workers.alerts.tracking import Occasion, Tracker
from tfknot_workers.context import Context
from tfknot_workers.db.findings import OWN
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.snapshots import SnapshotRow
from tfknot_workers.db.views import moment
from tfknot_workers.db.workspaces import WithReport, unpack_growth
from tfknot_workers.jobs.plan_statuses import WorkspacePlans, default_branches
from tfknot_workers.links import findings as link_findings

_DAY = 86400

TIME_PASSED = Occasion("Found in the workspace's history.", "tfknot no longer finds it.")


@dataclass(frozen=True)
class WorkspaceChanged:
    """Something happened to a workspace."""

    cause: Occasion = TIME_PASSED
    report: Report | None = None
    """The stored report, where the caller has it at hand."""
    awaits_history: bool = False
    """Versions are still missing, so a jump could not yet be pinned on the right apply."""
    scanning: str | None = None
    """The source whose scan this is part of."""


def update_workspaces(context: Context, connection: db.Connection, changes: Mapping[str, WorkspaceChanged]) -> None:
    plans = _update(context, connection, changes)
    # A consumer's plan can give up an output that its producer's plan removes.
    producers = link_findings.producers_in_same_proposal(connection, plans)
    _update(context, connection, dict.fromkeys(producers, WorkspaceChanged()))


def _update(
    context: Context, connection: db.Connection, changes: Mapping[str, WorkspaceChanged]
) -> dict[str, list[PlanRow]]:
    """Returns the workspaces' plans."""
    if not changes:
        return {}
    workspaces = db.workspaces.by_id(connection, changes, WithReport)
    tracker = Tracker(context, connection, changes)
    plans = db.plans.by_workspace(connection, changes)
    histories = _histories(context, connection, changes)
    linked = link_findings.of_workspaces(connection, changes)
    defaults = default_branches(connection, changes)
    trends = {}
    for workspace in workspaces.values():
        if workspace.deleted_at:
            continue
        change = changes[workspace.id]
        report = change.report or Report.from_json(workspace.report)
        budgets = Budgets(**vars(context.settings.policy(workspace.source, workspace.key).budgets))
        if change.awaits_history:
            trend = unpack_growth(workspace.growth)
        else:
            still_open = tracker.open_findings(workspace.id)
            trend = _assess(context, connection, histories[workspace.id], budgets, report, still_open)
        trends[workspace.id] = (trend, _budget_used(workspace, budgets))
        links = linked.get(workspace.id, link_findings.LinkFindings())
        findings = (*report.findings, *trend.findings, *links.findings)
        tracker.sync(workspace, OWN, findings, change.cause, report=report, told_elsewhere=links.told_elsewhere)
        if workspace.id in plans or tracker.plans(workspace.id):
            default, notice = defaults.get(workspace.id), change.cause.notice
            own_plans = WorkspacePlans(context, connection, tracker, workspace, default, notice, change.scanning)
            own_plans.update(plans.get(workspace.id, []))
    db.workspaces.save_trends(connection, trends)
    tracker.flush()
    return plans


def _histories(
    context: Context, connection: db.Connection, workspace_ids: Collection[str]
) -> dict[str, list[SnapshotRow]]:
    """Each workspace's snapshots since its lineage began, as far back as a trend looks."""
    start = context.now() - HistorySubject.LOOKBACK.total_seconds() - _DAY
    histories: defaultdict[str, list[SnapshotRow]] = defaultdict(list)
    for snapshot in db.snapshots.since(connection, workspace_ids, start):
        history = histories[snapshot.workspace_id]
        if history and history[-1].lineage != snapshot.lineage:
            history.clear()
        history.append(snapshot)
    return histories


def _assess(
    context: Context,
    connection: db.Connection,
    history: Sequence[SnapshotRow],
    budgets: Budgets,
    report: Report,
    still_open: Mapping[str, str],
) -> Growth:
    points = [db.snapshots.as_point(snapshot) for snapshot in history]
    snapshots = {(point.at, point.serial): snapshot for point, snapshot in zip(points, history, strict=True)}

    def sizes(point: Point) -> dict[str, BlockSize] | None:
        snapshot = snapshots[point.at, point.serial]
        return db.snapshots.block_sizes(connection, snapshot.workspace_id, snapshot.id)

    subject = HistorySubject(
        points=points,
        now=moment(context.now()),
        budgets=budgets,
        open_ids=still_open,
        sizes=sizes,
        contributors=report.contributors,
        plan_time=report.plan_time,
    )
    return judge_history(subject)


def _budget_used(workspace: WithReport, budgets: Budgets) -> float:
    """The largest share of a budget in use."""
    shares = [(getattr(workspace, name) or 0) / budget for name in MEASURES if (budget := getattr(budgets, name))]
    return max(shares, default=0.0)
