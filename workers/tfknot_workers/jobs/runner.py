"""Claims jobs, runs them and records them: the one place for limits, retries and timing, in both kinds of worker."""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress

from tfknot.errors import EncryptedError, InputError
from tfknot_connectors.backends import GoneError, SourceError
from tfknot_connectors.errors import RemoteError
from tfknot_workers import db
from tfknot_workers.confinement import OutOfTime, time_limit
from tfknot_workers.context import Context
from tfknot_workers.db.database import UNAVAILABLE, cause
from tfknot_workers.db.jobs import Claim, Job
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.kinds import KINDS, analysis
from tfknot_workers.jobs.outcomes import Crashed, JobOutcome, Postponed, SetAside, Unreadable
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.jobs.updating import update_workspaces
from tfknot_workers.logs import fault, log

# After this long a batch is recorded and its other jobs go back, so that urgent ones get their turn.
_BATCH_SECONDS = 1.5

FinishedJob = tuple[Job, JobOutcome, float]


class JobRunner:
    """Claims jobs, runs them and has their outcomes recorded."""

    def __init__(self, context: Context, name: str | None = None, *, confined: bool = True) -> None:
        self._context = context
        self._settings = context.settings
        self._name = name or uuid.uuid4().hex
        self._confined = confined
        # A Celery worker learns every replica's sources, but a local process knows only those of its own.
        self._sources = None if self._settings.broker_url else [source.name for source in self._settings.sources]
        self._holds_claim = False

    def run_batch(self) -> bool:
        """False when there was nothing to do, or the database is away."""
        database = self._context.database
        try:
            if self._holds_claim:
                with database.write() as connection:
                    db.jobs.release(connection, self._name)
                self._holds_claim = False
            if not (claim := db.jobs.claim(database, self._name, self._settings.lease_seconds, self._sources)):
                return False
            self._holds_claim = True
            self._run(claim)
            self._holds_claim = False
        except UNAVAILABLE as error:
            log.warning("the database is unavailable, so jobs wait", cause=cause(error))
            return False
        return True

    def _run(self, claim: Claim) -> None:
        try:
            if self._settings.broker_url:
                self._context.follow_serve()
            with self._renewing(claim):
                results = self._run_jobs(claim.jobs)
            self._record(claim, results)
        except UNAVAILABLE:
            raise
        except (Exception, OutOfTime) as error:
            with self._context.database.write() as connection:
                db.jobs.record_worker_crash(connection, self._name, self._describe(error))

    @contextmanager
    def _renewing(self, claim: Claim) -> Iterator[None]:
        done, seconds = threading.Event(), self._settings.lease_seconds

        def renew() -> None:
            while not done.wait(seconds / 4):
                with suppress(MemoryError, *UNAVAILABLE):
                    db.jobs.renew(self._context.database, claim.token, seconds)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _run_jobs(self, jobs: Sequence[Job]) -> list[FinishedJob]:
        if jobs[0].attempts >= self._settings.job_attempts:
            reason = jobs[0].error or "its worker died, perhaps for lack of memory or time"
            return [(jobs[0], self._set_aside(reason), 0)]
        batch = Batch(self._context, jobs)
        results: list[FinishedJob] = []
        deadline = time.monotonic() + min(_BATCH_SECONDS, self._settings.job_timeout / 10)
        # The time limit covers the whole batch, so a job that starts later than this would not get its share.
        last_start = time.monotonic() + self._settings.job_timeout / 5
        with closing(batch.read_ahead), time_limit(self._settings.job_timeout) if self._confined else nullcontext():
            for job in jobs:
                started = time.monotonic()
                if results and started > deadline:
                    batch.read_ahead.stop()
                    if not batch.is_under_way(job) or started > last_start:
                        break
                try:
                    outcome = _run_job(batch, job)
                except UNAVAILABLE:
                    raise
                except (Exception, OutOfTime) as error:
                    last = job.attempts + 1 >= self._settings.job_attempts
                    outcome = (self._set_aside if last else Crashed)(self._describe(error))
                results.append((job, outcome, time.monotonic() - started))
        return results

    def _set_aside(self, reason: str) -> SetAside:
        return SetAside(f"tfknot gave up after {self._settings.job_attempts} attempts: {reason}")

    def _describe(self, error: BaseException) -> str:
        if isinstance(error, OutOfTime):
            reason = f"it ran out of time (job_timeout is {self._settings.job_timeout:g} s)"
        elif isinstance(error, MemoryError):
            reason = f"it ran out of memory (job_memory_mib is {self._settings.job_memory_mib})"
        else:
            reason = f"tfknot itself failed, with {fault(error)}"
        log.error("job crashed", cause=reason)
        return reason

    def _record(self, claim: Claim, results: Sequence[FinishedJob]) -> None:
        with self._context.database.write() as connection:
            held = db.jobs.still_held(connection, claim.token)
            results = [result for result in results if result[0].id in held]
            record_outcomes(self._context, connection, [(job, outcome) for job, outcome, _ in results])
            if len(results) < len(held):
                db.jobs.release(connection, self._name)
            db.tallies.add(connection, _tally(results))


def _run_job(batch: Batch, job: Job) -> JobOutcome:
    try:
        return KINDS[job.kind].run(batch, job.subject)
    except GoneError:
        return Postponed("the object was listed but is gone")
    except (SourceError, RemoteError) as error:
        return Postponed(str(error))
    except InputError as error:
        return Unreadable(str(error), encrypted=isinstance(error, EncryptedError))


def record_outcomes(context: Context, connection: db.Connection, results: Results) -> None:
    """Snapshots, findings, alerts and the end of the jobs commit together or not at all."""
    # The jobs end first, so that whatever is enqueued below is a new job.
    finished = []
    for job, outcome in results:
        if isinstance(outcome, Postponed):
            db.jobs.postpone(connection, job)
        elif isinstance(outcome, Crashed):
            db.jobs.record_crash(connection, job, outcome.cause)
        elif isinstance(outcome, SetAside):
            db.jobs.set_aside(connection, job, outcome.cause)
        else:
            finished.append(job.id)
    db.jobs.finish(connection, finished)
    transaction = Transaction(context, connection)
    for name, kind in KINDS.items():
        if of_kind := [(job, outcome) for job, outcome in results if job.kind == name]:
            kind.record(transaction, of_kind)
    db.jobs.enqueue(connection, transaction.follow_ups)
    update_workspaces(context, connection, transaction.changes)
    analysis.resume_after_reads(transaction, [(job, outcome) for job, outcome in results if job.kind == "read"])


def _tally(results: Sequence[FinishedJob]) -> dict[tuple[str, str], float]:
    amounts: defaultdict[tuple[str, str], float] = defaultdict(float)
    for _, outcome, seconds in results:
        if isinstance(outcome, SetAside):
            amounts["jobs", "crashed"] += seconds > 0
        elif not isinstance(outcome, Crashed):
            amounts["jobs", "retried" if isinstance(outcome, Postponed) else "done"] += 1
            amounts["job_seconds", "sum"] += seconds
            bucket = next(bound for bound in db.tallies.DURATION_BUCKETS if seconds <= bound)
            amounts["job_seconds", str(bucket)] += 1
    return amounts
