"""Reads for the API and the pages. A deleted workspace is absent from all of them."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import structs
from sqlalchemy import ColumnElement, Connection, LargeBinary, Row, Subquery, case, func, or_, select, tuple_

from tfknot.report import SEVERITIES, BlockSize, Finding, Measure, Report, Severity
from tfknot.report.history import MEASURES
from tfknot_workers import db
from tfknot_workers.db import views
from tfknot_workers.db.database import Database
from tfknot_workers.db.findings import OPEN, SEVERITY_RANK, LocatedFinding
from tfknot_workers.db.statements import Query, as_records, count_by
from tfknot_workers.db.views import moment
from tfknot_workers.db.workspaces import LIVE, unpack_growth

FleetOrder = Literal["risk", "key", "budget_used", "changed_at"] | Measure

_W, _S = db.workspaces.table.c, db.snapshots.table.c
_F, _P, _A = db.findings.table.c, db.plans.table.c, db.analyses.table.c
_PROPOSED = (_P.status == "proposed", _P.deleted_at.is_(None))
_SMALL_COLUMNS = [column for column in _W if not isinstance(column.type, LargeBinary)]
_PLAN_COLUMNS = [_P[name] for name in views.PlanSummary.__struct_fields__]
_ANALYSIS_COLUMNS = [column for column in _A if column.name not in ("artifact", "report")]
_NUMBERS = (*db.workspaces.COUNTS, "worst_case_seconds", "plan_seconds")


def fleet(
    database: Database,
    *,
    search: str = "",
    source: str | None = None,
    key: str | None = None,
    severity: Severity | None = None,
    rule: str | None = None,
    order: FleetOrder = "risk",
    limit: int = 50,
    offset: int = 0,
    after: str | None = None,
) -> views.Fleet:
    """`search` holds words that must all be in the key, the source or a proposal.

    `after` is an id, for paging in key order.
    `severity` and `rule` ask for an open finding: see `finding_filter`. A measure's order is the largest first.
    """
    conditions: list[ColumnElement[bool]] = [LIVE]
    conditions += [
        or_(_names_workspace(word), _W.id.in_(select(_P.workspace_id).where(*_PROPOSED, _names_proposal(word))))
        for word in search.split()[:10]
    ]
    conditions += [column == value for column, value in ((_W.source, source), (_W.key, key)) if value is not None]
    if severity or rule:
        conditions.append(_W.id.in_(select(_F.workspace_id).where(*finding_filter(severity, rule))))
    counts = _finding_counts()
    query = _with_counts(counts).where(*conditions)
    if order == "risk":
        rank = case((counts.c.critical > 0, 3), (counts.c.warning > 0, 2), (_W.error.is_not(None), 1), else_=0)
        query = query.order_by(rank.desc(), _W.pressure.desc())
    elif order != "key":
        query = query.order_by((_W.pressure if order == "budget_used" else _W[order]).desc().nulls_last())
    with database.read() as connection:
        if after and (last := connection.execute(select(_W.source, _W.key).where(_W.id == after)).first()):
            query = query.where(tuple_(_W.source, _W.key) > tuple(last))
        rows = connection.execute(query.order_by(_W.source, _W.key).limit(limit).offset(offset)).all()
        total = connection.scalar(select(func.count()).where(*conditions)) or 0
    return views.Fleet([views.WorkspaceSummary(**_workspace_fields(row)) for row in rows], total)


def _names_workspace(word: str) -> ColumnElement[bool]:
    return or_(_W.key.icontains(word, autoescape=True), _W.source.icontains(word, autoescape=True))


def _names_proposal(word: str) -> ColumnElement[bool]:
    """Whether it is in the number, the branch or the title of a plan's pull request."""
    branches, predictions = db.branches.table.c, db.branches.predictions_table.c
    named = or_(*(column.icontains(word, autoescape=True) for column in (branches.title, branches.head_branch)))
    return or_(
        _P.proposal.icontains(word.lstrip("#!") or word, autoescape=True),
        _P.id.in_(select(predictions.id).where(predictions.branch_id == branches.id, named)),
    )


def finding_filter(severity: Severity | None, rule: str | None) -> list[ColumnElement[bool]]:
    """Open findings of this rule that are at least this severe. A silenced one has no severity to match."""
    conditions: list[ColumnElement[bool]] = [OPEN]
    if severity:
        conditions += [~_F.silenced, _F.severity.in_(SEVERITIES[SEVERITIES.index(severity) :])]
    if rule:
        conditions.append(_F.rule == rule)
    return conditions


def workspace(database: Database, workspace_id: str) -> views.WorkspaceDetail | None:
    counts = _finding_counts(_F.workspace_id == workspace_id)
    query = _with_counts(counts).add_columns(_W.report, _W.growth).where(LIVE, _W.id == workspace_id)
    with database.read() as connection:
        if not (row := connection.execute(query).first()):
            return None
        report = current_report(connection, workspace_id, row.report) if row.report else None
    # Once a plan is withdrawn, the report outlasts its configuration until the workspace is analysed again.
    if report and report.configuration_age_seconds is not None and row.configuration_at is not None:
        age = max(report.configuration_age_seconds, time.time() - row.configuration_at)
        report = structs.replace(report, configuration_age_seconds=age)
    return views.WorkspaceDetail(**_workspace_fields(row), report=report, forecasts=unpack_growth(row.growth).forecasts)


