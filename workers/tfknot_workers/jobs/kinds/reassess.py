"""Analyses a workspace's stored state again, once a plan or a commit has brought a newer configuration."""

from msgspec import structs

from tfknot.model import Artifact
from tfknot.report import Report
from tfknot_workers import db
from tfknot_workers.alerts.tracking import Occasion
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.jobs import describing
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import JobOutcome, NothingToDo, SetAside, Unreadable
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.logs import log


class Reassessed(JobOutcome):
    """A new report of a stored state."""

    digest: str
    configuration_digest: str | None
    report: Report


def run(batch: Batch, workspace_id: str) -> JobOutcome:
    if not (workspace := batch.stored_state(workspace_id)):
        return NothingToDo()
    state = Artifact.from_bytes(workspace.artifact)
    report = batch.analyse(state, workspace, workspace.kept, open_severity=batch.open_severity.get(workspace_id))
    return Reassessed(workspace.digest, workspace.configuration_digest, report)


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome, workspace in transaction.with_workspaces(results):
        if isinstance(outcome, Reassessed):
            _record_report(transaction, job, outcome, workspace)
        elif isinstance(outcome, SetAside | Unreadable):
            log.warning("job failed", job=job.kind, source=workspace.source, key=workspace.key, cause=outcome.cause)
            db.workspaces.update(transaction.connection, workspace.id, error=outcome.cause)
            transaction.changed(job, workspace.id)


def _record_report(transaction: Transaction, job: Job, outcome: Reassessed, workspace: WorkspaceRow) -> None:
    if (outcome.digest, outcome.configuration_digest) != (workspace.digest, workspace.configuration_digest):
        # The state or the configuration changed while the job ran, and that change brings its own report.
        return
    report, size = outcome.report, describing.size(outcome.report)
    values = structs.asdict(size) | {"report": report.to_json(), "analysed_at": transaction.now}
    db.workspaces.update(transaction.connection, workspace.id, **values)
    db.snapshots.revise_latest(transaction.connection, workspace, size, describing.time_evidence(report))
    apply = describing.apply_text(workspace.serial, workspace.changed_at)
    origin = "the default branch" if workspace.is_configured_from_git else "the latest plan"
    cause = Occasion(
        f"Found with the configuration of {origin}; the state is from {apply}.",
        f"The configuration of {origin} no longer has it."
        if workspace.configuration_digest
        else "tfknot no longer has a configuration for this workspace.",
    )
    transaction.changed(job, workspace.id, cause, report=report)
