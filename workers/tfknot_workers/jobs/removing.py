"""What happens when objects leave a source."""

from collections.abc import Sequence

from tfknot_workers import db
from tfknot_workers.alerts.tracking import Tracker
from tfknot_workers.context import Context
from tfknot_workers.db.statements import in_chunks
from tfknot_workers.jobs.settling import WorkspaceChanged, settle
from tfknot_workers.links import recording as link_recording


def remove_objects(context: Context, connection: db.Connection, ids: Sequence[str], because: str | None) -> None:
    """Their jobs go too, so the result of one that is running will be dropped."""
    for chunk in in_chunks(ids):
        db.objects.remove(connection, chunk)
        db.jobs.cancel(connection, chunk)
        remove_workspaces(context, connection, chunk, because)
        owners = db.plans.mark_deleted(connection, chunk, context.now())
        settle(context, connection, dict.fromkeys(owners, WorkspaceChanged()))


def remove_workspaces(context: Context, connection: db.Connection, ids: Sequence[str], because: str | None) -> None:
    """History stays for a while, in case the state comes back."""
    tracker = Tracker(context, connection, ids)
    for workspace in db.workspaces.names(connection, ids):
        tracker.end_all(workspace, because)
    tracker.flush()
    db.workspaces.mark_deleted(connection, ids, context.now())
    link_recording.record_removed(connection, ids)
    db.plans.detach_from(connection, ids, "its workspace was deleted")
    waiting = [request.id for request in db.analyses.awaiting_read(connection, ids)]
    db.analyses.fail(connection, waiting, "the workspace was deleted", context.now())
