"""Gives a workspace the configuration that its root module has on the default branch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tfknot.planning.evaluation import evaluated
from tfknot.planning.upgrading import provider_versions
from tfknot.readers.configuration.declarations import ModuleCall
from tfknot.readers.configuration.installed import ManifestEntry
from tfknot.readers.configuration.requirements import provider_constraints
from tfknot.readers.configuration.versions import is_constraint, version_numbers
from tfknot.readers.module_sources import asked_version, cleaned_source
from tfknot.readers.reader import OpenedInput, open_input
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.upgrading import UnitUpgrader
from tfknot_workers import db, digests
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.version_uses import VersionUse
from tfknot_workers.db.workspaces import FROM_GIT, KeptConfiguration, WorkspaceRow
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo, Postponed
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.watched import WatchedRoot


class Configured(JobOutcome):
    """A workspace's configuration, as read from the default branch."""

    configuration: bytes
    missing: str | None
    """Which modules it lacks, and why."""
    uses: tuple[VersionUse, ...]


def run(batch: Batch, workspace_id: str) -> JobOutcome:
    if not (root := WatchedRoot.of(batch.context, workspace_id)):
        return NothingToDo()
    modules = root.watched.modules()
    unit, limits = UnitUpgrader(modules), batch.settings.limits
    with root.checkout(root.default_commit, unit) as checkout:
        opened = evaluated(open_input(checkout, limits=limits), limits)
    uses = (*_provider_uses(workspace_id, opened), *_module_uses(workspace_id, opened, unit.unit_call, modules))
    result = Configured(opened.artifact.configuration_only().to_bytes(), modules.complaint, uses)
    return Postponed(modules.complaint or "", result) if modules.may_work_later else result


def _provider_uses(workspace_id: str, opened: OpenedInput) -> Iterator[VersionUse]:
    assert opened.loaded
    asked = provider_constraints(opened.loaded)
    for source, locked in provider_versions(opened).items():
        constraints = _joined(each.text for each in asked.get(source, ()))
        yield VersionUse(
            workspace_id=workspace_id, kind="provider", source=source, version=locked, constraints=constraints
        )


def _module_uses(
    workspace_id: str, opened: OpenedInput, unit_call: tuple[str, str] | None, modules: Modules
) -> Iterator[VersionUse]:
    assert opened.loaded and opened.loaded.locator
    calls = [call for module in opened.loaded.modules.values() for call in module.calls.values()]
    installed = opened.loaded.locator.directory.modules().values()
    asked = defaultdict(list)
    for call in (ModuleCall(*each) for each in (unit_call, *calls) if each):
        # A local module has no version.
        if (name := cleaned_source(call.source)) and not name.startswith("."):
            asked[name, modules.versions.get(call) or _version_without_registry(call, installed)].append(call)
    for (name, version), own in asked.items():
        yield VersionUse(
            workspace_id=workspace_id,
            kind="module",
            source=name,
            version=version,
            constraints=_joined(call.version for call in own),
            package=modules.package_of(own[0].source),
        )


def _version_without_registry(call: ModuleCall, installed: Iterable[ManifestEntry]) -> str:
    """What `init` installed, or else the one version that the call allows, or its git ref."""
    release = next((each.version for each in installed if each.version and each.fits(call)), call.version.lstrip("= "))
    return asked_version(call.source, release if version_numbers(release) else "")


def _joined(constraints: Iterable[str]) -> str:
    return ", ".join(sorted(set(filter(is_constraint, filter(None, constraints)))))


def record(transaction: Transaction, results: Results) -> None:
    connection = transaction.connection
    workspaces = db.workspaces.by_id(connection, [job.subject for job, _ in results], WorkspaceRow)
    for job, outcome in results:
        result = outcome.result
        if isinstance(result, Configured):
            db.assignments.update(connection, job.subject, error=result.missing)
            db.version_uses.replace(connection, job.subject, result.uses)
            if workspace := workspaces.get(job.subject):
                _keep(transaction, job, workspace, result, for_now=result is not outcome)
        elif isinstance(result, Failure):
            db.assignments.update(connection, job.subject, error=result.cause)


def _keep(transaction: Transaction, job: Job, workspace: WorkspaceRow, result: Configured, *, for_now: bool) -> None:
    before = workspace.configuration_digest
    # A configuration that lacks modules does not displace a plan's, which has them all, nor any during an outage.
    if before and result.missing and (for_now or not workspace.is_configured_from_git):
        return
    digest = FROM_GIT + digests.digest(result.configuration)
    kept = KeptConfiguration(digest, transaction.now, result.configuration)
    db.workspaces.save_configuration(transaction.connection, workspace.id, kept)
    if digest != before:
        transaction.follow_ups.append(Job("reassess", workspace.id, workspace.source, priority=job.priority))
