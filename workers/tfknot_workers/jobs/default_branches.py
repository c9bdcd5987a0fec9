"""Tells how far tfknot has come in predicting the default branch of each workspace's repository."""

from collections.abc import Collection
from typing import NamedTuple

from tfknot_workers import db
from tfknot_workers.db.branches import PredictionRow
from tfknot_workers.jobs import matching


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
    if not (ties := db.ties.by_id(connection, workspace_ids)):
        return {}
    branches = db.branches.defaults(connection)
    surveyed = {each.name: each.surveyed_commit for each in db.repositories.get_all(connection)}
    predictions = {(each.branch_id, each.workspace_id): each for each in db.branches.predictions_for(connection, ties)}
    return {
        tie.id: DefaultBranch(
            scope=matching.proposal_scope(branch.proposal),
            prediction=predictions.get((branch.id, tie.id)),
            is_surveyed=surveyed.get(tie.repository) == branch.commit_id,
        )
        for tie in ties.values()
        if (branch := branches.get(tie.repository))
    }
