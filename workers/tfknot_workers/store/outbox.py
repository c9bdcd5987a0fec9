"""Messages for the receivers. A sent one stays for as long as its thread may get a reply."""

import json
from typing import NamedTuple

from sqlalchemy import Boolean, Connection, Double, Index, Integer, LargeBinary, Table, delete, func, select

from tfknot_workers.store import findings
from tfknot_workers.store.schema import metadata, optional, required, serial_key
from tfknot_workers.store.statements import in_chunks

table = Table(
    "outbox",
    metadata,
    serial_key(),
    required("destination"),
    required("thread"),
    required("created_at", Double),
    required("due_at", Double, 0),
    required("attempts", Integer, 0),
    required("refused", Boolean, False),
    optional("error"),
    optional("sent_at", Double),
    optional("channel"),
    optional("ts"),
    required("message", LargeBinary),
    Index("outbox_unsent", "sent_at", "destination", "id"),
    Index("outbox_by_thread", "thread"),
    sqlite_autoincrement=True,
)
_O = table.c
_UNSENT = _O.sent_at.is_(None)


class Backlog(NamedTuple):
    undelivered: int
    oldest_created_at: float | None


def backlog(connection: Connection) -> Backlog:
    return Backlog(*connection.execute(select(func.count(), func.min(_O.created_at)).where(_UNSENT)).one())


def purge(connection: Connection, before: float) -> None:
    """Drops what was refused for long, and old threads that no finding refers to."""
    connection.execute(delete(table).where(_O.refused, _UNSENT, _O.created_at < before))
    told = connection.scalars(select(findings.table.c.threads).distinct())
    needed = {thread for threads in told for thread in json.loads(threads).values()}
    sent = set(connection.scalars(select(_O.thread).where(_O.sent_at < before)))
    for chunk in in_chunks(sorted(sent - needed)):
        connection.execute(delete(table).where(_O.thread.in_(chunk), ~_UNSENT))
