"""What happens when objects leave a source."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select, update

from tfknot_workers.alerts.tracking import Target, Tracker
from tfknot_workers.context import Context
from tfknot_workers.jobs.settling import Change, settle
from tfknot_workers.store import tables
from tfknot_workers.store.database import in_chunks
from tfknot_workers.store.ledger import Job

_W, _P, _A = tables.workspaces.c, tables.plans.c, tables.analyses.c


def remove_objects(context: Context, connection: Connection, ids: Sequence[str], because: str | None) -> None:
    """Their jobs go too, so the result of one that is running will be dropped."""
    for chunk in in_chunks(ids):
        connection.execute(delete(tables.objects).where(tables.objects.c.id.in_(chunk)))
        job_ids = [Job(kind, subject).id for subject in chunk for kind in ("read", "reassess", "history")]
        connection.execute(delete(tables.jobs).where(tables.jobs.c.id.in_(job_ids)))
        remove_workspaces(context, connection, chunk, because)
        settle(context, connection, dict.fromkeys(remove_plans(context, connection, chunk), Change()))


def remove_workspaces(context: Context, connection: Connection, ids: Sequence[str], because: str | None) -> None:
    """History stays for a while, in case the state comes back."""
    now = context.now()
    live = (_W.id.in_(ids), _W.deleted_at.is_(None))
    tracker = Tracker(context, connection, ids)
    for row in connection.execute(select(_W.id, _W.source, _W.key).where(*live)).all():
        tracker.end_all(Target(*row), because)
    tracker.flush()
    connection.execute(update(tables.workspaces).where(*live).values(deleted_at=now))
    orphaned = {"workspace_id": None, "status": "unmatched", "reason": "its workspace was deleted"}
    connection.execute(update(tables.plans).where(_P.workspace_id.in_(ids), _P.status != "unreadable").values(orphaned))
    failed = {"status": "failed", "error": "the workspace was deleted", "awaits_read": False, "finished_at": now}
    connection.execute(update(tables.analyses).where(_A.awaits_read, _A.workspace_id.in_(ids)).values(failed))


def remove_plans(context: Context, connection: Connection, ids: Sequence[str]) -> set[str]:
    """Returns the workspaces that have to be settled."""
    live = (_P.id.in_(ids), _P.deleted_at.is_(None))
    owners = set(connection.scalars(select(_P.workspace_id).where(*live, _P.workspace_id.is_not(None))))
    connection.execute(update(tables.plans).where(*live).values(deleted_at=context.now()))
    return owners
