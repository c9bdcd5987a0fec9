"""Brings all that follows from a workspace's state up to date: its growth, its findings and its plans."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import msgspec
from sqlalchemy import Connection, func, select, update

from tfknot.report import SEVERITIES, BlockSize, Report
from tfknot.rules.growth import growth
from tfknot_workers.alerts.tracking import OWN, Cause, Target, Tracker
from tfknot_workers.context import Context
from tfknot_workers.jobs import describing, matching
from tfknot_workers.store import ledger, tables
from tfknot_workers.store.database import Row, update_each
from tfknot_workers.store.packing import unpack_blocks, unpack_growth
from tfknot_workers.store.views import moment

_DAY = 86400
_W, _S, _P = tables.workspaces.c, tables.snapshots.c, tables.plans.c
_POINT = ("serial", "instances", "edges", "cross_alias_edges", "worst_case_seconds")

TIME_PASSED = Cause("Found in the workspace's history.", "It no longer stands.")


@dataclass(frozen=True)
class Change:
    """Something happened to a workspace."""

    cause: Cause = TIME_PASSED
    report: Report | None = None
    """The stored report, where the caller has it at hand."""
    awaits_history: bool = False
    """Versions are still missing, so a jump could not yet be pinned on the right apply."""
    scanning: str | None = None
    """The source whose scan this is part of."""


def settle(context: Context, connection: Connection, changes: Mapping[str, Change]) -> None:
    if not changes:
        return
    columns = [column for column in _W if column.name not in ("artifact", "configuration")]
    readable = (_W.deleted_at.is_(None), _W.report.is_not(None))
    workspaces = connection.execute(select(*columns).where(_W.id.in_(changes), *readable)).all()
    tracker = Tracker(context, connection, changes)
    plans = matching.plans_of(connection, list(changes))
    histories = _histories(context, connection, list(changes))
    updates = {}
    for workspace in workspaces:
        change = changes[workspace.id]
        report = change.report or Report.from_json(workspace.report)
        budgets = growth.Budgets(**vars(context.settings.policy(workspace.source, workspace.key).budgets))
        if change.awaits_history:
            trend = unpack_growth(workspace.growth)
        else:
            trend = _assess(
                context, connection, histories[workspace.id], budgets, report, tracker.standing(workspace.id)
            )
        updates[workspace.id] = _growth_columns(workspace, budgets, trend)
        target = Target(workspace.id, workspace.source, workspace.key)
        tracker.sync(target, OWN, (*report.findings, *trend.findings), change.cause)
        if workspace.id in plans or tracker.plans(workspace.id):
            _Proposals(context, connection, tracker, workspace, change).settle(plans.get(workspace.id, []))
    update_each(connection, tables.workspaces, updates)
    tracker.flush()


def _histories(context: Context, connection: Connection, workspace_ids: Sequence[str]) -> dict[str, list[Row]]:
    """Each workspace's snapshots since its lineage began, as far back as a trend looks."""
    since = context.now() - growth.LOOKBACK.total_seconds() - _DAY
    before = tables.snapshots.alias()
    # The last snapshot before the window says what held at its start.
    start = select(func.max(before.c.taken_at)).where(before.c.workspace_id == _W.id, before.c.taken_at < since)
    query = (
        select(_S.id, _S.workspace_id, _S.lineage, _S.taken_at, *(_S[name] for name in _POINT))
        .join_from(tables.workspaces, tables.snapshots, _S.workspace_id == _W.id)
        .where(
            _W.id.in_(workspace_ids),
            _S.taken_at >= func.coalesce(start.correlate(tables.workspaces).scalar_subquery(), 0),
        )
    )
    histories: defaultdict[str, list[Row]] = defaultdict(list)
    for row in connection.execute(query.order_by(_S.taken_at, _S.serial, _S.id)):
        history = histories[row.workspace_id]
        if history and history[-1].lineage != row.lineage:
            history.clear()
        history.append(row)
    return histories


def _assess(
    context: Context,
    connection: Connection,
    history: Sequence[Row],
    budgets: growth.Budgets,
    report: Report,
    standing: Mapping[str, str],
) -> growth.Growth:
    points = [growth.Point(at=moment(row.taken_at), **{name: getattr(row, name) for name in _POINT}) for row in history]

    def sizes(point: growth.Point) -> dict[str, BlockSize] | None:
        data = connection.scalar(select(_S.blocks).where(_S.id == history[points.index(point)].id))
        return unpack_blocks(data) if data else None

    now = moment(context.now())
    return growth.assess(points, budgets, now=now, standing=standing, sizes=sizes, contributors=report.contributors)


def _growth_columns(workspace: Row, budgets: growth.Budgets, trend: growth.Growth) -> dict[str, Any]:
    passes = {str(each.measure): each.passes_at.timestamp() for each in trend.forecasts if each.passes_at}
    shares = (getattr(workspace, name) / budget for name in tables.MEASURES if (budget := getattr(budgets, name)))
    return {
        "growth": msgspec.json.encode(trend),
        "pressure": max(shares, default=0.0),
        **{f"{measure}_pass_at": passes.get(measure) for measure in tables.MEASURES},
    }


