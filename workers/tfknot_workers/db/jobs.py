"""Jobs that are still to do. A worker claims some, renews its claim while it works, and finishes them.

A claim that lapses makes its jobs due again, so nothing depends on a queue or on any process staying alive.
"""

import time
import uuid
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct, structs
from sqlalchemy import Connection, Index, Integer, case, delete, func, select, update

from tfknot.options import MIB
from tfknot_workers.backoff import Backoff
from tfknot_workers.db import tallies
from tfknot_workers.db.database import Database
from tfknot_workers.db.schema import optional, required
from tfknot_workers.db.statements import Condition, Rows, any_row, insert_or, select_fields

# Small jobs share a claim and a commit; at thousands of small states, transactions would otherwise cost the most.
_BATCH_JOBS = 50
# Recording a batch has a fixed cost, so a long line is taken in larger ones. Most of it stays for the other workers.
_LONG_LINE = 600
_SHARE_OF_LINE = 3
_BATCH_BYTES = 8 * MIB
_BACKOFF = Backoff(first=1, longest=900, factor=1.5)
_FAILURES_THAT_A_SCAN_AWAITS = 3
# A job that has been due for longer may have no worker left, so alerts stop waiting for it.
_LONGEST_WAIT_FOR_A_WORKER = 3600


class Priority(IntEnum):
    """The order in which waiting jobs are claimed."""

    REQUEST = 0
    CHANGE = 1
    SCAN = 2
    BACKFILL = 3


class Job(Struct, frozen=True):
    """A piece of work to do, named by its kind and its subject."""

    kind: str
    """A key of `jobs.kinds.KINDS`."""
    subject: str
    """The id of the object, workspace or analysis that it is about."""
    source: str = ""
    size: int = 0
    priority: int = Priority.CHANGE
    quiet: bool = False
    """It is part of a scan, so its findings go to a summary."""
    attempts: int = 0
    """Claims that never reported back."""
    failures: int = 0
    """Times that the source failed."""
    error: str | None = None

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.subject}"


class Claim(NamedTuple):
    """The jobs that one worker has taken."""

    token: str
    jobs: Sequence[Job]


class JobBacklog(NamedTuple):
    """How many jobs wait, and since when."""

    pending: int
    set_aside: int
    oldest_due_at: float | None


table = Rows(
    "jobs",
    Job,
    required("id"),
    *(required(name, Integer) for name in ("priority", "attempts", "failures")),
    optional("due_at", float),  # while claimed, when the claim lapses; null once set aside
    optional("claim"),
    required("again", bool, False),  # enqueued once more since it was claimed
    Index("jobs_in_order", "priority", "due_at"),
    Index("jobs_by_claim", "claim"),
).table
_J = table.c
FIRST_TRY = _J.due_at.is_not(None) & (_J.failures == 0) & (_J.attempts <= 1)
"""The job can be expected to finish soon."""


def enqueue(connection: Connection, jobs: Iterable[Job]) -> None:
    """Make the jobs due now, with a clean record. One that is running will run once more."""
    now = time.time()
    rows = {job.id: structs.asdict(job) | {"id": job.id, "due_at": now, "priority": int(job.priority)} for job in jobs}
    if not rows:
        return
    statement = insert_or(connection, table)
    new = statement.excluded
    changes = {
        "again": True,
        "due_at": case((_J.claim.is_(None), new.due_at), else_=_J.due_at),
        "priority": case((new.priority < _J.priority, new.priority), else_=_J.priority),
        "size": new.size,
        "attempts": 0,
        "failures": 0,
    }
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=changes), list(rows.values()))


def _is_due(only_of: Collection[str] | None) -> Condition:
    is_due = _J.due_at <= time.time()
    return is_due if only_of is None else is_due & _J.source.in_(["", *only_of])


def count_due(database: Database, at_most: int, only_of: Collection[str] | None = None) -> int:
    due = select(_J.id).where(_is_due(only_of)).limit(at_most).subquery()
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(due)) or 0


