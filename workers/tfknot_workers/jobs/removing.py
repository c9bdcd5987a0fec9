"""Removes the objects that have left a source, and withdraws plans that were stored by mistake."""

from collections.abc import Sequence

from msgspec import structs

from tfknot_workers import db
from tfknot_workers.alerts.tracking import Tracker
from tfknot_workers.context import Context
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.statements import in_chunks
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.jobs.plan_statuses import superseded_by
from tfknot_workers.jobs.updating import WorkspaceChanged, update_workspaces
from tfknot_workers.links import recording as link_recording


def remove_objects(context: Context, connection: db.Connection, ids: Sequence[str], because: str | None) -> None:
    """Their jobs go too, so the result of one that is running will be dropped."""
    for chunk in in_chunks(ids):
        db.objects.remove(connection, *chunk)
        db.jobs.cancel(connection, chunk)
        remove_workspaces(context, connection, chunk, because)
        owners = db.plans.mark_deleted(connection, chunk, context.now())
        update_workspaces(context, connection, dict.fromkeys(owners, WorkspaceChanged()))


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


def withdraw(context: Context, plan_id: str) -> bool:
    """False if there is no such plan. One from a source stays withdrawn until its object changes."""
    with context.database.write() as connection:
        plan = db.plans.get(connection, plan_id)
        if not plan or plan.deleted_at:
            return False
        db.plans.save_statuses(connection, [structs.replace(plan, status="withdrawn", reason="a user withdrew it")])
        if workspace := db.workspaces.get(connection, plan.workspace_id or "", WorkspaceRow):
            _undo(connection, plan, workspace)
            update_workspaces(context, connection, {workspace.id: WorkspaceChanged()})
    context.wake()
    return True


def _undo(connection: db.Connection, plan: PlanRow, workspace: WorkspaceRow) -> None:
    others = db.plans.by_workspace(connection, [workspace.id]).get(workspace.id, [])
    displaced = [other for other in others if (other.status, other.reason) == ("superseded", superseded_by(plan))]
    db.plans.save_statuses(connection, [structs.replace(other, status="proposed", reason=None) for other in displaced])
    db.findings.forget_evidence(connection, workspace.id, plan.id)
    if plan.digest and plan.digest == workspace.configuration_digest:
        db.workspaces.save_configuration(connection, workspace.id, None)
        # What stood before the plan came is not mended by taking it back.
        db.findings.forget_evidence(connection, workspace.id, since=plan.planned_at)
        jobs = [Job("reassess", workspace.id, workspace.source), Job("configure", workspace.id)]
        db.jobs.enqueue(connection, jobs)
