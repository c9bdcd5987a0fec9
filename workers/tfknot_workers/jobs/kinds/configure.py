"""Gives a workspace the configuration that its root module has on the default branch."""

from dataclasses import dataclass
from functools import partial

from tfknot.planning.evaluation import evaluated
from tfknot.planning.upgrading import provider_versions
from tfknot.readers.module_sources import asked_version, cleaned_source
from tfknot.readers.reader import OpenedInput, open_input
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.upgrading import UnitUpgrader
from tfknot_workers import db, digests
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.version_uses import VersionUse
from tfknot_workers.db.workspaces import FROM_GIT, KeptConfiguration, WorkspaceRow
from tfknot_workers.jobs import outcomes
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
    uses: tuple[VersionUse, ...]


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
    unit, limits = UnitUpgrader(modules), batch.settings.limits
    with watched.checkout(polled.surveyed_commit, assignment, unit) as checkout:
        opened = evaluated(open_input(checkout, limits=limits), limits)
    uses = _versions_in_use(workspace_id, opened, unit.unit_call, modules)
    result = Configured(opened.artifact.configuration_only().to_bytes(), modules.complaint, uses)
    return ConfiguredForNow(modules.complaint or "", result) if modules.may_work_later else result


def _versions_in_use(
    workspace_id: str, opened: OpenedInput, unit_call: tuple[str, str] | None, modules: Modules
) -> tuple[VersionUse, ...]:
    assert opened.loaded
    calls = [call for module in opened.loaded.modules.values() for call in module.calls.values()]
    use = partial(VersionUse, workspace_id=workspace_id)
    uses = [use(kind="provider", source=source, version=locked) for source, locked in provider_versions(opened).items()]
    for source, constraint in filter(None, (unit_call, *calls)):
        # A local module has no version.
        if (name := cleaned_source(source)) and not name.startswith("."):
            version = asked_version(source, constraint)
            uses.append(use(kind="module", source=name, version=version, package=modules.package_of(source)))
    return tuple({(each.kind, each.source, each.version): each for each in uses}.values())


def record(transaction: Transaction, results: Results) -> None:
    connection = transaction.connection
    workspaces = db.workspaces.by_id(connection, [job.subject for job, _ in results], WorkspaceRow)
    for job, outcome in results:
        result = outcome.result if isinstance(outcome, ConfiguredForNow) else outcome
        if isinstance(result, Configured):
            db.assignments.save_error(connection, job.subject, result.missing)
            db.version_uses.replace(connection, job.subject, result.uses)
            if workspace := workspaces.get(job.subject):
                _keep(transaction, job, workspace, result, for_now=result is not outcome)
        elif isinstance(result, outcomes.Failure) and not isinstance(result, outcomes.Crashed):
            db.assignments.save_error(connection, job.subject, result.cause)


def _keep(transaction: Transaction, job: Job, workspace: WorkspaceRow, result: Configured, *, for_now: bool) -> None:
    before = workspace.configuration_digest
    # A configuration that lacks modules does not displace a plan's, which has them all, nor any during an outage.
    if before and result.missing and (for_now or not workspace.is_configured_from_git):
        return
    digest = FROM_GIT + digests.digest(result.configuration)
    kept = KeptConfiguration(digest, transaction.context.now(), result.configuration)
    db.workspaces.save_configuration(transaction.connection, workspace.id, kept)
    if digest != before:
        transaction.follow_ups.append(Job("reassess", workspace.id, workspace.source, priority=job.priority))
