"""Starts and ends the predictions of branches, as commits and states come and go."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from tfknot import Diagnostic, Report
from tfknot_workers import db, digests
from tfknot_workers.context import Context
from tfknot_workers.db.branches import PredictionRow
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.statements import in_chunks
from tfknot_workers.db.workspaces import StateReading, WithConfiguration
from tfknot_workers.jobs.transaction import Transaction
from tfknot_workers.jobs.updating import WorkspaceChanged, update_workspaces
from tfknot_workers.links.recording import record_dependencies

_MANY = 10
_NO_MESSAGE = ""
"""The ending of findings that tfknot only stops watching. Nothing shows that they are resolved."""


def new(branch_id: str, workspace_id: str, fingerprint: str, base_commit: str | None = None) -> PredictionRow:
    return PredictionRow(digests.object_id(branch_id, workspace_id), branch_id, workspace_id, fingerprint, base_commit)


def priority_of(workspaces: int) -> Priority:
    """A commit to a module that many use must not delay the news of a single apply or pull request."""
    return Priority.SCAN if workspaces >= _MANY else Priority.CHANGE


def start(connection: db.Connection, predictions: Iterable[PredictionRow]) -> None:
    due = [structs.replace(each, done=False) for each in predictions]
    db.branches.save_predictions(connection, due)
    db.jobs.enqueue(connection, [Job("predict", each.id, priority=priority_of(len(due))) for each in due])


def with_unseen(report: Report, code: str, cause: str) -> Report:
    """With a gap that hides part of the change, in place of an earlier one of that code."""
    gap = Diagnostic.of(code, cause=cause.rstrip("."))
    if report.change and report.change.cycle == "no":
        report = structs.replace(report, change=structs.replace(report.change, cycle="unknown"))
    return report.with_diagnostics([gap, *(item for item in report.diagnostics if item.code != code)])


def mark_outdated(connection: db.Connection, plan_id: str, cause: str) -> None:
    if (plan := db.plans.get(connection, plan_id)) and not plan.deleted_at:
        report = with_unseen(db.plans.report(connection, plan_id), "prediction-outdated", cause)
        db.plans.update(connection, plan_id, report=report.to_json(), outcome=report.change and report.change.outcome)


def end(context: Context, connection: db.Connection, predictions: Iterable[PredictionRow], because: str) -> set[str]:
    """Returns the workspaces that have to be updated."""
    owners: set[str] = set()
    for ids in in_chunks([each.id for each in predictions]):
        db.branches.remove_predictions(connection, *ids)
        db.jobs.cancel(connection, ids)
        owners |= db.plans.end_predictions(connection, ids, because, context.now())
    return owners


def remove_branches(context: Context, connection: db.Connection, branch_ids: Sequence[str], because: str) -> None:
    for branch_id in branch_ids:
        owners = end(context, connection, db.branches.predictions(connection, branch_id).values(), because)
        db.branches.remove(connection, branch_id)
        db.jobs.cancel(connection, [branch_id])
        update_workspaces(context, connection, dict.fromkeys(owners, WorkspaceChanged()))


def unassign(context: Context, connection: db.Connection, workspace_ids: Sequence[str]) -> set[str]:
    """Take from these workspaces all that they got from a repository. Returns those that have to be updated."""
    db.assignments.remove(connection, *workspace_ids)
    db.jobs.enqueue(connection, record_dependencies(connection, workspace_ids, {}))
    owners: set[str] = set()
    for ids in in_chunks(workspace_ids):
        owners |= end(context, connection, db.branches.predictions_for(connection, ids), _NO_MESSAGE)
        for workspace in db.workspaces.by_id(connection, ids, WithConfiguration).values():
            if workspace.is_configured_from_git:
                db.workspaces.save_configuration(connection, workspace.id, None)
                db.jobs.enqueue(connection, [Job("reassess", workspace.id, workspace.source)])
    return owners


def after_new_states(transaction: Transaction, readings: Sequence[StateReading]) -> None:
    """Every branch is predicted again, the default one too: the apply may have been of something else."""
    connection, ids = transaction.connection, [reading.id for reading in readings]
    if not (transaction.settings.repositories and (assignments := db.assignments.by_id(connection, ids))):
        return
    # A new lineage starts with no configuration.
    transaction.follow_ups += [
        Job("configure", each.id) for each in readings if each.id in assignments and not each.kept
    ]
    with_findings = db.findings.open_by_plan(connection)
    # What was merged counts as applied, unless its findings have to be looked for in the same way again.
    due = [
        structs.replace(each, base_commit=None) if each.done and each.id not in with_findings else each
        for each in db.branches.predictions_for(connection, assignments)
    ]
    start(connection, due)


def remove_repository(context: Context, connection: db.Connection, name: str) -> None:
    owners = unassign(context, connection, list(db.assignments.of_repository(connection, name)))
    remove_branches(context, connection, list(db.branches.of_repository(connection, name)), _NO_MESSAGE)
    update_workspaces(context, connection, dict.fromkeys(owners, WorkspaceChanged()))
    db.repositories.remove(connection, name)
