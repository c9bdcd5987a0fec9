"""What happens when objects leave a source."""

from collections.abc import Sequence

from tfknot_workers import store
from tfknot_workers.alerts.tracking import Tracker
from tfknot_workers.context import Context
from tfknot_workers.jobs.settling import Change, settle
from tfknot_workers.links import recording as link_recording
from tfknot_workers.store.statements import in_chunks


def remove_objects(context: Context, connection: store.Connection, ids: Sequence[str], because: str | None) -> None:
    """Their jobs go too, so the result of one that is running will be dropped."""
    for chunk in in_chunks(ids):
        store.objects.remove(connection, chunk)
        store.jobs.cancel(connection, chunk)
        remove_workspaces(context, connection, chunk, because)
        owners = store.plans.mark_deleted(connection, chunk, context.now())
        settle(context, connection, dict.fromkeys(owners, Change()))


def remove_workspaces(context: Context, connection: store.Connection, ids: Sequence[str], because: str | None) -> None:
    """History stays for a while, in case the state comes back."""
    tracker = Tracker(context, connection, ids)
    for workspace in store.workspaces.names(connection, ids):
        tracker.end_all(workspace, because)
    tracker.flush()
    store.workspaces.mark_deleted(connection, ids, context.now())
    link_recording.record_removed(connection, ids)
    store.plans.detach_from(connection, ids, "its workspace was deleted")
    waiting = [request.id for request in store.analyses.awaiting_read(connection, ids)]
    store.analyses.fail(connection, waiting, "the workspace was deleted", context.now())
