"""What every part of the watcher is given."""

import time
from collections.abc import Callable

from tfknot_connectors.backends import SourceError, StateSource
from tfknot_connectors.backends.source import SourceSettings
from tfknot_workers.db import sharing
from tfknot_workers.db.database import Database
from tfknot_workers.settings import Settings


class Context:
    """One for each process: its connections and clients must not cross a fork."""

    def __init__(self, settings: Settings, now: Callable[[], float] = time.time) -> None:
        self.settings = self._own_settings = settings
        self.database = Database(settings)
        self.now = now
        """The time of findings and history, which the demo replays. Leases and retries use the real clock."""
        self.wake: Callable[[], None] = lambda: None
        """Tells the workers that jobs were enqueued. Only a hint: they would find them anyway."""
        self._sources: dict[SourceSettings, StateSource] = {}

    def source(self, name: str) -> StateSource:
        if not (settings := self.settings.source(name)):
            raise SourceError(f"the source {name} is not in this process's settings: give every replica the same")
        if settings not in self._sources:
            self._sources[settings] = settings.open()
        return self._sources[settings]

    def close_sources(self) -> None:
        while self._sources:
            self._sources.popitem()[1].close()

    def follow_serve(self) -> None:
        """For a Celery worker, which `serve`'s command line and address do not reach."""
        with self.database.read() as connection:
            self.settings = sharing.completed(connection, self._own_settings)
