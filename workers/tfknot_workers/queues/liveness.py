"""The file by which a Celery worker shows that it makes progress. Its heartbeat alone goes on when it is stuck."""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from celery.worker import state

from tfknot_workers.logs import log

_ALIVE_FILE = "tfknot-worker-alive"
# For claiming a batch and recording it, which `job_timeout` does not cover.
_MARGIN_SECONDS = 120
# A hint can be seen just before it is taken.
_BEATS_BEFORE_WARNING = 3


class Liveness:
    """Renews a worker's liveness file for as long as the worker makes progress."""

    def __init__(self, job_timeout: float, is_queue_empty: Callable[[], bool]) -> None:
        self._longest_task = job_timeout + _MARGIN_SECONDS
        self._is_queue_empty = is_queue_empty
        self._tasks_started = 0
        self._started_one_at = time.monotonic()
        self._beats_without_progress = 0

    def beat(self, **_: object) -> None:
        if self._is_working() or self._is_queue_empty():
            self._beats_without_progress = 0
            with suppress(OSError):
                Path(tempfile.gettempdir(), _ALIVE_FILE).touch()
            return
        self._beats_without_progress += 1
        if self._beats_without_progress == _BEATS_BEFORE_WARNING:
            log.error("this worker takes no jobs, so its liveness check will fail: check Redis, or restart it")

    def _is_working(self) -> bool:
        if state.all_total_count[0] != self._tasks_started:
            self._tasks_started, self._started_one_at = state.all_total_count[0], time.monotonic()
            return True
        return bool(state.active_requests) and time.monotonic() - self._started_one_at < self._longest_task
