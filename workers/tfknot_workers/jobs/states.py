"""Analyses a state that was read from a source, and records it as its workspace's latest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from tfknot.readers.state.connections import Connections
from tfknot.report import Report
from tfknot_workers import db
from tfknot_workers.alerts.tracking import Occasion
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.objects import StoredObject
from tfknot_workers.db.snapshots import NewSnapshot
from tfknot_workers.db.workspaces import KeptConfiguration, StateReading, WorkspaceName, WorkspaceRow
from tfknot_workers.jobs import describing, matching, predictions, proposals
from tfknot_workers.jobs.batch import Batch, Fetched
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.transaction import Transaction
from tfknot_workers.links import recording as link_recording
from tfknot_workers.settings import Settings


@dataclass(frozen=True)
class StateRead(JobOutcome):
    """An object turned out to be a state, and has been analysed."""

    listed: StoredObject
    snapshot: NewSnapshot
    shape: str
    report: Report
    artifact: bytes
    configuration: KeptConfiguration | None
    has_deposed: bool
    connections: Connections


def analyse(batch: Batch, listed: StoredObject, fetched: Fetched) -> StateRead:
    artifact, state = fetched.artifact, fetched.artifact.state
    assert state
    shape = describing.shape(describing.instances(state))
    kept = _configuration(batch, listed.id, matching.StateNow(*describing.identity(state), shape))
    report = batch.analyse(artifact, _name(listed), kept, open_severity=batch.open_severity.get(listed.id))
    snapshot = describing.snapshot(listed.id, artifact, report, fetched.digest, fetched.version_id, fetched.modified_at)
    has_deposed = any(group.deposed for group in state.objects)
    return StateRead(listed, snapshot, shape, report, artifact.to_bytes(), kept, has_deposed, fetched.connections)


def _configuration(batch: Batch, workspace_id: str, state: matching.StateNow) -> KeptConfiguration | None:
    """Chosen before the analysis, so that the apply of a plan is never judged by the configuration before it."""
    workspace = batch.workspaces.get(workspace_id)
    kept = workspace.kept if workspace and workspace.lineage == state.lineage else None
    plans = [plan for plan in batch.plans.get(workspace_id, ()) if plan.status != "withdrawn"]
    plan = matching.describing_plan(plans, state, kept.planned_at if kept else None)
    if not plan or (kept and kept.digest == plan.digest):
        return kept
    with batch.context.database.read() as connection:
        return db.plans.configuration(connection, plan) or kept


def record(transaction: Transaction, results: Sequence[tuple[Job, StateRead]]) -> None:
    """With a fixed number of statements, since a first scan brings thousands of states."""
    connection, ids = transaction.connection, [job.subject for job, _ in results]
    previous = db.workspaces.by_id(connection, ids, WorkspaceRow)
    readings, snapshots = [], []
    for job, read in results:
        before = previous.get(job.subject)
        snapshot = _after(before, read.snapshot)
        if not before or before.digest != snapshot.digest:
            snapshots.append(snapshot)
            if before and snapshot.version_id:
                # Deleting the current version makes an older one current again.
                db.snapshots.remove_version(connection, before.id, snapshot.version_id)
        else:
            db.snapshots.revise_latest(connection, before, snapshot.size, snapshot.evidence)
        readings.append(_reading(transaction, read, snapshot))
        _note_change(transaction, job, replace(read, snapshot=snapshot), before)
    db.workspaces.save_readings(connection, readings)
    db.snapshots.add(connection, snapshots)
    db.objects.save_reading(connection, ids, "state")
    connected = [(job, _name(read.listed), read.connections) for job, read in results]
    transaction.follow_ups += link_recording.record_states(transaction.context.settings, connection, connected)
    proposals.match_waiting(transaction, results[0][0], readings)
    changed = {snapshot.workspace_id for snapshot in snapshots}
    predictions.after_new_states(transaction, [reading for reading in readings if reading.id in changed])


def record_unreadable(transaction: Transaction, listed: StoredObject, cause: str) -> None:
    engine_name = _engine_name(transaction.context.settings, listed)
    db.workspaces.save_unreadable(transaction.connection, _name(listed), engine_name, cause)


def _name(listed: StoredObject) -> WorkspaceName:
    return WorkspaceName(listed.id, listed.source, listed.key)


def _engine_name(settings: Settings, listed: StoredObject) -> str:
    """What `terraform workspace list` calls it."""
    source = settings.source(listed.source)
    return source.split_workspace(listed.key)[0] if source else "default"


def _after(before: WorkspaceRow | None, snapshot: NewSnapshot) -> NewSnapshot:
    """History stays in order whatever the source's clock says, and the same content keeps its time."""
    if not before:
        return snapshot
    if before.digest == snapshot.digest:
        return structs.replace(snapshot, taken_at=before.changed_at)
    return structs.replace(snapshot, taken_at=max(snapshot.taken_at, before.changed_at + describing.SNAPSHOT_GAP))


