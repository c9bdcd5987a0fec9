"""The findings that are still to be announced. `findings.notice` says how."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select, tuple_, update

from tfknot.report import Severity
from tfknot_workers.db import announcements, findings, jobs, workspaces
from tfknot_workers.db.findings import LocatedFinding, OfFinding
from tfknot_workers.db.statements import as_records, select_fields

ALERT = "alert"
ARRIVAL = "arrival"
"""An alert for a state that is new or was restored, so that no apply explains it."""
DIGEST = "digest"
SILENT_END = "silent-end"
"""Nobody is told, but incidents that were opened for the finding are closed."""
_SUMMARY = "summary:"
_CRITICAL_WAIT_FOR_HISTORY = 1

_F, _W, _J = findings.table.c, workspaces.table.c, jobs.table.c
_IS_ALERT = _F.notice.in_((ALERT, ARRIVAL))


def summary_of(source: str) -> str:
    return _SUMMARY + source


def is_summary(notice: str | None) -> bool:
    return notice is not None and notice.startswith(_SUMMARY)


class Notice(OfFinding, frozen=True, kw_only=True):
    """An alert that waits, with no more than grouping needs."""

    rule: str
    severity: Severity
    notice: str
    noticed_at: float
    held_until: float | None = None
    ended_at: float | None = None
    told: Severity | None = None


def alerts(connection: Connection, now: float) -> list[Notice]:
    """An alert waits for an apply that may be running, and for versions that a poll missed, which may add to it."""
    is_history = (_J.kind == "history") & (_J.priority == int(jobs.Priority.CHANGE))
    catching_up = select(_J.subject).where(is_history, jobs.FIRST_TRY)
    is_urgent = (_F.severity == "critical") & findings.OPEN & (_F.noticed_at <= now - _CRITICAL_WAIT_FOR_HISTORY)
    is_complete = _F.workspace_id.not_in(catching_up) | is_urgent
    is_due = (_IS_ALERT, ~_F.silenced, func.coalesce(_F.held_until, 0) <= now, is_complete)
    return as_records(connection, Notice, select_fields(Notice, findings.table).where(*is_due))


def kinds(connection: Connection) -> set[str]:
    """The notices that any finding waits with."""
    return set(connection.scalars(select(_F.notice).distinct().where(_F.notice > "", ~_F.silenced)))


def waiting(connection: Connection, notices: Collection[str]) -> list[LocatedFinding]:
    return as_records(connection, LocatedFinding, findings.located(_F.notice.in_(notices), ~_F.silenced))


def extend_holds(connection: Connection, workspace_ids: Collection[str], opened_after: float, until: float) -> None:
    held = (_IS_ALERT, _F.held_until.is_not(None), _F.opened_at > opened_after)
    if both := set(connection.scalars(select(_F.workspace_id).where(*held))).intersection(workspace_ids):
        connection.execute(update(findings.table).where(*held, _F.workspace_id.in_(both)).values(held_until=until))


def summarise_again(connection: Connection, receiver: str) -> None:
    """Leave the open findings that were sent to this receiver to their sources' next summaries."""
    sent = announcements.table.c
    heard = select(sent.workspace_id, sent.scope, sent.finding_id).where(sent.receiver == receiver)
    notice = select(_SUMMARY + _W.source).where(_W.id == _F.workspace_id).scalar_subquery()
    which = (findings.OPEN, tuple_(_F.workspace_id, _F.scope, _F.finding_id).in_(heard))
    connection.execute(update(findings.table).where(*which).values(notice=notice))
