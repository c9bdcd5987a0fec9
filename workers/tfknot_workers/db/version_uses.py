"""The versions of modules and providers that each workspace has on its repository's default branch."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, delete, func, select

from tfknot_workers.db import assignments, workspaces
from tfknot_workers.db.statements import Query, Rows, as_records


class VersionUse(Struct, frozen=True, kw_only=True):
    """One workspace uses one version of a module or a provider."""

    workspace_id: str
    kind: Literal["module", "provider"]
    source: str
    version: str
    """A module's release or git ref, or a provider's version in the lock file. Empty if it is not known."""
    constraints: str = ""
    """What the configuration asks for, with commas between several."""
    package: str = ""
    """Where a module's releases are listed, with no credential. Empty if that is not on an allowed host."""
    workspace: str = ""
    """Its key. It is not stored here."""


class VersionCount(Struct, frozen=True, kw_only=True):
    """How many workspaces use one version with one constraint."""

    kind: str
    source: str
    version: str
    constraints: str
    workspaces: int


_rows = Rows("version_uses", VersionUse, key=("workspace_id", "kind", "source", "version"), computed=["workspace"])
table, _U, _W = _rows.table, _rows.table.c, workspaces.table.c


def replace(connection: Connection, workspace_id: str, uses: Iterable[VersionUse]) -> None:
    connection.execute(delete(table).where(_U.workspace_id == workspace_id))
    _rows.save(connection, uses)


def _current(*columns: Any) -> Query:
    """Of the workspaces that still exist and still have a root module."""
    query = select(*columns).join_from(table, workspaces.table, _U.workspace_id == _W.id)
    return query.where(workspaces.LIVE, _W.id.in_(select(assignments.table.c.id)))


def current(connection: Connection) -> list[VersionUse]:
    query = _current(*_U, _W.key.label("workspace"))
    return as_records(connection, VersionUse, query.order_by(_U.kind, _U.source, _W.key))


def of_version(connection: Connection, source: str, version: str, limit: int, offset: int) -> list[VersionUse]:
    query = _current(*_U, _W.key.label("workspace")).where(_U.source == source, _U.version == version)
    return as_records(connection, VersionUse, query.order_by(_W.key, _W.id).limit(limit).offset(offset))


def counts(connection: Connection) -> list[VersionCount]:
    columns = _U["kind", "source", "version", "constraints"]
    query = _current(*columns, func.count().label("workspaces")).group_by(*columns)
    return as_records(connection, VersionCount, query.order_by(*columns))


def packages(connection: Connection) -> list[str]:
    return list(connection.scalars(select(_U.package).distinct().where(_U.package != "")))


def purge(connection: Connection) -> None:
    connection.execute(delete(table).where(_U.workspace_id.not_in(select(assignments.table.c.id))))
