"""Looks for a new release of one module, and starts its upgrade."""

from tfknot.readers.configuration.versions import newest_fitting, version_numbers
from tfknot.readers.module_sources import cleaned_source
from tfknot_workers import db, digests, upgrades
from tfknot_workers.db.upgrades import UpgradeRow
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.logs import log
from tfknot_workers.repositories.watched import Watched


class Released(JobOutcome):
    """A module's newest release, which some workspace does not ask for by name."""

    version: str


def run(batch: Batch, package: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        uses = [use for use in db.version_uses.current(connection) if use.package == package]
        assignment = db.assignments.get(connection, uses[0].workspace_id) if uses else None
    if not (assignment and batch.settings.watch_releases):
        return NothingToDo()
    newest = newest_fitting(Watched.named(batch.settings, assignment.repository).modules().releases(package), "")
    if newest and any((version_numbers(use.version) or ()) < (version_numbers(newest) or ()) for use in uses):
        return Released(newest)
    return NothingToDo()


def record(transaction: Transaction, results: Results) -> None:
    connection, now = transaction.connection, transaction.now
    for job, outcome in results:
        source = cleaned_source(job.subject)
        if isinstance(outcome, Released):
            # The id makes one run of it, however often and under whichever URL the release is seen.
            name = digests.digest(f"{source.lower()} {outcome.version}".encode())
            row = UpgradeRow(
                id=name, kind="module", source=source, target=outcome.version, created_at=now, is_release=True
            )
            if not db.upgrades.get(connection, name):
                transaction.follow_ups.extend(upgrades.add(connection, row))
        elif isinstance(outcome, Failure):
            log.warning("the releases of a module cannot be listed", module=source, cause=outcome.cause)
