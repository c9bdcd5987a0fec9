"""Takes back a plan that was uploaded or stored by mistake."""

from msgspec import structs

from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.jobs.plan_fates import superseded_by
from tfknot_workers.jobs.settling import WorkspaceChanged, settle


def withdraw(context: Context, plan_id: str) -> bool:
    """False if there is no such plan. One from a source stays withdrawn until its object changes."""
    with context.database.write() as connection:
        plan = db.plans.get(connection, plan_id)
        if not plan or plan.deleted_at:
            return False
        db.plans.save_fates(connection, [structs.replace(plan, status="withdrawn", reason="someone took it back")])
        if workspace := db.workspaces.get(connection, plan.workspace_id or "", WorkspaceRow):
            _undo(connection, plan, workspace)
            settle(context, connection, {workspace.id: WorkspaceChanged()})
    context.wake()
    return True


def _undo(connection: db.Connection, plan: PlanRow, workspace: WorkspaceRow) -> None:
    others = db.plans.by_workspace(connection, [workspace.id]).get(workspace.id, [])
    displaced = [other for other in others if (other.status, other.reason) == ("superseded", superseded_by(plan))]
    db.plans.save_fates(connection, [structs.replace(other, status="proposed", reason=None) for other in displaced])
    db.findings.forget_evidence(connection, workspace.id, plan.id)
    if plan.digest and plan.digest == workspace.configuration_digest:
        db.workspaces.save_configuration(connection, workspace.id, None)
        # What stood before the plan came is not mended by taking it back.
        db.findings.forget_evidence(connection, workspace.id, since=plan.planned_at)
        jobs = [Job("reassess", workspace.id, workspace.source), Job("configure", workspace.id)]
        db.jobs.enqueue(connection, jobs)
