"""What every part of the watcher is given."""

import json
import time
from collections.abc import Callable

from tfknot_connectors.backends import Content, SourceError, StateSource
from tfknot_connectors.backends.source import SourceSettings
from tfknot_connectors.backends.stores import source_settings
from tfknot_workers import db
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
            raise SourceError(
                f"the source {name} is not in this process's settings: give all replicas the same settings"
            )
        if settings not in self._sources:
            self._sources[settings] = settings.open()
        return self._sources[settings]

    def download(self, source_name: str, key: str) -> Content:
        return self.source(source_name).get(key, self.settings.limits.size)

    def close_sources(self) -> None:
        while self._sources:
            self._sources.popitem()[1].close()

    def for_workers(self, source: SourceSettings) -> str | None:
        """What `serve` stores with a source for its Celery workers: its settings, and where links point."""
        shared = {"source": source.without_secrets(), "base_url": self.settings.base_url}
        return json.dumps(shared) if self.settings.broker_url else None

    def follow_serve(self) -> None:
        """For a Celery worker, which `serve`'s command line and address do not reach. Its own settings win."""
        with self.database.read() as connection:
            shared = [json.loads(text) for text in db.sources.shared_with_workers(connection)]
        own = self._own_settings
        passphrases = (own.passphrase,) if own.passphrase else ()
        lacking = (each["source"] for each in shared if not own.source(each["source"]["name"]))
        added = [source_settings(fields | {"passphrases": passphrases}) for fields in lacking]
        public_url = own.public_url or (shared[-1]["base_url"] if shared else None)
        self.settings = own.model_copy(update={"sources": (*own.sources, *added), "public_url": public_url})
