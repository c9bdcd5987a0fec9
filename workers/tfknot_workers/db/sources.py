"""How each source's polls went."""

from msgspec import Struct
from sqlalchemy import Connection, func, select

from tfknot_workers.db.schema import optional
from tfknot_workers.db.statements import Rows, upsert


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


_rows = Rows("sources", PolledSource, optional("for_workers"), key=["name"])  # `for_workers` is JSON; see context.py
table, _S = _rows.table, _rows.table.c
get, get_all, update, remove = _rows.get, _rows.load, _rows.update, _rows.remove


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
    _rows.update(connection, name, **values)


def forget_summaries(connection: Connection) -> None:
    connection.execute(table.update().values(summarised_at=None))


def shared_with_workers(connection: Connection) -> list[str]:
    """The most recently polled last."""
    return list(connection.scalars(select(_S.for_workers).where(_S.for_workers.is_not(None)).order_by(_S.polled_at)))
