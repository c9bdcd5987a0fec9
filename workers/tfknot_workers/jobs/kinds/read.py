"""Reads an object that is new or has changed. Only then is it known to be a state, a plan or neither."""

from collections.abc import Sequence

from msgspec import structs

from tfknot.errors import NotAnArtifactError
from tfknot.model import Artifact
from tfknot.readers.state.connections import Connections
from tfknot.report import Report
from tfknot_connectors.backends import layout
from tfknot_workers import db
from tfknot_workers.alerts.tracking import Occasion
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.objects import ObjectKind, StoredObject
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.db.workspaces import KeptConfiguration, NewSnapshot, StateReading, WorkspaceName, WorkspaceRow
from tfknot_workers.jobs import describing, matching, predictions, proposals, removing
from tfknot_workers.jobs.batch import Batch, Fetched
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo, Postponed, Unreadable
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.links import recording as link_recording
from tfknot_workers.logs import log
from tfknot_workers.settings import Settings


class StateRead(JobOutcome):
    """An object turned out to be a state, and has been analysed."""

    reading: StateReading
    report: Report
    has_deposed: bool
    connections: Connections


class PlanRead(JobOutcome):
    """An object turned out to be a plan, and has been analysed."""

    analysed: AnalysedPlan
    artifact: Artifact


class OtherObject(JobOutcome):
    """Neither a state nor a plan."""


def run(batch: Batch, object_id: str) -> JobOutcome:
    if not (listed := batch.objects.get(object_id)):
        return NothingToDo()
    expected = _likely_kind(listed) in ("state", "plan")
    try:
        fetched = batch.fetch(listed.source, listed.key, expected=expected)
    except NotAnArtifactError:
        if expected:
            raise
        return OtherObject()
    if fetched.artifact.plan:
        plan = PlanRow(
            id=listed.id,
            source=listed.source,
            key=listed.key,
            proposal=layout.proposal(listed.key),
            commit_id=layout.commit(listed.key),
            planned_at=fetched.modified_at,
        )
        plan = describing.with_origin(plan, fetched.artifact, batch.settings.source(listed.source))
        _, analysed = batch.analyse_plan(fetched.artifact, plan)
        return PlanRead(analysed, fetched.artifact)
    return _analyse_state(batch, listed, fetched) if fetched.artifact.state else OtherObject()


def _likely_kind(listed: StoredObject) -> str | None:
    return listed.kind if listed.kind in ("state", "plan") else layout.kind_by_name(listed.key)


def record(transaction: Transaction, results: Results) -> None:
    objects = db.objects.by_id(transaction.connection, [job.subject for job, _ in results])
    read_states = []
    for job, outcome in results:
        if not (listed := objects.get(job.subject)):
            continue
        if isinstance(outcome, StateRead):
            read_states.append((job, outcome))
            _drop_former_kind(transaction, job, listed, "state")
        elif isinstance(outcome, PlanRead):
            proposals.record(transaction, job, outcome.analysed, outcome.artifact)
            _save_kind(transaction, job, listed, "plan")
        elif isinstance(outcome, OtherObject):
            _save_kind(transaction, job, listed, "other")
        # One failed download is tried again within seconds, and is not worth showing.
        elif isinstance(outcome, Failure) and (job.failures or not isinstance(outcome, Postponed)):
            _record_failure(transaction, job, listed, outcome)
    if read_states:
        _record_states(transaction, read_states)


def _save_kind(transaction: Transaction, job: Job, listed: StoredObject, kind: ObjectKind) -> None:
    _drop_former_kind(transaction, job, listed, kind)
    db.objects.save_reading(transaction.connection, listed.id, kind=kind)


def _drop_former_kind(transaction: Transaction, job: Job, listed: StoredObject, kind: ObjectKind | None) -> None:
    """An object can be overwritten with one of another kind."""
    context, connection = transaction.context, transaction.connection
    if listed.kind == "state" and kind != "state":
        removing.remove_workspaces(context, connection, [listed.id], "The object is no longer a state.")
    if listed.kind == "plan" and kind != "plan":
        for workspace_id in db.plans.mark_deleted(connection, [listed.id], context.now()):
            transaction.changed(job, workspace_id)


def _record_failure(transaction: Transaction, job: Job, listed: StoredObject, failure: Failure) -> None:
    """Show the cause on the object, and on its workspace or plan."""
    log.warning("cannot read object", source=listed.source, key=listed.key, cause=failure.cause)
    temporary = isinstance(failure, Postponed)
    likely = _likely_kind(listed)
    kind: ObjectKind | None = None
    if likely == "state" or (likely is None and not temporary):
        kind = "state"
        name = _engine_name(transaction.settings, listed)
        db.workspaces.save_unreadable(transaction.connection, _name(listed), name, failure.cause)
    elif likely == "plan":
        kind = "plan"
        proposals.record_unreadable(transaction, job, listed, failure.cause, temporary=temporary)
    _drop_former_kind(transaction, job, listed, kind)
    encrypted = isinstance(failure, Unreadable) and failure.encrypted
    db.objects.save_reading(transaction.connection, listed.id, kind=kind, error=failure.cause, encrypted=encrypted)


