"""Reads that sum up many workspaces at once, for the pages."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import func, select

from tfknot.report import SEVERITIES, Severity
from tfknot_workers import store
from tfknot_workers.store import queries, views
from tfknot_workers.store.database import Database
from tfknot_workers.store.findings import LocatedFinding
from tfknot_workers.store.statements import as_records

_W, _F = store.workspaces.table.c, store.findings.table.c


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
        select(func.max(store.findings.SEVERITY_RANK).label("worst"))
        .join_from(store.findings.table, store.workspaces.table, _F.workspace_id == _W.id)
        .where(live, _F.ended_at.is_(None), ~_F.silenced)
        .group_by(_F.workspace_id)
        .subquery()
    )
    with database.read() as connection:
        by_rank = connection.execute(select(worst.c.worst, func.count()).group_by(worst.c.worst))
        severities = {SEVERITIES[rank]: count for rank, count in by_rank}
        plans = store.plans.count_by_status(connection)
        return Totals(
            workspaces=connection.scalar(select(func.count()).where(live)) or 0,
            critical=severities.get("critical", 0),
            warning=severities.get("warning", 0),
            proposed_plans=plans["proposed"],
            unmatched_plans=plans["unmatched"],
        )


def headlines(database: Database, workspace_ids: Sequence[str]) -> dict[str, views.TrackedFinding]:
    """The most severe finding of each workspace that has one; a silenced one only if all are."""
    order = (_F.silenced, store.findings.SEVERITY_RANK.desc(), _F.scope, _F.finding_id)
    place = func.row_number().over(partition_by=_F.workspace_id, order_by=order)
    standing = queries.tracked_findings().where(_F.workspace_id.in_(workspace_ids), _F.ended_at.is_(None))
    ranked = standing.add_columns(place.label("place")).subquery()
    with database.read() as connection:
        columns = (ranked.c[name] for name in LocatedFinding.__struct_fields__)
        rows = as_records(connection, LocatedFinding, select(*columns).where(ranked.c.place == 1))
        return {row.workspace_id: queries.as_tracked(row) for row in rows}


def workspace_keys(database: Database, workspace_ids: Sequence[str]) -> dict[str, str]:
    with database.read() as connection:
        return {each.id: each.key for each in store.workspaces.names(connection, workspace_ids)}


def plan_severities(database: Database, plan_ids: Sequence[str]) -> dict[str, Severity]:
    """The worst open finding of each plan that has one."""
    query = select(_F.plan_id, func.max(store.findings.SEVERITY_RANK)).where(
        _F.plan_id.in_(plan_ids), _F.ended_at.is_(None)
    )
    with database.read() as connection:
        return {plan_id: SEVERITIES[rank] for plan_id, rank in connection.execute(query.group_by(_F.plan_id))}
