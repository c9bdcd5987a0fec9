"""Events on their way to the receivers. A sent one stays for as long as its thread may get a reply."""

from typing import NamedTuple

from msgspec import Struct, structs
from sqlalchemy import (
    Connection,
    Index,
    Integer,
    Table,
    delete,
    func,
    insert,
    select,
    tuple_,
    update,
)

from tfknot_workers.db import announcements
from tfknot_workers.db.schema import metadata, optional, required, serial_key
from tfknot_workers.db.statements import as_records, select_fields

table = Table(
    "outbox",
    metadata,
    serial_key(),
    required("receiver"),
    required("thread"),
    required("created_at", float),
    required("due_at", float, 0),
    required("attempts", Integer, 0),
    required("refused", bool, False),
    optional("error"),
    optional("sent_at", float),
    optional("channel"),
    optional("ts"),
    required("event", bytes),  # JSON; see alerts/events.py
    Index("outbox_unsent", "sent_at", "receiver", "id"),
    Index("outbox_by_thread", "thread"),
    sqlite_autoincrement=True,
)
_O = table.c
_UNSENT = _O.sent_at.is_(None)


class OutboxEntry(Struct, frozen=True, kw_only=True):
    """An event that is to be sent to one receiver."""

    id: int
    receiver: str
    thread: str
    attempts: int
    event: bytes


class Posted(NamedTuple):
    """Where a message landed, for a receiver that can reply to it."""

    channel: str | None = None
    ts: str | None = None


class Attempt(Struct, frozen=True, kw_only=True):
    """How sending an entry went."""

    attempts: int
    sent_at: float | None = None
    channel: str | None = None
    ts: str | None = None
    error: str | None = None
    refused: bool = False
    due_at: float = 0


class OutboxBacklog(NamedTuple):
    """How many events are undelivered, and since when."""

    undelivered: int
    oldest_created_at: float | None


def add(connection: Connection, receiver: str, thread: str, event: bytes, now: float) -> None:
    connection.execute(insert(table), {"receiver": receiver, "thread": thread, "created_at": now, "event": event})


def next_in_line(connection: Connection, now: float) -> list[OutboxEntry]:
    """At most one for each receiver. A refused one steps aside, with its thread, so no end overtakes its alert."""
    refused = select(_O.receiver, _O.thread).where(_UNSENT, _O.refused, _O.due_at > now).correlate(None)
    first = select(func.min(_O.id)).where(_UNSENT, tuple_(_O.receiver, _O.thread).not_in(refused)).group_by(_O.receiver)
    query = select_fields(OutboxEntry, table).where(_O.id.in_(first), _O.due_at <= now).order_by(_O.id)
    return as_records(connection, OutboxEntry, query)


def start_of_thread(connection: Connection, entry: OutboxEntry) -> Posted | None:
    earlier = (_O.thread == entry.thread, _O.receiver == entry.receiver, _O.id < entry.id, _O.ts.is_not(None))
    first = connection.execute(select(_O.channel, _O.ts).where(*earlier).order_by(_O.id).limit(1)).first()
    return Posted(*first) if first else None


def save_attempt(connection: Connection, entry_id: int, attempt: Attempt) -> None:
    connection.execute(update(table).where(_O.id == entry_id).values(structs.asdict(attempt)))


def retry_refused(connection: Connection) -> None:
    connection.execute(update(table).where(_UNSENT, _O.refused).values(refused=False, due_at=0))


def drop_unsent(connection: Connection, receiver: str) -> None:
    connection.execute(delete(table).where(_UNSENT, _O.receiver == receiver))


def backlog(connection: Connection) -> OutboxBacklog:
    return OutboxBacklog(*connection.execute(select(func.count(), func.min(_O.created_at)).where(_UNSENT)).one())


def purge(connection: Connection, before: float) -> None:
    """Drops what has been refused for long, and old threads that no finding refers to."""
    connection.execute(delete(table).where(_O.refused, _UNSENT, _O.created_at < before))
    needed = select(announcements.table.c.thread)
    connection.execute(delete(table).where(_O.sent_at < before, _O.thread.not_in(needed)))
