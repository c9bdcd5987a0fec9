"""Finds out whether the database can do its work. One that is full or read-only still answers every read."""

import os
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from tfknot_workers.db import lease, tallies
from tfknot_workers.db.database import Database, DatabaseError, cause

_PATIENCE = 3
_REUSED_SECONDS = 1
# About what one batch of jobs commits.
_TRIAL_BYTES = 256 * 1024


class DatabaseHealth(NamedTuple):
    """Whether the database can be read and written."""

    problem: str | None = None
    readable: bool = True


class Probe:
    """Answers within seconds even if the database is frozen, and never asks it twice at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._asking: threading.Thread | None = None
        self._asked_at = self._written_at = float("-inf")
        self._health = DatabaseHealth()

    def health(self) -> DatabaseHealth:
        with self._lock:
            if not (self._asking and self._asking.is_alive()):
                self._asking, self._asked_at = threading.Thread(target=self._ask, daemon=True), time.monotonic()
                self._asking.start()
            asking, deadline = self._asking, self._asked_at + _PATIENCE
        asking.join(max(0, deadline - time.monotonic()))
        if asking.is_alive():
            return DatabaseHealth(f"it has not answered for {_PATIENCE} s", readable=False)
        return self._health

    def _ask(self) -> None:
        try:
            with self._database.read() as connection:
                lease.in_use(connection)
        except DatabaseError as error:
            self._health = DatabaseHealth(cause(error), readable=False)
            return
        # The probes need no token, so a caller must not be able to make them write at will.
        if not self._health.readable or time.monotonic() - self._written_at > _REUSED_SECONDS:
            self._health = DatabaseHealth(write_problem(self._database))
            self._written_at = time.monotonic()


def write_problem(database: Database) -> str | None:
    """Neither way takes the write lock, so a long write is not mistaken for a fault."""
    if database.is_sqlite:
        return folder_problem(database.file.parent)
    try:
        with database.engine.begin() as connection:
            if connection.dialect.has_table(connection, tallies.table.name):
                tallies.record_run(connection, "probe", time.time())
    except DatabaseError as error:
        return f"it cannot be written to: {cause(error)}"
    return None


def folder_problem(folder: Path) -> str | None:
    """Asks for new space, since SQLite can go on making small changes in place on a full volume.

    For a folder that is still to be made, the one that would hold it is tried.
    """
    folder = next(filter(os.path.exists, (folder, *folder.absolute().parents)))
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_TRIAL_BYTES))
            file.flush()
    except OSError as error:
        return f"cannot write in {folder}: {error.strerror}"
    return None
