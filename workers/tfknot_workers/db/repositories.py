"""How each repository's polls went, and its root modules on the default branch."""

from collections.abc import Collection, Iterable

from msgspec import Struct
from sqlalchemy import Connection, Double, Index, LargeBinary, Table, delete, func, select, update

from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import column_values, in_chunks, load, load_one, upsert

table = Table(
    "repositories",
    metadata,
    primary_key("name"),
    required("polled_at", Double),
    optional("succeeded_at", Double),
    optional("error"),
    optional("ref"),
    optional("commit_id"),
    optional("fingerprint"),
    optional("surveyed_commit"),
    optional("survey_error"),
)
roots_table = Table(
    "roots",
    metadata,
    primary_key(),
    required("repository"),
    required("folder"),
    optional("problem"),
    required("outline", LargeBinary),
    Index("roots_by_repository", "repository"),
)
_R, _O = table.c, roots_table.c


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


def get(connection: Connection, name: str) -> Repository | None:
    return load_one(connection, Repository, table, _R.name == name)


def get_all(connection: Connection) -> list[Repository]:
    return load(connection, Repository, table)


def save_poll(connection: Connection, name: str, now: float, ref: str, commit: str, fingerprint: str) -> None:
    found = {"ref": ref, "commit_id": commit, "fingerprint": fingerprint}
    upsert(connection, table, [{"name": name, "polled_at": now, "succeeded_at": now, "error": None} | found])


def save_failed_poll(connection: Connection, name: str, now: float, error: str) -> None:
    upsert(connection, table, [{"name": name, "polled_at": now, "error": error}])


def save_survey(connection: Connection, name: str, commit: str) -> None:
    connection.execute(update(table).where(_R.name == name).values(surveyed_commit=commit, survey_error=None))


def save_failed_survey(connection: Connection, name: str, error: str) -> None:
    connection.execute(update(table).where(_R.name == name).values(survey_error=error))


def abandoned(connection: Connection, configured: Collection[str], polled_before: float) -> list[str]:
    return list(connection.scalars(select(_R.name).where(_R.name.not_in(configured), _R.polled_at < polled_before)))


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(roots_table).where(_O.repository == name))
    connection.execute(delete(table).where(_R.name == name))


def roots(connection: Connection, name: str) -> dict[str, RootRow]:
    """By folder."""
    return {root.folder: root for root in load(connection, RootRow, roots_table, _O.repository == name)}


def replace_roots(connection: Connection, name: str, found: Iterable[RootRow]) -> None:
    before = roots(connection, name)
    changed = [root for root in found if before.pop(root.folder, None) != root]
    upsert(connection, roots_table, [column_values(root, roots_table) for root in changed])
    for chunk in in_chunks([root.id for root in before.values()]):
        connection.execute(delete(roots_table).where(_O.id.in_(chunk)))


def count_roots(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(_O.repository, func.count()).group_by(_O.repository)).all())


def root_problems(connection: Connection) -> list[RootProblem]:
    return load(connection, RootProblem, roots_table, _O.problem.is_not(None))
