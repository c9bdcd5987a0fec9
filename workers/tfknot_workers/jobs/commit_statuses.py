"""Which branches get a status on their commit."""

from tfknot_workers.settings import Settings
from tfknot_workers.store.branches import Branch
from tfknot_workers.store.jobs import Job


def status_jobs(settings: Settings, branch: Branch) -> list[Job]:
    repository = settings.repository(branch.repository)
    is_wanted = repository and repository.commit_status and not branch.is_default and not branch.dormant
    return [Job("status", branch.id)] if is_wanted else []
