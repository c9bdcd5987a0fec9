"""Takes back a plan that was uploaded or stored by mistake."""

from msgspec import structs

from tfknot_workers import store
from tfknot_workers.context import Context
from tfknot_workers.jobs.plan_fates import superseded_by
from tfknot_workers.jobs.settling import Change, settle
from tfknot_workers.store.jobs import Job
from tfknot_workers.store.plans import Plan
from tfknot_workers.store.workspaces import Workspace


def withdraw(context: Context, plan_id: str) -> bool:
    """False if there is no such plan. One from a source stays withdrawn until its object changes."""
    with context.database.write() as connection:
        plan = store.plans.get(connection, plan_id)
        if not plan or plan.deleted_at:
            return False
        store.plans.save_fates(connection, [structs.replace(plan, status="withdrawn", reason="someone took it back")])
        if workspace := store.workspaces.get(connection, plan.workspace_id or "", Workspace):
            _undo(connection, plan, workspace)
            settle(context, connection, {workspace.id: Change()})
    context.wake()
    return True


def _undo(connection: store.Connection, plan: Plan, workspace: Workspace) -> None:
    others = store.plans.by_workspace(connection, [workspace.id]).get(workspace.id, [])
    displaced = [other for other in others if (other.status, other.reason) == ("superseded", superseded_by(plan))]
    store.plans.save_fates(connection, [structs.replace(other, status="proposed", reason=None) for other in displaced])
    store.findings.forget_evidence(connection, workspace.id, plan.id)
    if plan.digest and plan.digest == workspace.configuration_digest:
        store.workspaces.save_configuration(connection, workspace.id, None)
        # What stood before the plan came is not mended by taking it back.
        store.findings.forget_evidence(connection, workspace.id, since=plan.planned_at)
        jobs = [Job("reassess", workspace.id, workspace.source), Job("configure", workspace.id)]
        store.jobs.enqueue(connection, jobs)
