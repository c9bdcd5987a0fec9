"""Lets one replica at a time poll the sources and send the alerts."""

import time
import uuid

from sqlalchemy import Connection, Double, Table, delete, select

from tfknot_workers.store.database import Database
from tfknot_workers.store.schema import metadata, primary_key, required
from tfknot_workers.store.statements import upsert

table = Table("leases", metadata, primary_key("name"), required("holder"), required("expires_at", Double))

_NAME = "watcher"


class LeaseLostError(Exception):
    """Another replica has taken over."""


def is_taken(connection: Connection) -> bool:
    return bool(connection.scalar(select(table.c.holder).where(table.c.expires_at > time.time())))


class Lease:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._seconds = seconds
        self._holder = uuid.uuid4().hex
        self._held_until = 0.0

    @property
    def held(self) -> bool:
        return time.time() < self._held_until

    def renew(self) -> None:
        """Keep the lease, or take it if it is free."""
        if self._held_until - time.time() > 0.8 * self._seconds > 0:
            return
        with self._database.write() as connection:
            now = time.time()
            row = connection.execute(select(table).where(table.c.name == _NAME)).first()
            if row and row.holder != self._holder and row.expires_at > now:
                self._held_until = 0
                return
            upsert(connection, table, [{"name": _NAME, "holder": self._holder, "expires_at": now + self._seconds}])
        self._held_until = now + self._seconds

    def confirm(self, connection: Connection) -> None:
        """Call inside a write, so that a replica that stalled cannot record an old listing."""
        if connection.scalar(select(table.c.holder).where(table.c.name == _NAME)) != self._holder:
            raise LeaseLostError

    def release(self) -> None:
        self._held_until = 0
        with self._database.write() as connection:
            connection.execute(delete(table).where(table.c.holder == self._holder))
