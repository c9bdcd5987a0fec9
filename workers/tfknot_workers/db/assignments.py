"""Which root module each workspace is made from."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, select

from tfknot_workers.db.statements import Rows, count_by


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


_rows = Rows("ties", RootAssignment, Index("ties_by_repository", "repository"))
table, _T = _rows.table, _rows.table.c
get, by_id, save, update, remove = _rows.get, _rows.by_id, _rows.save, _rows.update, _rows.remove


def of_repository(connection: Connection, name: str) -> dict[str, RootAssignment]:
    return _rows.load_by(connection, "id", _T.repository == name)


def of_folder(connection: Connection, name: str, folder: str) -> list[RootAssignment]:
    return _rows.load(connection, _T.repository == name, _T.folder == folder)


def owners(connection: Connection) -> dict[str, tuple[str, str]]:
    """The repository and the folder of each workspace that has a root module."""
    rows = connection.execute(select(_T.id, _T.repository, _T.folder))
    return {workspace_id: (repository, folder) for workspace_id, repository, folder in rows}


def count(connection: Connection) -> dict[str, int]:
    return count_by(connection, _T.repository)


def failing(connection: Connection) -> list[RootAssignment]:
    return _rows.load(connection, _T.error.is_not(None))
