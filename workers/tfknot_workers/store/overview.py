"""Reads that sum up many workspaces at once, for the pages."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import func, select

from tfknot.report import SEVERITIES, Severity
from tfknot_workers.store import queries, tables, views
from tfknot_workers.store.database import Database

_W, _F, _P = tables.workspaces.c, tables.findings.c, tables.plans.c


class Totals(Struct, frozen=True, kw_only=True):
    """`critical` and `warning` count workspaces by their worst finding."""

    workspaces: int
    critical: int
    warning: int
    proposed_plans: int
    unmatched_plans: int


def totals(database: Database) -> Totals:
    live = _W.deleted_at.is_(None)
    worst = (
        select(func.max(queries.SEVERITY_RANK).label("worst"))
        .join_from(tables.findings, tables.workspaces, _F.workspace_id == _W.id)
        .where(live, _F.ended_at.is_(None), ~_F.silenced)
        .group_by(_F.workspace_id)
        .subquery()
    )
    by_status = select(_P.status, func.count()).where(_P.deleted_at.is_(None)).group_by(_P.status)
    with database.read() as connection:
        by_rank = connection.execute(select(worst.c.worst, func.count()).group_by(worst.c.worst))
        severities = {SEVERITIES[rank]: count for rank, count in by_rank}
        plans = {row[0]: row[1] for row in connection.execute(by_status)}
        return Totals(
            workspaces=connection.scalar(select(func.count()).where(live)) or 0,
            critical=severities.get("critical", 0),
            warning=severities.get("warning", 0),
            proposed_plans=plans.get("proposed", 0),
            unmatched_plans=plans.get("unmatched", 0),
        )


def headlines(database: Database, workspace_ids: Sequence[str]) -> dict[str, views.TrackedFinding]:
    """The most severe finding of each workspace that has one; a silenced one only if all are."""
    order = (_F.silenced, queries.SEVERITY_RANK.desc(), _F.scope, _F.finding_id)
    place = func.row_number().over(partition_by=_F.workspace_id, order_by=order)
    standing = queries.tracked_findings().where(_F.workspace_id.in_(workspace_ids), _F.ended_at.is_(None))
    ranked = standing.add_columns(place.label("place")).subquery()
    with database.read() as connection:
        rows = connection.execute(select(ranked).where(ranked.c.place == 1))
        return {row.workspace_id: queries.as_tracked(row) for row in rows}


def workspace_keys(database: Database, workspace_ids: Sequence[str]) -> dict[str, str]:
    with database.read() as connection:
        rows = connection.execute(select(_W.id, _W.key).where(_W.id.in_(workspace_ids), _W.deleted_at.is_(None)))
        return {row.id: row.key for row in rows}


def plan_severities(database: Database, plan_ids: Sequence[str]) -> dict[str, Severity]:
    """The worst open finding of each plan that has one."""
    query = select(_F.plan_id, func.max(queries.SEVERITY_RANK)).where(_F.plan_id.in_(plan_ids), _F.ended_at.is_(None))
    with database.read() as connection:
        return {plan_id: SEVERITIES[rank] for plan_id, rank in connection.execute(query.group_by(_F.plan_id))}