def current_report(connection: Connection, workspace_id: str, stored: bytes) -> Report:
    """The stored report, with the findings that stand: growth is among them, and ignored rules are not."""
    own = select(_F.document).where(_F.workspace_id == workspace_id, _F.scope == "", OPEN)
    still_open = [msgspec.json.decode(document, type=Finding) for document in connection.scalars(own)]
    report = Report.from_json(stored)
    place = {finding.id: n for n, finding in enumerate(report.findings)}
    still_open.sort(key=lambda f: (-SEVERITIES.index(f.severity), place.get(f.id, len(place)), f.id))
    return structs.replace(report, findings=tuple(still_open))


def _finding_counts(*conditions: ColumnElement[bool]) -> Subquery:
    columns = [func.count(case((_F.severity == severity, 1))).label(severity) for severity in SEVERITIES]
    query = select(_F.workspace_id, *columns).where(OPEN, ~_F.silenced, *conditions)
    return query.group_by(_F.workspace_id).subquery()


def _with_counts(counts: Subquery) -> Query:
    columns = [*_SMALL_COLUMNS, *(counts.c[severity] for severity in SEVERITIES)]
    return select(*columns).outerjoin_from(db.workspaces.table, counts, counts.c.workspace_id == _W.id)


def _workspace_fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    values = row._mapping
    passes = [at for measure in MEASURES if (at := values[f"{measure}_pass_at"]) is not None]
    copied = ("id", "source", "key", "name", "error", "lineage", "serial", "engine", *_NUMBERS)
    return {name: values[name] for name in copied} | {
        "status": "unreadable" if row.error else "ok",
        "budget_used": row.pressure,
        "passes_budget_at": moment(min(passes, default=None)),
        "changed_at": moment(row.changed_at),
        "analysed_at": moment(row.analysed_at),
        "open_findings": {severity: values[severity] or 0 for severity in SEVERITIES},
    }


def sparklines(database: Database, workspace_ids: Sequence[str], points: int = 30) -> dict[str, list[int]]:
    """The edges of each workspace's latest snapshots in its present lineage, oldest first."""
    age = func.row_number().over(partition_by=_S.workspace_id, order_by=_S.taken_at.desc()).label("age")
    recent = (
        select(_S.workspace_id, _S.edges, age)
        .join_from(db.snapshots.table, db.workspaces.table, _S.workspace_id == _W.id)
        .where(_W.id.in_(workspace_ids), _S.lineage.is_not_distinct_from(_W.lineage))
        .subquery()
    )
    lines: dict[str, list[int]] = {workspace_id: [] for workspace_id in workspace_ids}
    with database.read() as connection:
        for row in connection.execute(select(recent).where(recent.c.age <= points).order_by(recent.c.age.desc())):
            lines[row.workspace_id].append(row.edges)
    return lines


def history(
    database: Database, workspace_id: str, *, limit: int | None = None, offset: int = 0
) -> list[views.Snapshot]:
    """Oldest first, of every lineage."""
    query = select(*(_S[name] for name in views.Snapshot.__struct_fields__)).where(_S.workspace_id == workspace_id)
    with database.read() as connection:
        rows = connection.execute(query.order_by(_S.taken_at, _S.serial, _S.id).limit(limit).offset(offset))
        return [views.Snapshot(**row._asdict() | {"taken_at": moment(row.taken_at)}) for row in rows]


def block_sizes(database: Database, workspace_id: str, snapshot_id: int) -> dict[str, BlockSize] | None:
    with database.read() as connection:
        return db.snapshots.block_sizes(connection, workspace_id, snapshot_id)


