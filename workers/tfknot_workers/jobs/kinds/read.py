"""Reads an object that is new or has changed. Only then is it known to be a state, a plan or neither."""

from dataclasses import dataclass

from tfknot.errors import NotAnArtifactError
from tfknot.model import Artifact
from tfknot_connectors.backends import layout
from tfknot_workers import db
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.objects import ObjectKind, StoredObject
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.jobs import describing, outcomes, proposals, removing, states
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.logs import log


@dataclass(frozen=True)
class PlanRead(JobOutcome):
    """An object turned out to be a plan, and has been analysed."""

    analysed: AnalysedPlan
    artifact: Artifact


@dataclass(frozen=True)
class OtherObject(JobOutcome):
    """Neither a state nor a plan."""


def run(batch: Batch, object_id: str) -> JobOutcome:
    if not (listed := batch.objects.get(object_id)):
        return outcomes.NothingToDo()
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
    return states.analyse(batch, listed, fetched) if fetched.artifact.state else OtherObject()


def _likely_kind(listed: StoredObject) -> str | None:
    return listed.kind if listed.kind in ("state", "plan") else layout.kind_by_name(listed.key)


def record(transaction: Transaction, results: Results) -> None:
    objects = db.objects.by_id(transaction.connection, [job.subject for job, _ in results])
    read_states = []
    for job, outcome in results:
        if not (listed := objects.get(job.subject)):
            continue
        if isinstance(outcome, states.StateRead):
            read_states.append((job, outcome))
            _drop_former_kind(transaction, job, listed, "state")
        elif isinstance(outcome, PlanRead):
            proposals.record(transaction, job, outcome.analysed, outcome.artifact)
            _save_kind(transaction, job, listed, "plan")
        elif isinstance(outcome, OtherObject):
            _save_kind(transaction, job, listed, "other")
        elif isinstance(outcome, outcomes.Failure) and _is_lasting(job, outcome):
            _record_failure(transaction, job, listed, outcome)
    if read_states:
        states.record(transaction, read_states)


def _is_lasting(job: Job, failure: outcomes.Failure) -> bool:
    """A crash, or one failed download, is tried again within seconds."""
    if isinstance(failure, outcomes.Postponed):
        return job.failures > 0
    return not isinstance(failure, outcomes.Crashed)


def _save_kind(transaction: Transaction, job: Job, listed: StoredObject, kind: ObjectKind) -> None:
    _drop_former_kind(transaction, job, listed, kind)
    db.objects.save_reading(transaction.connection, [listed.id], kind)


def _drop_former_kind(transaction: Transaction, job: Job, listed: StoredObject, kind: ObjectKind | None) -> None:
    """An object can be overwritten with one of another kind."""
    context, connection = transaction.context, transaction.connection
    if listed.kind == "state" and kind != "state":
        removing.remove_workspaces(context, connection, [listed.id], "The object is no longer a state.")
    if listed.kind == "plan" and kind != "plan":
        for workspace_id in db.plans.mark_deleted(connection, [listed.id], context.now()):
            transaction.changed(job, workspace_id)


def _record_failure(transaction: Transaction, job: Job, listed: StoredObject, failure: outcomes.Failure) -> None:
    """Show the cause on the object, and on its workspace or plan."""
    log.warning("cannot read object", source=listed.source, key=listed.key, cause=failure.cause)
    temporary = isinstance(failure, outcomes.Postponed)
    likely = _likely_kind(listed)
    kind: ObjectKind | None = None
    if likely == "state" or (likely is None and not temporary):
        kind = "state"
        states.record_unreadable(transaction, listed, failure.cause)
    elif likely == "plan":
        kind = "plan"
        proposals.record_unreadable(transaction, job, listed, failure.cause, temporary=temporary)
    _drop_former_kind(transaction, job, listed, kind)
    encrypted = isinstance(failure, outcomes.Unreadable) and failure.encrypted
    db.objects.save_reading(transaction.connection, [listed.id], kind, failure.cause, encrypted=encrypted)
