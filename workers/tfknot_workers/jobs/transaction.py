"""The write in which a batch's outcomes are recorded."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from tfknot.report import Report
from tfknot_workers import db
from tfknot_workers.alerts.tracking import Occasion
from tfknot_workers.context import Context
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.updating import TIME_PASSED, WorkspaceChanged

Results: TypeAlias = Sequence[tuple[Job, JobOutcome]]


class Transaction:
    """Collects the workspaces that changed and the jobs that follow, so that each is dealt with once."""

    def __init__(self, context: Context, connection: db.Connection) -> None:
        self.context = context
        self.connection = connection
        self.settings, self.now = context.settings, context.now()
        self.changes: dict[str, WorkspaceChanged] = {}
        self.follow_ups: list[Job] = []

    def with_workspaces(self, results: Results) -> Iterator[tuple[Job, JobOutcome, WorkspaceRow]]:
        """For jobs whose subject is a workspace. Those of one that is gone are left out."""
        workspaces = db.workspaces.by_id(self.connection, [job.subject for job, _ in results], WorkspaceRow)
        return ((job, outcome, workspaces[job.subject]) for job, outcome in results if job.subject in workspaces)

    def changed(
        self,
        job: Job,
        workspace_id: str,
        cause: Occasion = TIME_PASSED,
        *,
        report: Report | None = None,
        awaits_history: bool = False,
    ) -> None:
        """The workspace's growth, findings and plans will be brought up to date before the commit."""
        if job.quiet:
            cause = cause._replace(notice=db.notices.summary_of(job.source))
        # What is known about a new report outweighs a plan's mere arrival.
        if report or workspace_id not in self.changes:
            scanning = job.source if job.quiet else None
            self.changes[workspace_id] = WorkspaceChanged(cause, report, awaits_history, scanning)
