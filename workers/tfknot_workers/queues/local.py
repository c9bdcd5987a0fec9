"""A pool of child processes. Each ends when its standard input closes, so none outlives the service."""

import os
import pickle
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

from tfknot_workers import store
from tfknot_workers.context import Context
from tfknot_workers.logs import log
from tfknot_workers.settings import Settings
from tfknot_workers.store.database import UNAVAILABLE

_RESTART_SECONDS = 1


class _Child:
    def __init__(self, settings: Settings) -> None:
        self.name = uuid.uuid4().hex
        self.started_at = time.monotonic()
        command = [sys.executable, "-P", "-m", "tfknot_workers.queues.child"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
        assert self.process.stdin
        self.pipe = self.process.stdin
        with suppress(BrokenPipeError):
            pickle.dump((self.name, settings), self.pipe)
        os.set_blocking(self.pipe.fileno(), False)


class LocalPool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._children = [_Child(context.settings) for _ in range(context.settings.workers)]

    def tend(self) -> None:
        for n, child in enumerate(self._children):
            status = child.process.poll()
            if status is not None and time.monotonic() - child.started_at > _RESTART_SECONDS:
                self._record_death(child, status)
                self._children[n] = _Child(self._context.settings)
        if store.jobs.count_due(self._context.database, 1):
            for child in self._children:
                with suppress(BrokenPipeError):
                    child.pipe.write(b".")

    def _record_death(self, child: _Child, status: int) -> None:
        reason = (
            "was killed, perhaps for lack of memory"
            if status == -signal.SIGKILL
            else f"crashed or ran out of time (status {status})"
        )
        log.error("job process died", cause=reason)
        child.pipe.close()
        # If the database is away, the claim lapses by itself.
        with suppress(*UNAVAILABLE), self._context.database.write() as connection:
            store.jobs.record_worker_crash(connection, child.name, f"its process {reason}")

    def close(self) -> None:
        """Jobs are safe to cut short, so none is waited for."""
        for child in self._children:
            child.process.kill()
            child.process.wait()
            child.pipe.close()
        with suppress(*UNAVAILABLE), self._context.database.write() as connection:
            for child in self._children:
                store.jobs.release(connection, child.name)
