"""Empties the outbox: in order for each receiver, at least once, and at most one message a second."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from tfknot_workers import db
from tfknot_workers.alerts import events
from tfknot_workers.alerts.receivers.base import DeliveryError, Receiver
from tfknot_workers.backoff import Backoff
from tfknot_workers.db.database import UNAVAILABLE, Database
from tfknot_workers.db.outbox import OutboxEntry, Posted
from tfknot_workers.logs import fault, log
from tfknot_workers.settings.alerts import DEFAULT_RECEIVER

_AFTER_FAILURE = Backoff(first=1, longest=60, factor=1.5)
_AFTER_REFUSAL = Backoff(first=60, longest=3600, factor=1.5)
_DROPPED = "dropping alerts"


class Courier:
    """Sends the events in the outbox to their receivers."""

    def __init__(
        self, database: Database, receivers: Mapping[str, Receiver], pace: float = 1, *, in_background: bool = False
    ) -> None:
        """`in_background` sends to each receiver from a thread of its own, so that a slow one holds up no other."""
        self._database = database
        self._receivers = receivers
        self._pace = pace
        self._in_background = in_background
        self._next_at: dict[str, float] = {}
        self._sending: dict[str, threading.Thread] = {}
        self._unrecorded: dict[int, OutboxEntry] = {}
        self._recording = threading.Lock()

    def resume(self) -> None:
        """For a start, when the settings may have been mended."""
        with self._database.write() as connection:
            db.outbox.retry_refused(connection)
            if DEFAULT_RECEIVER in self._receivers and db.tallies.last_run(connection, _DROPPED):
                # The default receiver has just been set up, so nobody has heard of what stands.
                db.notices.summarise_again(connection, DEFAULT_RECEIVER)
                db.sources.forget_summaries(connection)
                db.tallies.record_run(connection, _DROPPED, 0)

    def deliver(self, may_go_on: Callable[[], bool] = lambda: True) -> bool:
        """Try each receiver's next event. True if any was tried."""
        # In this order, so that an event that has just been sent cannot look unsent.
        busy = {name for name, thread in self._sending.items() if thread.is_alive()}
        self._record()
        if not may_go_on():
            return False
        now = time.time()
        with self._database.read() as connection:
            entries = db.outbox.next_in_line(connection, now)
        ready = [each for each in entries if each.receiver not in busy and self._next_at.get(each.receiver, 0) <= now]
        for entry in ready:
            self._start(entry)
        return bool(ready)

    def finish(self, seconds: float) -> None:
        """Wait for what is on its way, so that it is not sent again after a restart."""
        deadline = time.monotonic() + seconds
        for thread in list(self._sending.values()):
            thread.join(max(0, deadline - time.monotonic()))

    def _start(self, entry: OutboxEntry) -> None:
        if entry.receiver in self._receivers:
            with self._database.read() as connection:
                receiver, parent = self._receivers[entry.receiver], db.outbox.start_of_thread(connection, entry)
        elif DEFAULT_RECEIVER in self._receivers:
            # Its receiver has left the settings since the event was written.
            receiver, parent = self._receivers[DEFAULT_RECEIVER], None
        else:
            with self._database.write() as connection:
                db.outbox.drop_unsent(connection, entry.receiver)
                db.tallies.record_run(connection, _DROPPED, time.time())
            return
        if self._in_background:
            thread = threading.Thread(target=self._send_in_background, args=(entry, receiver, parent), daemon=True)
            thread.start()
            self._sending[entry.receiver] = thread
        else:
            self._send(entry, receiver, parent)

    def _send_in_background(self, entry: OutboxEntry, receiver: Receiver, parent: Posted | None) -> None:
        with suppress(*UNAVAILABLE):
            self._send(entry, receiver, parent)

    def _send(self, entry: OutboxEntry, receiver: Receiver, parent: Posted | None) -> None:
        try:
            posted = self._post(entry, receiver, parent)
        except DeliveryError as error:
            wait = (_AFTER_REFUSAL if error.refused else _AFTER_FAILURE).seconds(entry.attempts, error.retry_after)
            log.warning("alert not delivered", receiver=entry.receiver, cause=str(error), retry_in=round(wait))
            tried = replace(entry, error=str(error), refused=error.refused, due_at=time.time() + wait)
        else:
            log.info("alert delivered", receiver=entry.receiver)
            tried = replace(entry, error=None, refused=False, sent_at=time.time(), channel=posted.channel, ts=posted.ts)
        self._next_at[entry.receiver] = time.time() + self._pace
        self._unrecorded[entry.id] = replace(tried, attempts=entry.attempts + 1)
        self._record()

    def _post(self, entry: OutboxEntry, receiver: Receiver, parent: Posted | None) -> Posted:
        try:
            event = events.decode(entry.event)
            if isinstance(event, events.Closed) and entry.receiver not in self._receivers:
                return Posted()
            return receiver.send(event, parent)
        except DeliveryError:
            raise
        except Exception as error:
            # As a refusal, the event steps aside and blocks no other.
            raise DeliveryError(f"tfknot itself failed, with {fault(error)}", refused=True) from None

    def _record(self) -> None:
        """An answer is kept until the database takes it, so that a database outage repeats no message."""
        with self._recording:
            for entry in list(self._unrecorded.values()):
                with self._database.write() as connection:
                    db.outbox.save_attempt(connection, entry)
                    db.tallies.add(connection, {("alerts", "errors" if entry.error else "delivered"): 1})
                del self._unrecorded[entry.id]
