"""Analyses that someone asked for."""

from collections.abc import Collection

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, delete, select

from tfknot.report import Report
from tfknot_workers.db import jobs
from tfknot_workers.db.schema import optional, required
from tfknot_workers.db.statements import Rows
from tfknot_workers.db.views import AnalysisOutcome, Basis, WhatIf


class Request(Struct, frozen=True, kw_only=True):
    """An analysis that was asked for, as it is stored."""

    id: str
    created_at: float
    request: bytes
    workspace_id: str | None = None
    awaits_read: bool = False
    """It goes on once its workspace has been read again."""
    proposal: str | None = None
    """Set where the upload is to become one of the workspace's proposed plans."""
    artifact: bytes | None = None
    report: bytes | None = None
    """While it is pending: a prediction's, which is still to be held against the workspace."""
    basis: str | None = None
    """JSON."""

    @property
    def what_if(self) -> WhatIf:
        return msgspec.json.decode(self.request, type=WhatIf)

    @property
    def commit(self) -> str | None:
        return msgspec.json.decode(self.basis, type=Basis).commit if self.basis else None


_rows = Rows(
    "analyses",
    Request,
    required("status", default="pending"),
    optional("finished_at", float),
    *map(optional, ("error", "outcome")),
    Index("analyses_waiting", "awaits_read", "workspace_id"),
    Index("analyses_by_time", "created_at"),
)
table, _A = _rows.table, _rows.table.c
get, update = _rows.get, _rows.update


def add(connection: Connection, request: Request) -> None:
    _rows.save(connection, [request])


def awaiting_read(connection: Connection, workspace_ids: Collection[str]) -> list[Request]:
    return _rows.load(connection, _A.awaits_read, _A.workspace_id.in_(workspace_ids))


def finish(connection: Connection, analysis_id: str, report: Report, now: float) -> None:
    done = {"status": "done", "error": None, "awaits_read": False, "finished_at": now}
    _rows.update(connection, analysis_id, **done, report=report.to_json(), outcome=_outcome(report))


def _outcome(report: Report) -> AnalysisOutcome:
    if report.fails("critical"):
        return "critical"
    if report.fails("warning"):
        return "warning"
    if not report.is_conclusive:
        return "unknown"
    return "info" if report.fails("info") else "clear"


def fail(connection: Connection, analysis_ids: Collection[str], error: str, now: float) -> None:
    _rows.update(
        connection, *analysis_ids, status="failed", report=None, error=error, awaits_read=False, finished_at=now
    )


def purge(connection: Connection, created_before: float) -> None:
    """With their jobs."""
    old = _A.created_at < created_before
    connection.execute(delete(jobs.table).where(jobs.table.c.subject.in_(select(_A.id).where(old))))
    connection.execute(delete(table).where(old))