def _reading(transaction: Transaction, read: StateRead, snapshot: NewSnapshot) -> StateReading:
    return StateReading(
        id=read.listed.id,
        source=read.listed.source,
        key=read.listed.key,
        name=_engine_name(transaction.context.settings, read.listed),
        lineage=snapshot.lineage,
        serial=snapshot.serial,
        version_id=snapshot.version_id,
        digest=snapshot.digest,
        shape=read.shape,
        size=snapshot.size,
        changed_at=snapshot.taken_at,
        analysed_at=transaction.context.now(),
        report=read.report.to_json(),
        artifact=read.artifact,
        kept=read.configuration,
    )


def _note_change(transaction: Transaction, job: Job, read: StateRead, before: WorkspaceRow | None) -> None:
    snapshot = read.snapshot
    if before and not before.deleted_at and before.digest != snapshot.digest:
        # An apply during a scan is news like any other.
        job = replace(job, quiet=False)
    awaits_history = _enqueue_history(transaction, job, read, before)
    cause = _apply_as_cause(snapshot, before)
    if not before or before.deleted_at:
        cause = cause._replace(notice=db.notices.ARRIVAL)
    if before and before.lineage and snapshot.lineage and before.lineage != snapshot.lineage:
        # The state was made anew, so what was known of the old one no longer counts.
        db.findings.forget_evidence(transaction.connection, before.id)
    if read.has_deposed:
        cause = cause._replace(hold_until=snapshot.taken_at + transaction.context.settings.settle_seconds)
    transaction.changed(job, read.listed.id, cause, report=read.report, awaits_history=awaits_history)


def _enqueue_history(transaction: Transaction, job: Job, read: StateRead, before: WorkspaceRow | None) -> bool:
    """True if serials were skipped, so that the history job has versions to add."""
    listed, version_id = read.listed, read.snapshot.version_id
    through = before.history_through if before else None
    if not version_id or through == version_id:
        return False
    skipped = before is not None and _skips_serials(before, read.snapshot)
    catching_up = Priority.CHANGE if skipped else Priority.SCAN
    priority = catching_up if through else Priority.BACKFILL
    transaction.follow_ups.append(Job("history", listed.id, listed.source, listed.size, priority, quiet=job.quiet))
    return skipped


def _skips_serials(before: WorkspaceRow, snapshot: NewSnapshot) -> bool:
    return before.lineage == snapshot.lineage and (snapshot.serial or 0) > (before.serial or 0) + 1


def _apply_as_cause(snapshot: NewSnapshot, before: WorkspaceRow | None) -> Occasion:
    apply = describing.apply_text(snapshot.serial, snapshot.taken_at)
    if not before:
        return Occasion(f"Present when the workspace was first read, after {apply}.", "")
    if before.digest == snapshot.digest:
        return Occasion(f"Found on a new reading of the state from {apply}.", "A new reading no longer finds it.")
    last_clear = f"; serial {before.serial} was clear" if _skips_serials(before, snapshot) else ""
    return Occasion(f"Came with {apply}{last_clear}.", f"It ended with {apply}.")