def findings(
    database: Database,
    *,
    workspace_id: str | None = None,
    id_or_key: str | None = None,
    source: str | None = None,
    rule: str | None = None,
    severity: Severity | None = None,
    silenced: bool | None = None,
    proposed: bool | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[views.TrackedFinding]:
    """Open findings, the most severe first."""
    filters = (
        (_F.workspace_id, workspace_id),
        (_W.source, source),
        (_F.rule, rule),
        (_F.severity, severity),
        (_F.silenced, silenced),
        (_F.plan_id.is_not(None), proposed),
    )
    query = db.findings.located(LIVE, OPEN, *(a == b for a, b in filters if b is not None))
    if id_or_key is not None:
        query = query.where(or_(_W.id == id_or_key, _W.key == id_or_key))
    query = query.order_by(SEVERITY_RANK.desc(), _W.source, _W.key, _F.scope, _F.finding_id)
    with database.read() as connection:
        return [as_tracked(row) for row in as_records(connection, LocatedFinding, query.limit(limit).offset(offset))]


def finding(
    database: Database, workspace_id: str, finding_id: str, plan_id: str | None = None
) -> views.TrackedFinding | None:
    """Ended ones too, for links in old alerts. Prefers an open one, then the plan's, then the workspace's own."""
    query = db.findings.located(LIVE, _F.workspace_id == workspace_id, _F.finding_id == finding_id)
    with database.read() as connection:
        rows = as_records(connection, LocatedFinding, query)
    best = min(rows, key=lambda row: (row.ended_at is not None, row.plan_id != plan_id, row.scope), default=None)
    return as_tracked(best) if best else None


def as_tracked(row: LocatedFinding) -> views.TrackedFinding:
    return views.TrackedFinding(
        **structs.asdict(msgspec.json.decode(row.document, type=Finding)),
        workspace_id=row.workspace_id,
        source=row.source,
        workspace=row.workspace,
        plan_id=row.plan_id,
        origin=row.origin,
        opened_at=moment(row.opened_at),
        ended_at=moment(row.ended_at),
        silenced=row.silenced,
        module_sources=tuple(row.module_sources),
    )


def plans(
    database: Database,
    *,
    workspace_id: str | None = None,
    status: views.PlanStatus | None = None,
    search: str = "",
    limit: int | None = None,
    offset: int = 0,
) -> list[views.PlanSummary]:
    """Newest first."""
    filters = ((_P.workspace_id, workspace_id), (_P.status, status))
    query = select(*_PLAN_COLUMNS).where(_P.deleted_at.is_(None), *(a == b for a, b in filters if b is not None))
    for word in search.split()[:10]:
        in_workspace = _P.workspace_id.in_(select(_W.id).where(_names_workspace(word)))
        query = query.where(or_(_P.key.icontains(word, autoescape=True), _names_proposal(word), in_workspace))
    with database.read() as connection:
        rows = connection.execute(query.order_by(_P.planned_at.desc(), _P.id).limit(limit).offset(offset))
        return [views.PlanSummary(**row._asdict() | {"planned_at": moment(row.planned_at)}) for row in rows]


def plan(database: Database, plan_id: str) -> views.PlanDetail | None:
    with database.read() as connection:
        query = select(*_PLAN_COLUMNS, _P.report).where(_P.id == plan_id, _P.deleted_at.is_(None))
        if not (row := connection.execute(query).first()):
            return None
    report = Report.from_json(row.report) if row.report else None
    fields: dict[str, Any] = row._asdict() | {"planned_at": moment(row.planned_at), "report": report}
    return views.PlanDetail(**fields)


def sources(database: Database, names: Sequence[str]) -> list[views.SourceStatus]:
    objects, jobs = db.objects.table.c, db.jobs.table.c
    counted = (
        ("workspaces", _W.source, LIVE),
        ("unreadable_objects", objects.source, objects.error.is_not(None)),
        ("owed_jobs", jobs.source, jobs.due_at.is_not(None)),
    )
    fields: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    with database.read() as connection:
        for row in connection.execute(select(db.sources.table)):
            times = {"polled_at": moment(row.polled_at), "succeeded_at": moment(row.succeeded_at)}
            fields[row.name] = {"error": row.error, "poll_seconds": row.poll_seconds, **times}
        for field, source, condition in counted:
            for name, count in count_by(connection, source, condition).items():
                fields[name][field] = count
    return [views.SourceStatus(name=name, **fields[name]) for name in names]


def unreadable_objects(
    database: Database, *, limit: int | None = None, offset: int = 0
) -> list[views.UnreadableObject]:
    """Also those that could not be told to be a state or a plan."""
    o = db.objects.table.c
    query = select(o.id, o.source, o.key, o.error).where(o.error.is_not(None)).order_by(o.source, o.key)
    with database.read() as connection:
        return as_records(connection, views.UnreadableObject, query.limit(limit).offset(offset))


def silences(database: Database, now: float) -> list[views.Silence]:
    """Those in force, the first to end first."""
    with database.read() as connection:
        return db.silences.in_force(connection, now)


def analysis(database: Database, analysis_id: str) -> views.Analysis | None:
    return next(iter(_analyses(database, select(*_ANALYSIS_COLUMNS, _A.report).where(_A.id == analysis_id))), None)


def analyses(
    database: Database, *, workspace_id: str | None = None, limit: int, offset: int = 0
) -> list[views.Analysis]:
    """Newest first, and without their reports."""
    query = select(*_ANALYSIS_COLUMNS).order_by(_A.created_at.desc()).limit(limit).offset(offset)
    return _analyses(database, query.where(_A.workspace_id == workspace_id) if workspace_id else query)


def _analyses(database: Database, query: Query) -> list[views.Analysis]:
    with database.read() as connection:
        return [_as_analysis(row) for row in connection.execute(query)]


def _as_analysis(row: Row[*tuple[Any, ...]]) -> views.Analysis:
    return views.Analysis(
        id=row.id,
        status=row.status,
        report=Report.from_json(row.report) if row.status == "done" and "report" in row._fields else None,
        basis=msgspec.json.decode(row.basis or "{}", type=views.Basis),
        outcome=row.outcome,
        error=row.error,
        workspace_id=row.workspace_id,
        what_if=msgspec.json.decode(row.request, type=views.WhatIf),
        created_at=moment(row.created_at),
        finished_at=moment(row.finished_at),
    )
