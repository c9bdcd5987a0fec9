"""What `serve` tells its Celery workers through the database: its sources, and where its links point."""

import json

from sqlalchemy import Connection

from tfknot_connectors.backends.source import SourceSettings
from tfknot_connectors.backends.stores import source_settings
from tfknot_workers.db import sources
from tfknot_workers.settings import Settings


def for_workers(settings: Settings, source: SourceSettings) -> str | None:
    if not settings.broker_url:
        return None
    return json.dumps({"source": source.without_secrets(), "base_url": settings.base_url})


def completed(connection: Connection, own: Settings) -> Settings:
    """A worker's own settings win."""
    if not (shared := [json.loads(text) for text in sources.shared_with_workers(connection)]):
        return own
    passphrases = (own.passphrase,) if own.passphrase else ()
    lacking = (each["source"] for each in shared if not own.source(each["source"]["name"]))
    added = [source_settings(fields | {"passphrases": passphrases}) for fields in lacking]
    public_url = own.public_url or shared[-1]["base_url"]
    return own.model_copy(update={"sources": (*own.sources, *added), "public_url": public_url})
