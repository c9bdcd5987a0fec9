"""Which root module each workspace is made from."""

from collections.abc import Collection, Iterable, Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, Table, delete, func, select

from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import column_values, in_chunks, load, update_each, upsert

table = Table(
    "ties",
    metadata,
    primary_key(),
    required("repository"),
    required("folder"),
    required("placeholders"),
    required("commit_id"),
    required("fingerprint"),
    optional("error"),
    Index("ties_by_repository", "repository"),
)
_T = table.c


class RootAssignment(Struct, frozen=True, kw_only=True):
    """The root module that a workspace is made from."""

    id: str
    """The workspace's."""
    repository: str
    folder: str
    placeholders: str
    """JSON: what `{workspace}` and any others in the settings stand for."""
    commit_id: str
    """The first commit seen on the default branch that has this fingerprint."""
    fingerprint: str
    """Of the root module's files and this workspace's var files, and after a slash of the settings."""
    error: str | None = None

    def has_other_files(self, other: "RootAssignment") -> bool:
        return self.fingerprint.partition("/")[0] != other.fingerprint.partition("/")[0]

    @property
    def values(self) -> dict[str, str]:
        return msgspec.json.decode(self.placeholders, type=dict[str, str])


def get(connection: Connection, workspace_id: str) -> RootAssignment | None:
    return by_id(connection, [workspace_id]).get(workspace_id)


def by_id(connection: Connection, ids: Collection[str]) -> dict[str, RootAssignment]:
    return {assignment.id: assignment for assignment in load(connection, RootAssignment, table, _T.id.in_(ids))}


def of_repository(connection: Connection, name: str) -> dict[str, RootAssignment]:
    return {assignment.id: assignment for assignment in load(connection, RootAssignment, table, _T.repository == name)}


def of_folder(connection: Connection, name: str, folder: str) -> list[RootAssignment]:
    return load(connection, RootAssignment, table, _T.repository == name, _T.folder == folder)


def owners(connection: Connection) -> dict[str, tuple[str, str]]:
    """The repository and the folder of each workspace that has a root module."""
    rows = connection.execute(select(_T.id, _T.repository, _T.folder))
    return {workspace_id: (repository, folder) for workspace_id, repository, folder in rows}


def count(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(_T.repository, func.count()).group_by(_T.repository)).all())


def failing(connection: Connection) -> list[RootAssignment]:
    return load(connection, RootAssignment, table, _T.error.is_not(None))


def save(connection: Connection, assignments: Iterable[RootAssignment]) -> None:
    upsert(connection, table, [column_values(assignment, table) for assignment in assignments])


def save_error(connection: Connection, workspace_id: str, error: str | None) -> None:
    update_each(connection, table, {workspace_id: {"error": error}})


def remove(connection: Connection, ids: Sequence[str]) -> None:
    for chunk in in_chunks(ids):
        connection.execute(delete(table).where(_T.id.in_(chunk)))
