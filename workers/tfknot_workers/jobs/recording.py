"""Records outcomes. Snapshots, findings, alerts and the end of the jobs commit together or not at all."""

from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.jobs import outcomes
from tfknot_workers.jobs.kinds import KINDS, analysis
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.jobs.updating import update_workspaces


class Recorder:
    """Writes the outcomes of a batch of jobs in one transaction."""

    def __init__(self, context: Context, connection: db.Connection) -> None:
        self._context = context
        self._connection = connection

    def record(self, results: Results) -> None:
        # First, so that whatever is enqueued below is a new job.
        self._close_jobs(results)
        transaction = Transaction(self._context, self._connection)
        for name, kind in KINDS.items():
            if of_kind := [(job, outcome) for job, outcome in results if job.kind == name]:
                kind.record(transaction, of_kind)
        db.jobs.enqueue(self._connection, transaction.follow_ups)
        update_workspaces(self._context, self._connection, transaction.changes)
        analysis.resume_after_reads(transaction, [(job, outcome) for job, outcome in results if job.kind == "read"])

    def _close_jobs(self, results: Results) -> None:
        finished = []
        for job, outcome in results:
            if isinstance(outcome, outcomes.Postponed):
                db.jobs.postpone(self._connection, job)
            elif isinstance(outcome, outcomes.Crashed):
                db.jobs.record_crash(self._connection, job, outcome.cause)
            elif isinstance(outcome, outcomes.SetAside):
                db.jobs.set_aside(self._connection, job, outcome.cause)
            else:
                finished.append(job.id)
        db.jobs.finish(self._connection, finished)
