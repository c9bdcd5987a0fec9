"""Reads the versions before a state's current one, newest first: at first a backfill, later what polls missed."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, takewhile

from msgspec import structs

from tfknot.errors import InputError
from tfknot_connectors.backends import GoneError, SourceError
from tfknot_connectors.backends.base import DeniedError
from tfknot_workers import db
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.snapshots import SnapshotRow
from tfknot_workers.db.workspaces import NewSnapshot, WithConfiguration, WorkspaceRow
from tfknot_workers.jobs import describing
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import JobOutcome, NothingToDo, SetAside, Unreadable
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.jobs.updating import TIME_PASSED, WorkspaceChanged
from tfknot_workers.logs import log

_MOST_VERSIONS_BETWEEN_POLLS = 1000
# After this long the job records what it has and is enqueued again, so that urgent jobs get their turn.
_TURN_SECONDS = 5
_TICK = describing.SNAPSHOT_GAP / 2 / _MOST_VERSIONS_BETWEEN_POLLS


class Backfilled(JobOutcome):
    """The snapshots that were made from a state's older versions."""

    snapshots: list[NewSnapshot]
    first_seen: dict[str, NewSnapshot]
    """For each finding, the oldest of these snapshots that has it."""
    through: str | None = None
    """The version from which all older ones have now been dealt with."""
    more: bool = False


def run(batch: Batch, workspace_id: str) -> JobOutcome:
    workspace = batch.workspaces.get(workspace_id)
    if not workspace or workspace.deleted_at:
        return NothingToDo()
    found = Backfilled([], {})
    try:
        complete = _read_versions(batch, workspace, found)
    except DeniedError as error:
        log.warning("cannot read older versions", source=workspace.source, key=workspace.key, cause=str(error))
        return found
    except SourceError:
        if not found.snapshots:
            raise
        complete = False
    return structs.replace(found, through=workspace.version_id if complete else None, more=not complete)


def _read_versions(batch: Batch, workspace: WithConfiguration, found: Backfilled) -> bool:
    """Adds to `found`, and returns False if versions are left for another turn."""
    with batch.context.database.read() as connection:
        stored = db.snapshots.of_workspace(connection, workspace.id)
    digests = {snapshot.digest for snapshot in stored}
    deadline = time.monotonic() + _TURN_SECONDS
    for version_id, taken_at in _missing_versions(batch, workspace, stored):
        if found.snapshots and time.monotonic() > deadline:
            return False
        try:
            artifact, digest, *_ = batch.fetch(workspace.source, workspace.key, version_id)
            if not artifact.state or artifact.plan or digest in digests:
                continue
            digests.add(digest)
            # A version that a poll missed gets the evidence of those around it. Older ones predate the configuration.
            is_recent = workspace.history_through and describing.identity(artifact.state)[0] == workspace.lineage
            report = batch.analyse(artifact, workspace, workspace.kept if is_recent else None)
        except (GoneError, InputError):
            continue
        snapshot = describing.snapshot(workspace.id, artifact, report, digest, version_id, taken_at)
        found.snapshots.append(snapshot)
        found.first_seen.update((finding.id, snapshot) for finding in report.findings)
    return True


def _missing_versions(
    batch: Batch, workspace: WorkspaceRow, stored: Sequence[SnapshotRow]
) -> Iterator[tuple[str, float]]:
    """The id of each, and the time that its snapshot gets."""
    source, settings = batch.context.source(workspace.source), batch.settings.source(workspace.source)
    backfill = settings.backfill_versions if settings else 0
    limit = _MOST_VERSIONS_BETWEEN_POLLS if workspace.history_through else backfill
    from_current = dropwhile(lambda version: version.id != workspace.version_id, source.versions(workspace.key))
    unseen = takewhile(lambda version: version.id != workspace.history_through, from_current)
    stored_times = {snapshot.version_id: snapshot.taken_at for snapshot in stored}
    times_in_order = sorted(snapshot.taken_at for snapshot in stored)
    taken_at = workspace.changed_at
    for version in list(islice(unseen, 1, limit + 1)):
        taken_at = stored_times.get(version.id) or _time_before(taken_at, version.modified_at, times_in_order)
        if version.id not in stored_times:
            yield version.id, taken_at


def _time_before(newer: float, modified_at: float, stored_times: Sequence[float]) -> float:
    """A version's time, nudged to keep the listing's order, since S3 tells only the second."""
    older = bisect_left(stored_times, newer)
    earliest = stored_times[older - 1] + describing.SNAPSHOT_GAP / 2 if older else 0
    return min(max(modified_at, earliest), newer - _TICK)


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome, workspace in transaction.with_workspaces(results):
        if isinstance(outcome, Backfilled):
            _save_versions(transaction.connection, outcome, workspace)
            _go_on(transaction, job, outcome, workspace)
        elif isinstance(outcome, SetAside | Unreadable):
            log.warning("job failed", job=job.kind, source=workspace.source, key=workspace.key, cause=outcome.cause)
            transaction.changed(job, workspace.id)


def _save_versions(connection: db.Connection, outcome: Backfilled, workspace: WorkspaceRow) -> None:
    db.snapshots.add(connection, outcome.snapshots)
    if workspace.history_through:
        for finding_id, snapshot in outcome.first_seen.items():
            origin = f"First seen after {describing.apply_text(snapshot.serial, snapshot.taken_at)}."
            db.findings.correct_origin(connection, workspace.id, finding_id, origin)
    if outcome.through:
        db.workspaces.update(connection, workspace.id, history_through=outcome.through)


def _go_on(transaction: Transaction, job: Job, outcome: Backfilled, workspace: WorkspaceRow) -> None:
    if outcome.more:
        transaction.follow_ups.append(structs.replace(job, attempts=0, failures=0, error=None))
    elif workspace.history_through or not outcome.through:
        transaction.changed(job, workspace.id)
    else:
        # A backfill raises no alert: what it shows goes to the scan's summary or, after that, to the digest.
        source = db.sources.get(transaction.connection, workspace.source)
        notice = db.notices.DIGEST if source and source.summarised_at else db.notices.summary_of(workspace.source)
        transaction.changes.setdefault(workspace.id, WorkspaceChanged(TIME_PASSED._replace(notice=notice)))
