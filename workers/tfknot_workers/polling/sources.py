"""Compares a source's listing with the database, and enqueues a job for each difference."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from importlib.metadata import version

from tfknot.grouping import grouped
from tfknot_connectors.backends import Listed, SourceError
from tfknot_connectors.backends.base import LOCK_ENDING, OutOfReachError
from tfknot_connectors.backends.source import SourceSettings, is_watched
from tfknot_workers import db
from tfknot_workers.alerts.dispatching import hold_while_locked
from tfknot_workers.context import Context
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.objects import ListedObject, StoredObject
from tfknot_workers.digests import digest, object_id
from tfknot_workers.jobs.removing import remove_objects
from tfknot_workers.logs import log
from tfknot_workers.settings import Settings
from tfknot_workers.settings.policy import THRESHOLD_SETTINGS

# So many objects at once were copied in, or rewritten by a rollout. They are read after what a single apply changed.
_BULK = 100
# For more keys than this, one listing of the source takes fewer requests than a look at each.
_MOST_LOOK_UPS = 20
_AFFECT_REPORTS = {*THRESHOLD_SETTINGS, "budgets", "ignore_rules", "max_object_mib", "job_timeout", "job_memory_mib"}


class Poller:
    """Lists one source, and enqueues a job for each object that has changed."""

    def __init__(
        self, context: Context, source: SourceSettings, confirm: Callable[[db.Connection], None] = lambda _: None
    ) -> None:
        """`confirm` raises inside a write if this replica may no longer poll."""
        self._context = context
        self.source = source
        self._name = source.name
        self._fingerprint = _fingerprint(context.settings, source)
        self._confirm = confirm
        self._may_have_new_keys = True
        self._rescanning = False
        self._listed = False
        # A listing that began before an event was handled must not record what it saw after that.
        self._turn = threading.Lock()

    def poll(self) -> None:
        with self._turn:
            self._poll()

    def look_at(self, keys: Collection[str]) -> None:
        """For keys that an event named. Only a poll removes an object, and only a poll scans."""
        wanted = [key for key in keys if is_watched(self.source, key) and not key.endswith(LOCK_ENDING)]
        if not wanted:
            return
        with self._turn:
            if len(wanted) > _MOST_LOOK_UPS or not self._listed:
                self._poll()
                return
            source = self._context.source(self._name)
            found, locked = _without_locks([item for key in wanted for item in source.look_up(key)])
            with self._context.database.read() as connection:
                known = db.objects.by_id(connection, [object_id(self._name, item.key) for item in found])
            tokens = {each.key: each.token for each in known.values()}
            if changed := [item for item in found if tokens.get(item.key) != item.token]:
                self._enqueue(changed, set(tokens), scanning=False)
            self._hold(locked)

    def _poll(self) -> None:
        started = time.monotonic()
        scanning = self._begin()
        with self._context.database.read() as connection:
            unlisted = db.objects.tokens_by_key(connection, self._name)
        failure, listed_any = None, False
        locked: list[str] = []
        try:
            for listed in self._context.source(self._name).pages():
                page, locks = _without_locks(listed)
                locked += locks
                listed_any = listed_any or bool(page)
                known = {item.key for item in page if item.key in unlisted}
                if changed := [item for item in page if unlisted.pop(item.key, None) != item.token]:
                    self._enqueue(changed, known, scanning)
        except OutOfReachError as error:
            failure = str(error) if any(key.startswith(error.prefix) for key in unlisted) else None
        except SourceError as error:
            failure = str(error)
        if failure:
            log.warning("poll failed", source=self._name, cause=failure)
        self._hold(locked)
        self._end(failure, [] if failure else list(unlisted), time.monotonic() - started, listed_any)
        self._rescanning = self._rescanning and bool(failure)
        self._listed = self._listed or not failure

    def _hold(self, locked: Sequence[str]) -> None:
        if locked:
            with self._context.database.write() as connection:
                hold_while_locked(self._context, connection, [object_id(self._name, key) for key in locked])

    def _begin(self) -> bool:
        """True until the source has been listed once with these settings, which may bring in many old states."""
        with self._context.database.write() as connection:
            self._confirm(connection)
            before = db.sources.get(connection, self._name)
            again: Sequence[StoredObject] = ()
            if before and before.fingerprint != self._fingerprint:
                log.info("the settings or tfknot's version changed: reading every state again", source=self._name)
                again, self._rescanning = db.objects.possible_artifacts(connection, self._name), True
            elif self._may_have_new_keys:
                # No trace of a passphrase or key is stored, so each start tries them anew.
                again = db.objects.undecrypted(connection, self._name)
            db.jobs.enqueue(connection, [_read_job(each, Priority.SCAN, quiet=True) for each in again])
            for_workers = self._context.for_workers(self.source)
            db.sources.begin_poll(connection, self._name, self._fingerprint, for_workers, self._context.now())
        self._may_have_new_keys = False
        return self._rescanning or before is None or (before.succeeded_at is None and before.summarised_at is None)

    def _enqueue(self, changed: Sequence[Listed], known: set[str], scanning: bool) -> None:
        objects = [
            ListedObject(id=object_id(self._name, item.key), source=self._name, **item._asdict()) for item in changed
        ]
        old, new = [each for each in objects if each.key in known], [each for each in objects if each.key not in known]
        jobs = [_read_job(each, Priority.SCAN if len(old) >= _BULK else Priority.CHANGE) for each in old]
        new_priority = Priority.SCAN if scanning or len(new) >= _BULK else Priority.CHANGE
        jobs += [_read_job(each, new_priority, quiet=scanning) for each in new]
        with self._context.database.write() as connection:
            self._confirm(connection)
            db.objects.save_listing(connection, objects)
            db.jobs.enqueue(connection, jobs)
        self._context.wake()

    def _end(self, failure: str | None, unlisted: Sequence[str], seconds: float, listed_any: bool) -> None:
        now = self._context.now()
        with self._context.database.write() as connection:
            self._confirm(connection)
            for watched, because in ((True, "The workspace was deleted."), (False, None)):
                ids = [object_id(self._name, key) for key in unlisted if is_watched(self.source, key) == watched]
                remove_objects(self._context, connection, ids, because)
            db.sources.end_poll(connection, self._name, now, seconds=seconds, error=failure, listed_any=listed_any)
            db.tallies.add(connection, {("polls", self._name): 1, ("poll_errors", self._name): bool(failure)})


def _without_locks(listed: Sequence[Listed]) -> tuple[list[Listed], list[str]]:
    """The objects, and the keys of those that are locked."""
    objects = [item for item in listed if not item.key.endswith(LOCK_ENDING)]
    return objects, [item.key.removesuffix(LOCK_ENDING) for item in listed if item.key.endswith(LOCK_ENDING)]


def _read_job(listed: ListedObject, priority: Priority, *, quiet: bool = False) -> Job:
    return Job("read", listed.id, listed.source, listed.size, priority, quiet)


def _fingerprint(settings: Settings, source: SourceSettings) -> str:
    own = source.model_dump_json(include={"url", "include", "exclude", "plan_keys", "workspace_key_prefix"})
    return digest(f"{version('tfknot')}{settings.model_dump_json(include=_AFFECT_REPORTS)}{own}".encode())


class Listener:
    """Hears of changes between polls. It serves all the sources of one queue, as a message is delivered only once."""

    def __init__(self, context: Context, pollers: Sequence[Poller]) -> None:
        self._context = context
        self._pollers = pollers
        self.sources = [poller.source.name for poller in pollers]
        self.name = f"events of {', '.join(self.sources)}"

    def listen(self) -> None:
        with self._context.source(self._pollers[0].source.name).next_events() as places:
            for poller in self._pollers:
                poller.look_at({key for place in places if (key := poller.source.key_of(place))})


def listeners(context: Context, pollers: Iterable[Poller]) -> list[Listener]:
    by_queue = grouped((each.source.event_queue, each) for each in pollers if each.source.event_queue)
    return [Listener(context, sharing) for sharing in by_queue.values()]
