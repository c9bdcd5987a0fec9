"""Downloads a scan's next objects before their turn.

A distant store takes longer than a small state does, so threads wait for it during the analysis. From a near one they
come in runs: downloading and analysing by turns costs a tenth more CPU time, as each evicts the other from the caches.
"""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from tfknot.options import MIB
from tfknot_connectors.backends import Content
from tfknot_workers.context import Context
from tfknot_workers.db.objects import StoredObject

_AT_ONCE = 4
_IN_A_RUN = 25
# A larger object waits for its turn, so that it has the job's memory to itself.
_LARGEST = MIB
# Threads cost CPU time, so they start only when several downloads in a row had to wait this long.
_SLOW_SECONDS = 0.01
_SLOW_IN_A_ROW = 3


class ReadAhead:
    """Downloads the objects of a scan shortly before the jobs ask for them."""

    def __init__(self, context: Context, objects: Iterable[StoredObject]) -> None:
        """`objects` are in the order in which they will be asked for."""
        self._context = context
        self._waiting = deque((each.source, each.key) for each in objects if each.size <= _LARGEST)
        self._started: dict[tuple[str, str], Future[Content]] = {}
        self._threads = ThreadPoolExecutor(_AT_ONCE)
        self._slow_downloads = 0

    def get(self, source_name: str, key: str) -> Content:
        if self._waiting and self._waiting[0] == (source_name, key):
            self._waiting.popleft()
        started = self._started.pop((source_name, key), None)
        content = started.result() if started else self._download_now(source_name, key)
        # Only a success starts more, so a store that is failing is not pressed harder.
        if self._context.source(source_name).downloads_in_threads:
            if not self._started:
                self._download_run(source_name)
            while self._slow_downloads >= _SLOW_IN_A_ROW and (place := self._next(source_name, _AT_ONCE)):
                self._started[place] = self._threads.submit(self._context.download, *place)
        return content

    def _next(self, source_name: str, most: int) -> tuple[str, str] | None:
        has_next = self._waiting and self._waiting[0][0] == source_name and len(self._started) < most
        return self._waiting.popleft() if has_next else None

    def _download_run(self, source_name: str) -> None:
        """A run is short, since its jobs are finished before any more urgent one starts."""
        size = 0
        while not self._slow_downloads and size < _LARGEST and (place := self._next(source_name, _IN_A_RUN)):
            download = Future[Content]()
            try:
                download.set_result(self._download_now(*place))
            except Exception as error:
                # It is that object's job that fails.
                download.set_exception(error)
            self._started[place] = download
            if download.exception():
                return
            size += len(download.result().data)

    def _download_now(self, source_name: str, key: str) -> Content:
        began, worked = time.monotonic(), time.thread_time()
        content = self._context.download(source_name, key)
        waited = (time.monotonic() - began) - (time.thread_time() - worked)
        self._slow_downloads = self._slow_downloads + 1 if waited > _SLOW_SECONDS else 0
        return content

    def stop(self) -> None:
        """Starts no further download."""
        self._waiting.clear()

    def has_started(self, listed: StoredObject) -> bool:
        return (listed.source, listed.key) in self._started

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