class _Proposals:
    """The plans of one workspace."""

    def __init__(self, context: Context, connection: Connection, tracker: Tracker, workspace: Row, change: Change):
        self._context = context
        self._connection = connection
        self._tracker = tracker
        self._workspace = workspace
        self._change = change
        self._target = Target(workspace.id, workspace.source, workspace.key)
        self._state = matching.StateNow(workspace.lineage, workspace.serial, workspace.shape)

    def settle(self, plans: Sequence[matching.Plan]) -> None:
        fates = {plan["id"]: self._fate(plan) for plan in plans}
        contenders = defaultdict(list)
        for plan in plans:
            # A deleted plan still supersedes: otherwise its removal would bring an older one back to life.
            if not matching.is_overtaken(plan, self._state):
                contenders[matching.scope(plan)].append(plan)
        proposed = {}
        for scope, rivals in contenders.items():
            latest = matching.newest(rivals)
            for plan in rivals:
                if fates[plan["id"]][0] == "proposed" and plan is not latest:
                    fates[plan["id"]] = "superseded", f"{latest['key']} took its place"
            if fates[latest["id"]][0] == "proposed" and latest["deleted_at"] is None:
                proposed[scope] = latest
        changed = [plan["id"] for plan in plans if (plan["status"], plan["reason"]) != fates[plan["id"]]]
        rows = {plan_id: dict(zip(("status", "reason"), fates[plan_id], strict=True)) for plan_id in changed}
        update_each(self._connection, tables.plans, rows)

        adopted = self._adopt_configuration(plans)
        for scope, plan_id in self._tracker.plans(self._workspace.id).items():
            if scope not in proposed:
                status, reason = fates.get(plan_id, ("proposed", None))
                ending = "The plan was deleted." if status == "proposed" else f"The plan is {status}: {reason}."
                self._tracker.sync(self._target, scope, (), Cause("", ending))
        for scope, plan in proposed.items():
            self._sync_findings(scope, plan, is_own=plan["digest"] == adopted and not plan["changes"])

    def _fate(self, plan: matching.Plan) -> tuple[str, str | None]:
        if plan["status"] in ("applied", "unreadable"):
            return plan["status"], plan["reason"]
        if matching.was_applied(plan, self._state):
            return "applied", f"serial {self._state.serial} has what it planned"
        if matching.is_overtaken(plan, self._state):
            return "superseded", "the state has changed since it was made"
        # Nobody deletes an upload, and plan JSON cannot prove that it still fits.
        days = self._context.settings.plan_max_age_days
        if (not plan["source"] or not plan["is_binary"]) and self._context.now() - plan["planned_at"] > days * _DAY:
            return "expired", f"it is over {days:g} days old"
        return ("superseded", plan["reason"]) if plan["status"] == "superseded" else ("proposed", None)

    def _adopt_configuration(self, plans: Sequence[matching.Plan]) -> str | None:
        workspace = self._workspace
        plan = matching.describing_plan(plans, self._state, workspace.configuration_at)
        if not plan or plan["digest"] == workspace.configuration_digest:
            return cast("str | None", workspace.configuration_digest)
        self._connection.execute(
            update(tables.workspaces)
            .where(_W.id == workspace.id)
            .values(
                configuration=select(_P.configuration).where(_P.id == plan["id"]).scalar_subquery(),
                configuration_digest=plan["digest"],
                configuration_at=plan["planned_at"],
            )
        )
        self._owe("reassess", workspace.id, self._change.scanning or workspace.source)
        return str(plan["digest"])

    def _sync_findings(self, scope: str, plan: matching.Plan, *, is_own: bool) -> None:
        report = Report.from_json(self._connection.execute(select(_P.report).where(_P.id == plan["id"])).scalar_one())
        own = self._tracker.standing(self._workspace.id)
        findings = [
            finding
            for finding in (() if is_own else report.findings)
            if finding.id not in own or SEVERITIES.index(finding.severity) > SEVERITIES.index(own[finding.id])
        ]
        thresholds = self._context.settings.policy(self._workspace.source, self._workspace.key).thresholds
        if plan["source"] and plan["thresholds"] != describing.thresholds_text(thresholds):
            # It arrived before its workspace, so it was judged by the default thresholds.
            self._owe("read", plan["id"], plan["source"])
            return
        name = f"the plan {plan['key']}" if plan["source"] else "an uploaded plan"
        origin = f"In {name}" + (f", proposal {plan['proposal']}." if plan["proposal"] else ".")
        cause = Cause(origin, "The latest plan no longer brings it.", self._change.cause.notice)
        self._tracker.sync(self._target, scope, findings, cause, plan["id"])

    def _owe(self, kind: ledger.Kind, subject: str, source: str) -> None:
        ledger.owe(self._connection, [ledger.Job(kind, subject, source, quiet=bool(self._change.scanning))])