def _analyse_state(batch: Batch, listed: StoredObject, fetched: Fetched) -> StateRead:
    artifact, state = fetched.artifact, fetched.artifact.state
    assert state
    shape = describing.shape(describing.instances(state))
    kept = _configuration(batch, listed.id, matching.StateNow(*describing.identity(state), shape))
    report = batch.analyse(artifact, _name(listed), kept, open_severity=batch.open_severity.get(listed.id))
    snapshot = describing.snapshot(listed.id, artifact, report, fetched.digest, fetched.version_id, fetched.modified_at)
    name = _engine_name(batch.settings, listed)
    stored = (name, snapshot, shape, report.to_json(), artifact.to_bytes(), kept)
    reading = StateReading(listed.id, listed.source, listed.key, *stored)
    return StateRead(reading, report, any(group.deposed for group in state.objects), fetched.connections)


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


def _record_states(transaction: Transaction, results: Sequence[tuple[Job, StateRead]]) -> None:
    """With a fixed number of statements, since a first scan brings thousands of states."""
    connection, ids = transaction.connection, [job.subject for job, _ in results]
    previous = db.workspaces.by_id(connection, ids, WorkspaceRow)
    readings, snapshots = [], []
    for job, read in results:
        before = previous.get(job.subject)
        snapshot = _after(before, read.reading.snapshot)
        if not before or before.digest != snapshot.digest:
            snapshots.append(snapshot)
            if before and snapshot.version_id:
                # Deleting the current version makes an older one current again.
                db.snapshots.remove_version(connection, before.id, snapshot.version_id)
        else:
            db.snapshots.revise_latest(connection, before, snapshot.size, snapshot.evidence)
        readings.append(structs.replace(read.reading, snapshot=snapshot))
        _note_change(transaction, job, read, snapshot, before)
    db.workspaces.save_readings(connection, readings, transaction.now)
    db.snapshots.add(connection, snapshots)
    db.objects.save_reading(connection, *ids, kind="state")
    connected = [(job, read.reading, read.connections) for job, read in results]
    transaction.follow_ups += link_recording.record_states(transaction.settings, connection, connected)
    proposals.match_waiting(transaction, results[0][0], readings)
    changed = {snapshot.workspace_id for snapshot in snapshots}
    predictions.after_new_states(transaction, [reading for reading in readings if reading.id in changed])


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


def _note_change(
    transaction: Transaction, job: Job, read: StateRead, snapshot: NewSnapshot, before: WorkspaceRow | None
) -> None:
    if before and not before.deleted_at and before.digest != snapshot.digest:
        # An apply during a scan is news like any other.
        job = structs.replace(job, quiet=False)
    awaits_history = _enqueue_history(transaction, job, snapshot, before)
    cause = _apply_as_cause(snapshot, before)
    if not before or before.deleted_at:
        cause = cause._replace(notice=db.notices.ARRIVAL)
    if before and before.lineage and snapshot.lineage and before.lineage != snapshot.lineage:
        # The state was made anew, so what was known of the old one no longer counts.
        db.findings.forget_evidence(transaction.connection, before.id)
    if read.has_deposed:
        cause = cause._replace(hold_until=snapshot.taken_at + transaction.settings.settle_seconds)
    transaction.changed(job, job.subject, cause, report=read.report, awaits_history=awaits_history)


def _enqueue_history(transaction: Transaction, job: Job, snapshot: NewSnapshot, before: WorkspaceRow | None) -> bool:
    """True if serials were skipped, so that the history job has versions to add."""
    through = before.history_through if before else None
    if not snapshot.version_id or through == snapshot.version_id:
        return False
    skipped = before is not None and _skips_serials(before, snapshot)
    catching_up = Priority.CHANGE if skipped else Priority.SCAN
    priority = catching_up if through else Priority.BACKFILL
    transaction.follow_ups.append(Job("history", job.subject, job.source, job.size, priority, quiet=job.quiet))
    return skipped


def _skips_serials(before: WorkspaceRow, snapshot: NewSnapshot) -> bool:
    return before.lineage == snapshot.lineage and (snapshot.serial or 0) > (before.serial or 0) + 1


def _apply_as_cause(snapshot: NewSnapshot, before: WorkspaceRow | None) -> Occasion:
    apply = describing.apply_text(snapshot.serial, snapshot.taken_at)
    if not before:
        return Occasion(f"Already there when tfknot first read the workspace, after {apply}.", "")
    if before.digest == snapshot.digest:
        return Occasion(
            f"Found when tfknot read the state again. The state is from {apply}.",
            "tfknot read the state again, and no longer finds it.",
        )
    last_clear = f"; serial {before.serial} did not have it" if _skips_serials(before, snapshot) else ""
    return Occasion(f"First seen after {apply}{last_clear}.", f"It went away with {apply}.")