def claim(
    database: Database, worker: str, lease_seconds: float, only_of: Collection[str] | None = None
) -> Claim | None:
    """With `only_of`, the jobs of other sources are left to the replicas that have them."""
    if not count_due(database, 1, only_of):
        return None
    with database.write() as connection:
        now = time.time()
        due = select_fields(Job, table).add_columns(_J.claim).where(_is_due(only_of))
        line = connection.execute(due.order_by(_J.priority, _J.due_at).limit(_LONG_LINE)).all()
        rows = line[: max(_BATCH_JOBS, len(line) // _SHARE_OF_LINE)]
        if not (batch := _batch([Job(*row[:-1]) for row in rows])):
            return None
        token = f"{worker}/{uuid.uuid4().hex}"
        claimed = {"claim": token, "due_at": now + lease_seconds, "again": False, "attempts": _J.attempts + 1}
        connection.execute(update(table).where(_J.id.in_([job.id for job in batch])).values(claimed))
        tallies.add(connection, {("jobs", "crashed"): sum(1 for row in rows[: len(batch)] if row.claim)})
    return Claim(token, batch)


def _batch(due: Sequence[Job]) -> list[Job]:
    batch = list(due[:1])
    size = sum(job.size for job in batch)
    for job in due[1:]:
        size += job.size
        # A job that was in a crash, or whose source is failing, runs alone: it then harms and delays no other.
        suspect = any(each.attempts or each.failures for each in (job, batch[0]))
        if suspect or size > _BATCH_BYTES or job.priority != batch[0].priority or job.priority == Priority.REQUEST:
            break
        batch.append(job)
    return batch


def renew(database: Database, token: str, lease_seconds: float) -> None:
    with database.write() as connection:
        connection.execute(update(table).where(_J.claim == token).values(due_at=time.time() + lease_seconds))


def still_held(connection: Connection, token: str) -> set[str]:
    """The jobs that the claim still holds. The result of any other is stale."""
    return set(connection.scalars(select(_J.id).where(_J.claim == token)))


def finish(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(delete(table).where(_J.id.in_(ids), ~_J.again))
    # What is left was enqueued again by a change that came after the first reading.
    fresh = {"claim": None, "due_at": time.time(), "attempts": 0, "failures": 0, "quiet": False, "error": None}
    connection.execute(update(table).where(_J.id.in_(ids)).values(fresh))


def postpone(connection: Connection, job: Job) -> None:
    now = time.time()
    due_at = case((_J.again, now), else_=now + _BACKOFF.seconds(job.failures))
    values = {"claim": None, "due_at": due_at, "attempts": 0, "failures": job.failures + 1, "error": None}
    connection.execute(update(table).where(_J.id == job.id).values(values))


def set_aside(connection: Connection, job: Job, error: str) -> None:
    due_at = case((_J.again, time.time()), else_=None)
    connection.execute(update(table).where(_J.id == job.id).values(claim=None, due_at=due_at, error=error))


def record_crash(connection: Connection, job: Job, error: str) -> None:
    """Make the job due again. The attempt counts."""
    _record_crashes(connection, _J.id == job.id, error)


def record_worker_crash(connection: Connection, worker: str, error: str) -> None:
    _record_crashes(connection, _held_by(worker), error)


def _record_crashes(connection: Connection, which: Condition, error: str) -> None:
    result = connection.execute(update(table).where(which).values(claim=None, due_at=time.time(), error=error))
    tallies.add(connection, {("jobs", "crashed"): result.rowcount})


def release(connection: Connection, worker: str) -> None:
    """Make the worker's jobs due again, through no fault of theirs. The attempt does not count."""
    attempts = case((_J.attempts > 0, _J.attempts - 1), else_=0)
    connection.execute(update(table).where(_held_by(worker)).values(claim=None, due_at=time.time(), attempts=attempts))


def _held_by(worker: str) -> Condition:
    return _J.claim.startswith(f"{worker}/", autoescape=True)


def cancel(connection: Connection, subjects: Collection[str]) -> None:
    """The result of one that is running will be dropped."""
    if subjects:
        connection.execute(delete(table).where(_J.subject.in_(subjects)))


def runs_again(connection: Connection, job: Job) -> bool:
    return bool(connection.scalar(select(_J.again).where(_J.id == job.id)))


def pending_subjects(connection: Connection, kind: str) -> set[str]:
    return set(connection.scalars(select(_J.subject).where(_J.kind == kind, _J.due_at.is_not(None))))


def changes_pending(connection: Connection) -> bool:
    """Whether objects that changed outside a scan are still to be dealt with."""
    is_change = (_J.priority.in_([int(Priority.CHANGE), int(Priority.SCAN)]), ~_J.quiet, _J.kind != "history")
    is_recent = _J.due_at > time.time() - _LONGEST_WAIT_FOR_A_WORKER
    return any_row(connection, table, *is_change, FIRST_TRY, is_recent)


def scan_pending(connection: Connection, source: str, *, with_history: bool) -> bool:
    is_awaited = (_J.source == source, _J.quiet, _J.due_at.is_not(None), _J.failures < _FAILURES_THAT_A_SCAN_AWAITS)
    return any_row(connection, table, *is_awaited, _J.kind.not_in([] if with_history else ["history"]))


def backlog(connection: Connection) -> JobBacklog:
    total, pending, oldest = connection.execute(select(func.count(), func.count(_J.due_at), func.min(_J.due_at))).one()
    return JobBacklog(pending, total - pending, oldest)
