"""Events on their way to the receivers. A sent one stays for as long as its thread may get a reply."""

from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, Index, Integer, delete, func, insert, select, tuple_, update

from tfknot_workers.db import announcements
from tfknot_workers.db.schema import required, serial_key
from tfknot_workers.db.statements import Rows


class OutboxEntry(Struct, frozen=True, kw_only=True):
    """An event for one receiver, and how the last attempt to send it went."""

    id: int
    receiver: str
    thread: str
    created_at: float
    event: bytes
    """JSON; see alerts/events.py."""
    attempts: int = 0
    due_at: float = 0
    refused: bool = False
    error: str | None = None
    sent_at: float | None = None
    channel: str | None = None
    ts: str | None = None


class Posted(NamedTuple):
    """Where a message landed, for a receiver that can reply to it."""

    channel: str | None = None
    ts: str | None = None


class OutboxBacklog(NamedTuple):
    """How many events are undelivered, and since when."""

    undelivered: int
    oldest_created_at: float | None


_rows = Rows(
    "outbox",
    OutboxEntry,
    serial_key(),
    required("attempts", Integer, 0),
    Index("outbox_unsent", "sent_at", "receiver", "id"),
    Index("outbox_by_thread", "thread"),
)
table, _O = _rows.table, _rows.table.c
_UNSENT = _O.sent_at.is_(None)


def add(connection: Connection, receiver: str, thread: str, event: bytes, now: float) -> None:
    connection.execute(insert(table), {"receiver": receiver, "thread": thread, "created_at": now, "event": event})


def next_in_line(connection: Connection, now: float) -> list[OutboxEntry]:
    """At most one for each receiver. A refused one steps aside, with its thread, so no end overtakes its alert."""
    refused = select(_O.receiver, _O.thread).where(_UNSENT, _O.refused, _O.due_at > now).correlate(None)
    first = select(func.min(_O.id)).where(_UNSENT, tuple_(_O.receiver, _O.thread).not_in(refused)).group_by(_O.receiver)
    return _rows.fetch(connection, _rows.select(_O.id.in_(first), _O.due_at <= now).order_by(_O.id))


def start_of_thread(connection: Connection, entry: OutboxEntry) -> Posted | None:
    earlier = (_O.thread == entry.thread, _O.receiver == entry.receiver, _O.id < entry.id, _O.ts.is_not(None))
    first = connection.execute(select(_O.channel, _O.ts).where(*earlier).order_by(_O.id).limit(1)).first()
    return Posted(*first) if first else None


def save_attempt(connection: Connection, entry: OutboxEntry) -> None:
    names = ("attempts", "due_at", "refused", "error", "sent_at", "channel", "ts")
    _rows.update(connection, entry.id, **{name: getattr(entry, name) for name in names})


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
