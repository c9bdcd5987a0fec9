"""What every part of the watcher is given."""

import time
from collections.abc import Callable

from tfknot_workers.settings import Settings
from tfknot_workers.sources import Source, SourceError, open_source
from tfknot_workers.store.database import Database


class Context:
    """One for each process: its connections and clients must not cross a fork."""

    def __init__(self, settings: Settings, now: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.now = now
        """The time of findings and history, which the demo replays. Leases and retries use the real clock."""
        self.wake: Callable[[], None] = lambda: None
        """Tells the workers that jobs are owed. Only a hint: they would find them anyway."""
        self._sources: dict[str, Source] = {}

    def source(self, name: str) -> Source:
        if name not in self._sources:
            if not (settings := self.settings.source(name)):
                raise SourceError(f"the source {name} is not in this worker's settings: give it the same as `serve`")
            self._sources[name] = open_source(settings)
        return self._sources[name]
