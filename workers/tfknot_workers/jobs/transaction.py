"""The write in which a batch's outcomes are recorded."""

from collections.abc import Sequence
from typing import TypeAlias

from tfknot.report import Report
from tfknot_workers import store
from tfknot_workers.alerts.tracking import Cause
from tfknot_workers.context import Context
from tfknot_workers.jobs.outcomes import Outcome
from tfknot_workers.jobs.settling import TIME_PASSED, Change
from tfknot_workers.store.jobs import Job

Results: TypeAlias = Sequence[tuple[Job, Outcome]]


class Transaction:
    """Collects the workspaces that changed and the jobs that follow, so that each is dealt with once."""

    def __init__(self, context: Context, connection: store.Connection) -> None:
        self.context = context
        self.connection = connection
        self.changes: dict[str, Change] = {}
        self.follow_ups: list[Job] = []

    def changed(
        self,
        job: Job,
        workspace_id: str,
        cause: Cause = TIME_PASSED,
        *,
        report: Report | None = None,
        awaits_history: bool = False,
    ) -> None:
        """The workspace's growth, findings and plans will be brought up to date before the commit."""
        if job.quiet:
            cause = cause._replace(notice=store.notices.summary_of(job.source))
        # What is known about a new report outweighs a plan's mere arrival.
        if report or workspace_id not in self.changes:
            self.changes[workspace_id] = Change(cause, report, awaits_history, job.source if job.quiet else None)
