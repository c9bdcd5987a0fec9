"""Everything that the last listing showed, so that nothing is downloaded twice."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, Index, select

from tfknot_workers.db.schema import optional, required
from tfknot_workers.db.statements import Rows, any_row

ObjectKind = Literal["state", "plan", "other"]


class ListedObject(Struct, frozen=True, kw_only=True):
    """An object as a source's listing shows it."""

    id: str
    source: str
    key: str
    token: str
    """Changes whenever the content may have."""
    size: int
    modified_at: float


class StoredObject(ListedObject, frozen=True, kw_only=True):
    """A listed object, with what it turned out to be."""

    kind: ObjectKind | None
    """None until it has been read."""


_rows = Rows(
    "objects", StoredObject, optional("error"), required("encrypted", bool, False), Index("objects_by_source", "source")
)
table, _O = _rows.table, _rows.table.c
get, by_id, save_listing, remove = _rows.get, _rows.by_id, _rows.save, _rows.remove


def tokens_by_key(connection: Connection, source: str) -> dict[str, str]:
    return dict(connection.execute(select(_O.key, _O.token).where(_O.source == source)).all())


def ids_in(connection: Connection, source: str) -> list[str]:
    return list(connection.scalars(select(_O.id).where(_O.source == source)))


def possible_artifacts(connection: Connection, source: str) -> list[StoredObject]:
    """All but those that were found to be neither a state nor a plan."""
    return _rows.load(connection, _O.source == source, _O.kind.is_distinct_from("other"))


def any_readable(connection: Connection, source: str) -> bool:
    """Whether a state or plan was read with no error, or an object is still to be read."""
    return any_row(connection, table, _O.source == source, _O.error.is_(None), _O.kind.is_distinct_from("other"))


def undecrypted(connection: Connection, source: str) -> list[StoredObject]:
    return _rows.load(connection, _O.source == source, _O.encrypted)


def save_reading(
    connection: Connection, *ids: str, kind: ObjectKind | None, error: str | None = None, encrypted: bool = False
) -> None:
    _rows.update(connection, *ids, kind=kind, error=error, encrypted=encrypted)
