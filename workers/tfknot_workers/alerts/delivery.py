"""Empties the outbox: in order for each destination, at least once, and at the pace that Slack asks for."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from sqlalchemy import delete, func, select, tuple_, update

from tfknot_workers.alerts.announcing import DEFAULT_DESTINATION, summarise_again
from tfknot_workers.alerts.slack import DeliveryError, Posted, Sender
from tfknot_workers.logs import log
from tfknot_workers.store import tallies
from tfknot_workers.store.database import Database
from tfknot_workers.store.outbox import table as outbox

_LONGEST_WAIT = 60
_LONGEST_WAIT_AFTER_REFUSAL = 3600
_DROPPED = "dropping alerts"
_O = outbox.c
_UNSENT = _O.sent_at.is_(None)


class Courier:
    def __init__(self, database: Database, senders: Mapping[str, Sender], pace: float = 1) -> None:
        self._database = database
        self._senders = senders
        self._pace = pace
        self._next_at: dict[str, float] = {}
        self._unrecorded: tuple[int, dict[str, Any]] | None = None

    def resume(self) -> None:
        """For a start, when the settings may have been mended."""
        with self._database.write() as connection:
            connection.execute(update(outbox).where(_UNSENT, _O.refused).values(refused=False, due_at=0))
            if DEFAULT_DESTINATION in self._senders and tallies.last_run(connection, _DROPPED):
                # Slack has just been set up, so nobody has heard of what stands.
                summarise_again(connection)
                tallies.record_run(connection, _DROPPED, 0)

    def deliver(self, may_go_on: Callable[[], bool] = lambda: True) -> bool:
        """Try the next message of each destination. True if any was tried."""
        self._record()
        if not may_go_on():
            return False
        now = time.time()
        # A refused message steps aside, and its thread with it, so that an end never overtakes its alert.
        refused = select(_O.destination, _O.thread).where(_UNSENT, _O.refused, _O.due_at > now).correlate(None)
        in_line = (_UNSENT, tuple_(_O.destination, _O.thread).not_in(refused))
        heads = select(func.min(_O.id)).where(*in_line).group_by(_O.destination)
        with self._database.read() as connection:
            rows = connection.execute(select(outbox).where(_O.id.in_(heads), _O.due_at <= now).order_by(_O.id)).all()
        ready = [row for row in rows if self._next_at.get(row.destination, 0) <= now]
        for row in ready:
            if may_go_on():
                self._send(row)
        return bool(ready)

    def _send(self, row: Any) -> None:
        known = row.destination in self._senders
        # A route may have left the settings since the message was written.
        if (sender := self._senders.get(row.destination if known else DEFAULT_DESTINATION)) is None:
            with self._database.write() as connection:
                connection.execute(delete(outbox).where(_UNSENT, _O.destination == row.destination))
                tallies.record_run(connection, _DROPPED, time.time())
            return
        parent = self._parent(row) if known else None
        try:
            posted = sender.send(msgspec.json.decode(row.message), parent)
        except DeliveryError as error:
            first, longest = (_LONGEST_WAIT, _LONGEST_WAIT_AFTER_REFUSAL) if error.refused else (1, _LONGEST_WAIT)
            wait = max(min(longest, first * 1.5 ** min(row.attempts, 20)), error.retry_after)
            log.warning("alert not delivered", destination=row.destination, cause=str(error), retry_in=round(wait))
            values = {"error": str(error), "refused": error.refused, "due_at": time.time() + wait}
        else:
            log.info("alert delivered", destination=row.destination)
            values = {"error": None, "sent_at": time.time(), **posted._asdict()}
        self._next_at[row.destination] = time.time() + self._pace
        self._unrecorded = row.id, values | {"attempts": row.attempts + 1}
        self._record()

    def _record(self) -> None:
        """Slack's answer is kept until the database takes it, so that a database outage repeats no message."""
        if self._unrecorded:
            message_id, values = self._unrecorded
            with self._database.write() as connection:
                connection.execute(update(outbox).where(_O.id == message_id).values(values))
                tallies.add(connection, {("alerts", "errors" if values["error"] else "delivered"): 1})
            self._unrecorded = None

    def _parent(self, row: Any) -> Posted | None:
        earlier = (_O.thread == row.thread, _O.destination == row.destination, _O.id < row.id, _O.ts.is_not(None))
        with self._database.read() as connection:
            first = connection.execute(select(_O.channel, _O.ts).where(*earlier).order_by(_O.id).limit(1)).first()
        return Posted(*first) if first else None
