"""How each repository's polls went, and its root modules on the default branch."""

from collections.abc import Iterable

from msgspec import Struct
from sqlalchemy import Connection, Index, delete

from tfknot_workers.db.statements import Rows, count_by, load, upsert


class Repository(Struct, frozen=True, kw_only=True):
    """A watched repository, with the result of its last poll."""

    name: str
    polled_at: float
    succeeded_at: float | None
    error: str | None
    ref: str | None
    """The default branch, and below its commit."""
    commit_id: str | None
    fingerprint: str | None
    """Of all that a survey depends on: the commit, the settings, and which workspaces there are."""
    surveyed_commit: str | None
    survey_error: str | None


class RootProblem(Struct, frozen=True, kw_only=True):
    """A root module's folder, and what is wrong with it."""

    repository: str
    folder: str
    problem: str | None
    """Why it matches no state, or cannot be read."""


class RootRow(RootProblem, frozen=True, kw_only=True):
    """A root module on a repository's default branch."""

    id: str
    outline: bytes


_repositories = Rows("repositories", Repository, key=["name"])
_roots = Rows("roots", RootRow, Index("roots_by_repository", "repository"))
table, _R, _O = _repositories.table, _repositories.table.c, _roots.table.c
get, get_all, update = _repositories.get, _repositories.load, _repositories.update


def save_poll(connection: Connection, name: str, now: float, ref: str, commit: str, fingerprint: str) -> None:
    found = {"ref": ref, "commit_id": commit, "fingerprint": fingerprint}
    upsert(connection, table, [{"name": name, "polled_at": now, "succeeded_at": now, "error": None} | found])


def save_failed_poll(connection: Connection, name: str, now: float, error: str) -> None:
    upsert(connection, table, [{"name": name, "polled_at": now, "error": error}])


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(_roots.table).where(_O.repository == name))
    _repositories.remove(connection, name)


def roots(connection: Connection, name: str) -> dict[str, RootRow]:
    """By folder."""
    return _roots.load_by(connection, "folder", _O.repository == name)


def replace_roots(connection: Connection, name: str, found: Iterable[RootRow]) -> None:
    before = roots(connection, name)
    _roots.save(connection, [root for root in found if before.pop(root.folder, None) != root])
    _roots.remove(connection, *(root.id for root in before.values()))


def count_roots(connection: Connection) -> dict[str, int]:
    return count_by(connection, _O.repository)


def root_problems(connection: Connection) -> list[RootProblem]:
    return load(connection, RootProblem, _roots.table, _O.problem.is_not(None))
