"""The loops that run unattended. Any replica tends the queue; the rest is done by whichever holds the lease for it."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial

from tfknot_connectors.backends import SourceError
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.alerts.receivers.base import Receiver
from tfknot_workers.context import Context
from tfknot_workers.db.database import UNAVAILABLE, cause
from tfknot_workers.db.lease import LEADER, Lease, LeaseLostError, for_repository, for_source
from tfknot_workers.housekeeping import keep_house
from tfknot_workers.logs import fault, log
from tfknot_workers.polling.repositories import RepositoryPoller
from tfknot_workers.polling.sources import Poller, listeners
from tfknot_workers.queues import Queue

_TICK = 0.25
_LONGEST_REST = 1
_STOP_SECONDS = 5
_EVENT_SECONDS = 2


class Watcher:
    """Runs the service's background work: polls, jobs, alerts and housekeeping."""

    def __init__(self, context: Context, receivers: Mapping[str, Receiver] | None = None) -> None:
        self._context = context
        polled = [for_source(source.name) for source in context.settings.sources]
        polled += [for_repository(repository.name) for repository in context.settings.repositories]
        self._lease = Lease(context.database, context.settings.lease_seconds, also=polled)
        receivers = context.settings.open_receivers() if receivers is None else receivers
        self._courier = Courier(context.database, receivers, in_background=True)
        self._stopping = threading.Event()
        self._jobs_enqueued = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._queue: Queue | None = None
        self._starting = True

    def start(self) -> None:
        context, settings = self._context, self._context.settings
        self._queue = queue = _open_queue(context)
        context.wake = self._jobs_enqueued.set
        self._repeat("queue", queue.tend, _TICK, wake=self._jobs_enqueued)
        self._repeat("lease", self._renew_lease, min(1, settings.lease_seconds / 4))
        self._repeat("delivery", lambda: self._courier.deliver(self._leading), _TICK)
        self._repeat("grouping", self._dispatch, _TICK, needs=[LEADER])
        self._repeat("housekeeping", lambda: keep_house(context), 2 * _TICK, needs=[LEADER])
        pollers = []
        for source in settings.sources:
            lease = for_source(source.name)
            pollers.append(Poller(context, source, partial(self._lease.confirm, name=lease)))
            self._repeat(f"poll of {source.name}", pollers[-1].poll, settings.poll_interval, needs=[lease])
        for listener in listeners(context, pollers):
            self._repeat(listener.name, listener.listen, _EVENT_SECONDS, needs=list(map(for_source, listener.sources)))
        for repository in settings.repositories:
            lease = for_repository(repository.name)
            poll = RepositoryPoller(context, repository, partial(self._lease.confirm, name=lease)).poll
            self._repeat(f"poll of the repository {repository.name}", poll, settings.poll_interval, needs=[lease])

    def stop(self) -> None:
        """A poll is safe to abandon. A message on its way is waited for, so that it is not sent twice."""
        self._stopping.set()
        self._jobs_enqueued.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for name in ("queue", "lease", "delivery"):
            if thread := self._threads.get(name):
                thread.join(max(0, deadline - time.monotonic()))
        self._courier.finish(deadline - time.monotonic())
        if self._queue:
            self._queue.close()
        with suppress(*UNAVAILABLE):
            self._lease.release()

    def _dispatch(self) -> None:
        """Thousands of alerts can wait for minutes, and looking them over must leave time to serve HTTP."""
        worked = time.thread_time()
        dispatch(self._context)
        self._stopping.wait(min(_LONGEST_REST, 4 * (time.thread_time() - worked)))

    def _leading(self) -> bool:
        return self._lease.held and not self._stopping.is_set()

    def _renew_lease(self) -> None:
        led = self._lease.held
        self._lease.renew()
        if self._lease.held and not led:
            log.info("this replica polls and sends the alerts")
            self._courier.resume()
        elif not self._lease.held and (led or self._starting):
            own = [each.name for each in self._context.settings.sources if self._lease.holds(for_source(each.name))]
            message = "another tfknot on this database polls and sends the alerts; this one takes over when it stops"
            log.info(message, **({"still_polled_here": own} if own else {}))
        self._starting = False

    def _repeat(
        self,
        name: str,
        step: Callable[[], object],
        seconds: float,
        *,
        needs: Collection[str] = (),
        wake: threading.Event | None = None,
    ) -> None:
        def loop() -> None:
            complaint = None
            while not self._stopping.is_set():
                if not all(map(self._lease.holds, needs)):
                    self._stopping.wait(_TICK / 5)
                    continue
                started = time.monotonic()
                if (trouble := _attempt(step)) and trouble != complaint:
                    log.error(f"{name} failed and will be tried again", cause=trouble)
                complaint = trouble
                pause = min(seconds, 5) if trouble else max(seconds / 10, seconds - (time.monotonic() - started))
                if (wake or self._stopping).wait(pause) and wake:
                    wake.clear()

        self._threads[name] = threading.Thread(target=loop, name=name, daemon=True)
        self._threads[name].start()


def _attempt(step: Callable[[], object]) -> str | None:
    """No failure may end a loop."""
    try:
        step()
    except LeaseLostError:
        return "another replica has taken over"
    except SourceError as error:
        return str(error)
    except UNAVAILABLE as error:
        return f"the database: {cause(error)}"
    except Exception as error:
        return fault(error)
    return None


def _open_queue(context: Context) -> Queue:
    if context.settings.broker_url:
        from tfknot_workers.queues.broker import Broker

        return Broker(context)
    from tfknot_workers.queues.local import LocalPool

    return LocalPool(context)
