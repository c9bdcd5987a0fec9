"""How each source's polls went."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import Connection, Double, Table, delete, func, select, update

from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import load, load_one, upsert

table = Table(
    "sources",
    metadata,
    primary_key("name"),
    required("fingerprint"),
    required("polled_at", Double),
    optional("poll_seconds", Double),
    optional("succeeded_at", Double),
    optional("first_listed_at", Double),
    optional("summarised_at", Double),
    optional("error"),
    optional("for_workers"),  # JSON; see sharing.py
)
_S = table.c


class PolledSource(Struct, frozen=True, kw_only=True):
    """A source of states, with the result of its last poll."""

    name: str
    fingerprint: str
    """Of the settings that its reports depend on."""
    polled_at: float
    poll_seconds: float | None
    succeeded_at: float | None
    first_listed_at: float | None
    summarised_at: float | None
    error: str | None


def get(connection: Connection, name: str) -> PolledSource | None:
    return load_one(connection, PolledSource, table, _S.name == name)


def get_all(connection: Connection) -> list[PolledSource]:
    return load(connection, PolledSource, table)


def begin_poll(connection: Connection, name: str, fingerprint: str, for_workers: str | None, now: float) -> None:
    row = {"name": name, "fingerprint": fingerprint, "polled_at": now, "for_workers": for_workers}
    upsert(connection, table, [row])


def end_poll(
    connection: Connection, name: str, now: float, *, seconds: float, error: str | None, listed_any: bool
) -> None:
    values: dict[str, object] = {"error": error, "poll_seconds": seconds}
    if not error:
        values["succeeded_at"] = now
    if listed_any or not error:
        values["first_listed_at"] = func.coalesce(_S.first_listed_at, now)
    connection.execute(update(table).where(_S.name == name).values(values))


def mark_summarised(connection: Connection, names: Collection[str], now: float) -> None:
    connection.execute(update(table).where(_S.name.in_(names)).values(summarised_at=now))


def forget_summaries(connection: Connection) -> None:
    connection.execute(update(table).values(summarised_at=None))


def shared_with_workers(connection: Connection) -> list[str]:
    """The most recently polled last."""
    return list(connection.scalars(select(_S.for_workers).where(_S.for_workers.is_not(None)).order_by(_S.polled_at)))


def abandoned(connection: Connection, configured: Collection[str], polled_before: float) -> list[str]:
    return list(connection.scalars(select(_S.name).where(_S.name.not_in(configured), _S.polled_at < polled_before)))


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(table).where(_S.name == name))
