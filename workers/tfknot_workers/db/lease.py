"""Lets one replica at a time send the alerts, and one poll each source. Replicas may have different sources."""

import time
import uuid
from collections.abc import Collection

from sqlalchemy import Connection, Table, delete, select

from tfknot_workers.db.database import Database
from tfknot_workers.db.schema import metadata, primary_key, required
from tfknot_workers.db.statements import upsert

table = Table("leases", metadata, primary_key("name"), required("holder"), required("expires_at", float))

LEADER = "watcher"
"""Its holder sends the alerts and keeps house."""

# A replica that another one has seen with a source of its own may only be restarting, so that source is kept this long.
_REMEMBERED = "seen "
_REMEMBERED_SECONDS = 86400
_RENEW_AFTER = 0.2


class LeaseLostError(Exception):
    """Another replica has taken over."""


def for_source(name: str) -> str:
    return f"source {name}"


def for_repository(name: str) -> str:
    return f"repository {name}"


def in_use(connection: Connection) -> set[str]:
    """The leases that a replica holds, or lately held beside one with other settings."""
    names = connection.scalars(select(table.c.name).where(table.c.expires_at > time.time()))
    return {name.removeprefix(_REMEMBERED) for name in names}


class Lease:
    """Wants `LEADER` and the leases named in `also`, and holds those of them that no other replica does."""

    def __init__(self, database: Database, seconds: float, also: Collection[str] = ()) -> None:
        self._database = database
        self._seconds = seconds
        self._wanted = {LEADER, *also}
        self._holder = uuid.uuid4().hex
        self._held: set[str] = set()
        self._held_until = 0.0

    @property
    def held(self) -> bool:
        return self.holds(LEADER)

    def holds(self, name: str) -> bool:
        return name in self._held and time.time() < self._held_until

    def renew(self) -> None:
        """Keep what is held, and take what is free."""
        is_fresh = self._held_until - time.time() > (1 - _RENEW_AFTER) * self._seconds > 0
        if is_fresh and self._held == self._wanted:
            return
        with self._database.write() as connection:
            now = time.time()
            others = select(table.c.name).where(table.c.holder.not_in((self._holder, "")), table.c.expires_at > now)
            taken = set(connection.scalars(others))
            mine = [(name, self._holder, now + self._seconds) for name in self._wanted - taken]
            seen = [(_REMEMBERED + name, "", now + _REMEMBERED_SECONDS) for name in taken - self._wanted]
            upsert(connection, table, [dict(zip(table.c.keys(), row, strict=True)) for row in (*mine, *seen)])
        self._held, self._held_until = self._wanted - taken, now + self._seconds

    def confirm(self, connection: Connection, name: str = LEADER) -> None:
        """Call inside a write, so that a replica that stalled cannot record an old listing."""
        if connection.scalar(select(table.c.holder).where(table.c.name == name)) != self._holder:
            raise LeaseLostError

    def release(self) -> None:
        self._held_until = 0
        with self._database.write() as connection:
            connection.execute(delete(table).where(table.c.holder == self._holder))
