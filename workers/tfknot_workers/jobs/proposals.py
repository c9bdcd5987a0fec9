"""Records a plan, and matches it to its workspace."""

from collections.abc import Sequence

from msgspec import structs

from tfknot.model import Artifact
from tfknot_connectors.backends import layout
from tfknot_workers import db, scores
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.objects import StoredObject
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.db.workspaces import StateReading, WithState, WorkspaceRow
from tfknot_workers.jobs import matching
from tfknot_workers.jobs.transaction import Transaction


def record(transaction: Transaction, job: Job, analysed: AnalysedPlan, artifact: Artifact | None = None) -> None:
    """A plan from a source comes with its `artifact`. An upload was held against its workspace on arrival."""
    before = db.plans.get(transaction.connection, analysed.plan.id)
    # The state may have moved on since the same plan was found to fit.
    read = analysed.plan
    did_fit = before and before.workspace_id and (before.digest, before.state_key) == (read.digest, read.state_key)
    plan = _matched(transaction, job, read, None if did_fit else artifact)
    if before and before.workspace_id:
        transaction.changed(job, before.workspace_id)
        if _is_same(before, plan) and before.status != "unreadable":
            plan = structs.replace(plan, status=before.status, reason=before.reason, serial=before.serial)
    db.plans.save(transaction.connection, analysed._replace(plan=plan))
    scores.record(transaction.connection, analysed._replace(plan=plan), transaction.now)


def _is_same(before: PlanRow, plan: PlanRow) -> bool:
    return (before.digest, before.planned_at, before.workspace_id) == (plan.digest, plan.planned_at, plan.workspace_id)


def record_unreadable(transaction: Transaction, job: Job, listed: StoredObject, cause: str, *, temporary: bool) -> None:
    """A plan that was read before outlasts an outage of its source."""
    before = db.plans.get(transaction.connection, listed.id)
    if temporary and before:
        return
    db.plans.save_unreadable(transaction.connection, listed, layout.proposal(listed.key), cause)
    if before and before.workspace_id:
        transaction.changed(job, before.workspace_id)


def match_waiting(transaction: Transaction, job: Job, states: Sequence[StateReading]) -> None:
    """For plans that arrived before these states."""
    keys = {state.key for state in states}
    keys |= {key.removeprefix(f"{source.prefix}/") for key in keys for source in transaction.settings.sources}
    lineages = {state.snapshot.lineage for state in states if state.snapshot.lineage}
    waiting = db.plans.unmatched(transaction.connection, keys, lineages)
    # Only the file shows which resources plan JSON starts from.
    unsure = {plan.id: plan for plan in waiting if plan.source and not plan.lineage}
    listed = db.objects.by_id(transaction.connection, list(unsure)).values()
    transaction.follow_ups += [Job("read", each.id, each.source, each.size, quiet=job.quiet) for each in listed]
    matched = [_matched(transaction, job, plan) for plan in waiting if plan.id not in unsure]
    db.plans.save_statuses(transaction.connection, matched)


def _matched(transaction: Transaction, job: Job, plan: PlanRow, artifact: Artifact | None = None) -> PlanRow:
    workspace, reason = matching.match(transaction.connection, transaction.settings, plan)
    if workspace and artifact and _is_of_another_state(transaction, plan, artifact, workspace):
        reason = f"it was made for another state: it starts from other resources than {workspace.key} has"
        workspace = None
    if not workspace:
        return structs.replace(plan, workspace_id=None, status="unmatched", reason=reason)
    transaction.changed(job, workspace.id)
    serial = plan.serial
    if not plan.lineage:
        # With no serial of its own, a plan is held against the present state, unless it was made for an older one.
        outdated = workspace.changed_at > plan.planned_at and workspace.shape != plan.shape_before
        serial = (workspace.serial or 0) - (1 if outdated else 0)
    return structs.replace(plan, workspace_id=workspace.id, status="proposed", reason=None, serial=serial)


def _is_of_another_state(transaction: Transaction, plan: PlanRow, artifact: Artifact, workspace: WorkspaceRow) -> bool:
    # A plan that has been applied may have changed any share of the resources.
    if plan.lineage or workspace.shape == plan.shape_after:
        return False
    stored = db.workspaces.get(transaction.connection, workspace.id, WithState)
    return bool(stored and not matching.starts_from_like_state(artifact, Artifact.from_bytes(stored.artifact).state))
