"""Looks up each workspace's default branch, and says which other branches get a status on their commit."""

from collections.abc import Collection
from typing import NamedTuple

from tfknot_workers import db
from tfknot_workers.db.branches import Branch, PredictionRow
from tfknot_workers.db.jobs import Job
from tfknot_workers.jobs import matching
from tfknot_workers.settings import Settings


class DefaultBranch(NamedTuple):
    """The default branch as one workspace sees it."""

    scope: str
    prediction: PredictionRow | None
    is_surveyed: bool
    """The commit that the last poll saw has been read."""

    @property
    def is_fully_seen(self) -> bool:
        """Until it is, a branch that is gone may have been merged with all its findings."""
        prediction = self.prediction
        if not (self.is_surveyed and prediction and prediction.done):
            return False
        return not (prediction.base_commit and prediction.error)


def of_workspaces(connection: db.Connection, workspace_ids: Collection[str]) -> dict[str, DefaultBranch]:
    """Only of those that are tied to a repository."""
    if not (assignments := db.assignments.by_id(connection, workspace_ids)):
        return {}
    branches = db.branches.defaults(connection)
    surveyed = {each.name: each.surveyed_commit for each in db.repositories.get_all(connection)}
    predictions = {
        (each.branch_id, each.workspace_id): each for each in db.branches.predictions_for(connection, assignments)
    }
    return {
        assignment.id: DefaultBranch(
            scope=matching.proposal_scope(branch.proposal),
            prediction=predictions.get((branch.id, assignment.id)),
            is_surveyed=surveyed.get(assignment.repository) == branch.commit_id,
        )
        for assignment in assignments.values()
        if (branch := branches.get(assignment.repository))
    }


def status_jobs(settings: Settings, branch: Branch) -> list[Job]:
    repository = settings.repository(branch.repository)
    # One that is set aside unmerged must lose its last status, which nothing keeps true any more.
    is_merged = branch.dormant and branch.compared
    is_asked = repository and (repository.commit_status or repository.comment)
    is_wanted = is_asked and not branch.is_default and not is_merged
    return [Job("status", branch.id)] if is_wanted else []
