"""Open branches and pull requests, and for each the workspaces that it is predicted against."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from sqlalchemy import Boolean, Connection, Index, Table, delete

from tfknot.report import Severity
from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import column_values, in_chunks, load, load_one, upsert

table = Table(
    "branches",
    metadata,
    primary_key(),
    required("repository"),
    required("proposal"),
    required("ref"),
    required("commit_id"),
    required("is_default", Boolean),
    required("compared", Boolean),
    required("dormant", Boolean),
    optional("error"),
    optional("status_sent"),
    optional("status_error"),
    optional("title"),
    optional("head_branch"),
    optional("url"),
    Index("branches_by_repository", "repository"),
)
predictions_table = Table(
    "predictions",
    metadata,
    primary_key(),
    required("branch_id"),
    required("workspace_id"),
    required("fingerprint"),
    optional("base_commit"),
    required("done", Boolean),
    optional("severity"),
    optional("error"),
    Index("predictions_by_branch", "branch_id"),
    Index("predictions_by_workspace", "workspace_id"),
)
_B, _P = table.c, predictions_table.c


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


class PredictionRow(Struct, frozen=True, kw_only=True):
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


def get(connection: Connection, branch_id: str) -> Branch | None:
    return load_one(connection, Branch, table, _B.id == branch_id)


def get_all(connection: Connection) -> list[Branch]:
    return load(connection, Branch, table)


def of_repository(connection: Connection, name: str) -> dict[str, Branch]:
    return {branch.id: branch for branch in load(connection, Branch, table, _B.repository == name)}


def defaults(connection: Connection) -> dict[str, Branch]:
    """By repository."""
    return {branch.repository: branch for branch in load(connection, Branch, table, _B.is_default)}


def save(connection: Connection, branches: Iterable[Branch]) -> None:
    upsert(connection, table, [column_values(branch, table) for branch in branches])


def remove(connection: Connection, branch_id: str) -> None:
    connection.execute(delete(table).where(_B.id == branch_id))


def prediction(connection: Connection, prediction_id: str) -> PredictionRow | None:
    return load_one(connection, PredictionRow, predictions_table, _P.id == prediction_id)


def predictions(connection: Connection, branch_id: str) -> dict[str, PredictionRow]:
    """By workspace."""
    found = load(connection, PredictionRow, predictions_table, _P.branch_id == branch_id)
    return {each.workspace_id: each for each in found}


def predictions_for(connection: Connection, workspace_ids: Collection[str]) -> list[PredictionRow]:
    return load(connection, PredictionRow, predictions_table, _P.workspace_id.in_(workspace_ids))


def failed_predictions(connection: Connection) -> list[PredictionRow]:
    return load(connection, PredictionRow, predictions_table, _P.error.is_not(None))


def save_predictions(connection: Connection, changed: Iterable[PredictionRow]) -> None:
    upsert(connection, predictions_table, [column_values(each, predictions_table) for each in changed])


def remove_predictions(connection: Connection, ids: Sequence[str]) -> None:
    for chunk in in_chunks(ids):
        connection.execute(delete(predictions_table).where(_P.id.in_(chunk)))
