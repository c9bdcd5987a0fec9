"""Everything that the last listing showed, so that nothing is downloaded twice."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct, structs
from sqlalchemy import BigInteger, Boolean, Connection, Double, Index, Table, delete, select, update

from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import load, upsert

ObjectKind = Literal["state", "plan", "other"]

table = Table(
    "objects",
    metadata,
    primary_key(),
    required("source"),
    required("key"),
    required("token"),
    required("size", BigInteger),
    required("modified_at", Double),
    optional("kind"),
    optional("error"),
    required("encrypted", Boolean, False),
    Index("objects_by_source", "source"),
)
_O = table.c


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


def by_id(connection: Connection, ids: Collection[str]) -> dict[str, StoredObject]:
    return {each.id: each for each in load(connection, StoredObject, table, _O.id.in_(ids))}


def tokens_by_key(connection: Connection, source: str) -> dict[str, str]:
    return dict(connection.execute(select(_O.key, _O.token).where(_O.source == source)).all())


def ids_in(connection: Connection, source: str) -> list[str]:
    return list(connection.scalars(select(_O.id).where(_O.source == source)))


def possible_artifacts(connection: Connection, source: str) -> list[StoredObject]:
    """All but those that were found to be neither a state nor a plan."""
    return load(connection, StoredObject, table, _O.source == source, _O.kind.is_distinct_from("other"))


def any_readable(connection: Connection, source: str) -> bool:
    """Whether a state or plan was read with no error, or an object is still to be read."""
    readable = (_O.source == source, _O.error.is_(None), _O.kind.is_distinct_from("other"))
    return connection.scalar(select(_O.id).where(*readable).limit(1)) is not None


def undecrypted(connection: Connection, source: str) -> list[StoredObject]:
    return load(connection, StoredObject, table, _O.source == source, _O.encrypted)


def save_listing(connection: Connection, listed: Iterable[ListedObject]) -> None:
    upsert(connection, table, [structs.asdict(each) for each in listed])


def save_reading(
    connection: Connection,
    ids: Collection[str],
    kind: ObjectKind | None,
    error: str | None = None,
    *,
    encrypted: bool = False,
) -> None:
    connection.execute(update(table).where(_O.id.in_(ids)).values(kind=kind, error=error, encrypted=encrypted))


def remove(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(delete(table).where(_O.id.in_(ids)))
