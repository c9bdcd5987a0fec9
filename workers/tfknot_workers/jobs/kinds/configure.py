"""Gives a workspace the configuration that its root module has on the default branch."""

from dataclasses import dataclass

import tfknot
from tfknot_workers import db
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.workspaces import FROM_GIT, KeptConfiguration, WorkspaceRow
from tfknot_workers.jobs import describing, outcomes
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.watched import Watched


@dataclass(frozen=True)
class Configured(JobOutcome):
    """A workspace's configuration, as read from the default branch."""

    configuration: bytes
    missing: str | None
    """Which modules it lacks, and why."""


@dataclass(frozen=True)
class ConfiguredForNow(outcomes.Postponed):
    """A module's host is away. What there is counts, and the job is tried again."""

    result: Configured


def run(batch: Batch, workspace_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        assignment = db.assignments.by_id(connection, [workspace_id]).get(workspace_id)
        polled = db.repositories.get(connection, assignment.repository) if assignment else None
    if not assignment or not polled or not polled.ref or not polled.surveyed_commit:
        return outcomes.NothingToDo()
    watched = Watched.named(batch.settings, assignment.repository)
    watched.clone.provide({polled.ref: polled.surveyed_commit})
    modules = watched.modules()
    with watched.checkout(polled.surveyed_commit, assignment, modules) as checkout:
        artifact = tfknot.read(checkout, limits=batch.settings.limits)
    result = Configured(artifact.configuration_only().to_bytes(), modules.complaint)
    return ConfiguredForNow(modules.complaint or "", result) if modules.may_work_later else result


def record(transaction: Transaction, results: Results) -> None:
    connection = transaction.connection
    workspaces = db.workspaces.by_id(connection, [job.subject for job, _ in results], WorkspaceRow)
    for job, outcome in results:
        result = outcome.result if isinstance(outcome, ConfiguredForNow) else outcome
        if isinstance(result, Configured):
            db.assignments.save_error(connection, job.subject, result.missing)
            if workspace := workspaces.get(job.subject):
                _keep(transaction, job, workspace, result, for_now=result is not outcome)
        elif isinstance(result, outcomes.Failure) and not isinstance(result, outcomes.Crashed):
            db.assignments.save_error(connection, job.subject, result.cause)


def _keep(transaction: Transaction, job: Job, workspace: WorkspaceRow, result: Configured, *, for_now: bool) -> None:
    before = workspace.configuration_digest
    # A configuration that lacks modules does not displace a plan's, which has them all, nor any during an outage.
    if before and result.missing and (for_now or not workspace.is_configured_from_git):
        return
    digest = FROM_GIT + describing.digest(result.configuration)
    kept = KeptConfiguration(digest, transaction.context.now(), result.configuration)
    db.workspaces.save_configuration(transaction.connection, workspace.id, kept)
    if digest != before:
        transaction.follow_ups.append(Job("reassess", workspace.id, workspace.source, priority=job.priority))
