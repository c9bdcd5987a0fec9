"""Open branches and pull requests, and for each the workspaces that it is predicted against."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import Connection, Index

from tfknot.report import Severity
from tfknot_workers.db.statements import Rows


class Branch(Struct, frozen=True, kw_only=True):
    """A branch or pull request of a watched repository."""

    id: str
    repository: str
    proposal: str
    """The branch's name, or the pull request's, such as `pr-7`."""
    ref: str
    commit_id: str
    is_default: bool = False
    compared: bool = False
    """This commit has been compared with the default branch."""
    dormant: bool = False
    """Merged or abandoned. It is left alone until it gets a new commit."""
    error: str | None = None
    status_sent: str | None = None
    status_error: str | None = None
    title: str | None = None
    head_branch: str | None = None
    url: str | None = None
    """These three are a pull request's. One from a fork has no branch here."""


class PredictionRow(Struct, frozen=True):
    """The prediction of what one branch does to one workspace."""

    id: str
    """Also the id of its plan."""
    branch_id: str
    workspace_id: str
    fingerprint: str
    """Of the workspace's files on both sides. Commits that leave it alone cost no prediction."""
    base_commit: str | None = None
    """For the default branch, the commit that is taken to be applied. None where that is the branch's own."""
    done: bool = False
    severity: Severity | None = None
    """Of the worst finding that counts against the change."""
    error: str | None = None
    """Why the change could not be seen, or not all of it."""
    gap: str | None = None
    """What the branch changes outside the files that the prediction reads."""


_branches = Rows("branches", Branch, Index("branches_by_repository", "repository"))
_predictions = Rows(
    "predictions",
    PredictionRow,
    Index("predictions_by_branch", "branch_id"),
    Index("predictions_by_workspace", "workspace_id"),
)
table, predictions_table = _branches.table, _predictions.table
_B, _P = table.c, predictions_table.c
get, get_all, save, update, remove = _branches.get, _branches.load, _branches.save, _branches.update, _branches.remove
prediction, save_predictions, remove_predictions = _predictions.get, _predictions.save, _predictions.remove


def of_repository(connection: Connection, name: str) -> dict[str, Branch]:
    return _branches.load_by(connection, "id", _B.repository == name)


def defaults(connection: Connection) -> dict[str, Branch]:
    """By repository."""
    return _branches.load_by(connection, "repository", _B.is_default)


def predictions(connection: Connection, branch_id: str) -> dict[str, PredictionRow]:
    """By workspace."""
    return _predictions.load_by(connection, "workspace_id", _P.branch_id == branch_id)


def predictions_for(connection: Connection, workspace_ids: Collection[str]) -> list[PredictionRow]:
    return _predictions.load(connection, _P.workspace_id.in_(workspace_ids))


def failed_predictions(connection: Connection) -> list[PredictionRow]:
    return _predictions.load(connection, _P.error.is_not(None))
