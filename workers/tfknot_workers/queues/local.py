"""A pool of child processes. Each ends when its standard input closes, so none outlives the service."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
import uuid
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db.database import UNAVAILABLE
from tfknot_workers.logs import log
from tfknot_workers.queues.child import main as run_child

_RESTART_SECONDS = 1


class _Child:
    def __init__(self, context: Context) -> None:
        self.name = uuid.uuid4().hex
        self.started_at = time.monotonic()
        self._status: int | None = None
        reading, writing = os.pipe()
        # A copy of this process need not import everything again. Beside other threads, it could inherit a held lock.
        can_fork = sys.platform == "linux" and threading.active_count() == 1
        self._pid = _fork(context, reading) if can_fork else _spawn(reading)
        os.close(reading)
        self.pipe = os.fdopen(writing, "wb", buffering=0)
        with suppress(BrokenPipeError):
            pickle.dump((self.name, context.settings), self.pipe)
        os.set_blocking(writing, False)

    def exit_status(self, *, wait: bool = False) -> int | None:
        if self._status is None:
            pid, status = os.waitpid(self._pid, 0 if wait else os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status

    def kill(self) -> None:
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
        self.exit_status(wait=True)
        self.pipe.close()


def _spawn(stdin: int) -> int:
    command = [sys.executable, "-P", "-m", "tfknot_workers.queues.child"]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, stdin, 0)])


def _fork(context: Context, stdin: int) -> int:
    # No connection may cross a fork.
    context.close_sources()
    context.database.close()
    import_module("tfknot_workers.jobs.runner")
    gc.freeze()
    if pid := os.fork():
        return pid
    try:
        os.dup2(stdin, 0)
        os.closerange(3, max(int(path.name) for path in Path("/proc/self/fd").iterdir()) + 1)
        run_child()
    finally:
        os._exit(1)


class LocalPool:
    """Runs the jobs in child processes of `tfknot serve`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._children = [_Child(context) for _ in range(context.settings.workers)]

    def tend(self) -> None:
        for n, child in enumerate(self._children):
            status = child.exit_status()
            if status is not None and time.monotonic() - child.started_at > _RESTART_SECONDS:
                self._record_death(child, status)
                self._children[n] = _Child(self._context)
        if db.jobs.count_due(self._context.database, 1):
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
            db.jobs.record_worker_crash(connection, child.name, f"its process {reason}")

    def close(self) -> None:
        """Jobs are safe to cut short, so none is waited for."""
        for child in self._children:
            child.kill()
        with suppress(*UNAVAILABLE), self._context.database.write() as connection:
            for child in self._children:
                db.jobs.release(connection, child.name)
