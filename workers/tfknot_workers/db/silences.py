"""The silences, which hold alerts back until they end."""

from msgspec import structs
from sqlalchemy import Connection, delete, select

from tfknot_workers.db.schema import required
from tfknot_workers.db.statements import Rows, any_row, upsert
from tfknot_workers.db.views import Silence, moment

table = Rows("silences", Silence, required("created_at", float), required("ends_at", float)).table
_S = table.c


def in_force(connection: Connection, now: float) -> list[Silence]:
    """The first to end first."""
    return [
        Silence(**row._asdict() | {"created_at": moment(row.created_at), "ends_at": moment(row.ends_at)})
        for row in connection.execute(select(table).where(_S.ends_at > now).order_by(_S.ends_at))
    ]


def add(connection: Connection, silence: Silence) -> None:
    times = {"created_at": silence.created_at.timestamp(), "ends_at": silence.ends_at.timestamp()}
    upsert(connection, table, [structs.asdict(silence) | times])


def remove(connection: Connection, silence_id: str) -> bool:
    return bool(connection.execute(delete(table).where(_S.id == silence_id)).rowcount)


def any_expired(connection: Connection, now: float) -> bool:
    return any_row(connection, table, _S.ends_at <= now)


def remove_expired(connection: Connection, now: float) -> None:
    connection.execute(delete(table).where(_S.ends_at <= now))
