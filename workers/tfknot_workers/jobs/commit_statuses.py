"""Which branches get a status on their commit."""

from tfknot_workers.db.branches import Branch
from tfknot_workers.db.jobs import Job
from tfknot_workers.settings import Settings


def status_jobs(settings: Settings, branch: Branch) -> list[Job]:
    repository = settings.repository(branch.repository)
    # One that is set aside unmerged must lose its last status, which nothing keeps true any more.
    is_merged = branch.dormant and branch.compared
    is_wanted = repository and repository.commit_status and not branch.is_default and not is_merged
    return [Job("status", branch.id)] if is_wanted else []
