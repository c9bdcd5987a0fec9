"""Reads that sum up many workspaces at once, for the pages."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import case, func, select

from tfknot.report import SEVERITIES, Severity
from tfknot.report.history import Forecast
from tfknot_workers import db
from tfknot_workers.db import queries, views
from tfknot_workers.db.database import Database
from tfknot_workers.db.findings import LocatedFinding
from tfknot_workers.db.statements import as_records, count_by, in_chunks
from tfknot_workers.db.workspaces import LIVE, WorkspaceName, unpack_growth

_W, _F = db.workspaces.table.c, db.findings.table.c


class Totals(Struct, frozen=True, kw_only=True):
    """`critical` and `warning` count workspaces by their worst finding."""

    workspaces: int
    critical: int
    warning: int
    proposed_plans: int
    unmatched_plans: int


def totals(database: Database) -> Totals:
    worst = (
        select(func.max(db.findings.SEVERITY_RANK).label("worst"))
        .join_from(db.findings.table, db.workspaces.table, _F.workspace_id == _W.id)
        .where(LIVE, _F.ended_at.is_(None), ~_F.silenced)
        .group_by(_F.workspace_id)
        .subquery()
    )
    with database.read() as connection:
        severities = {SEVERITIES[rank]: count for rank, count in count_by(connection, worst.c.worst).items()}
        plans = db.plans.count_by_status(connection)
        return Totals(
            workspaces=connection.scalar(select(func.count()).where(LIVE)) or 0,
            critical=severities.get("critical", 0),
            warning=severities.get("warning", 0),
            proposed_plans=plans["proposed"],
            unmatched_plans=plans["unmatched"],
        )


def headlines(
    database: Database, workspace_ids: Sequence[str], rule: str | None = None
) -> dict[str, views.TrackedFinding]:
    """The most severe finding of each workspace that has one; a silenced one only if all are."""
    order = (_F.silenced, db.findings.SEVERITY_RANK.desc(), _F.scope, _F.finding_id)
    place = func.row_number().over(partition_by=_F.workspace_id, order_by=order)
    still_open = db.findings.located(LIVE, _F.workspace_id.in_(workspace_ids), *queries.finding_filter(None, rule))
    ranked = still_open.add_columns(place.label("place")).subquery()
    with database.read() as connection:
        columns = (ranked.c[name] for name in LocatedFinding.__struct_fields__)
        rows = as_records(connection, LocatedFinding, select(*columns).where(ranked.c.place == 1))
        return {row.workspace_id: queries.as_tracked(row) for row in rows}


def workspace_names(database: Database, workspace_ids: Iterable[str | None]) -> dict[str, WorkspaceName]:
    with database.read() as connection:
        return {each.id: each for each in db.workspaces.names(connection, set(filter(None, workspace_ids)))}


def root_folders(database: Database, workspace_ids: Collection[str]) -> dict[str, str]:
    """Where each workspace's root module is in its repository."""
    with database.read() as connection:
        return {each.id: each.folder for each in db.assignments.by_id(connection, workspace_ids).values()}


def forecasts(database: Database, workspace_ids: Sequence[str]) -> dict[str, tuple[Forecast, ...]]:
    with database.read() as connection:
        rows = connection.execute(select(_W.id, _W.growth).where(_W.id.in_(workspace_ids)))
        return {row.id: unpack_growth(row.growth).forecasts for row in rows}


class PlanLabel(NamedTuple):
    """What people know a plan by."""

    id: str
    name: str
    proposal: str
    title: str | None
    head_branch: str | None
    url: str | None


def plan_labels(database: Database, plan_ids: Collection[str]) -> dict[str, PlanLabel]:
    plans, analyses, branches = db.plans.table, db.analyses.table, db.branches.table
    predictions = db.branches.predictions_table
    query = (
        select(plans.c.id, plans.c.key, analyses.c.basis, plans.c.proposal, *branches.c["title", "head_branch", "url"])
        .outerjoin_from(plans, analyses, analyses.c.id == plans.c.id)
        .outerjoin(predictions, predictions.c.id == plans.c.id)
        .outerjoin(branches, branches.c.id == predictions.c.branch_id)
    )
    labels = {}
    with database.read() as connection:
        for ids in in_chunks(sorted(plan_ids)):
            for plan_id, key, basis, *rest in connection.execute(query.where(plans.c.id.in_(ids))):
                file_name = msgspec.json.decode(basis or "{}", type=views.Basis).files.get("plan")
                labels[plan_id] = PlanLabel(plan_id, file_name or key, *rest)
    return labels


class PlanFindings(NamedTuple):
    """The open findings of one plan."""

    worst: Severity | None
    """Of those that are not silenced."""
    silenced: int


def plan_findings(database: Database, plan_ids: Sequence[str]) -> dict[str, PlanFindings]:
    worst = func.max(case((~_F.silenced, db.findings.SEVERITY_RANK)))
    query = select(_F.plan_id, worst, func.count(case((_F.silenced, 1))))
    query = query.where(_F.plan_id.in_(plan_ids), _F.ended_at.is_(None)).group_by(_F.plan_id)
    with database.read() as connection:
        return {
            plan_id: PlanFindings(None if rank is None else SEVERITIES[rank], silenced)
            for plan_id, rank, silenced in connection.execute(query)
        }
