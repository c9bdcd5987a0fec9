"""Where states and plans come from. Nothing here writes to a source."""

from typing import TYPE_CHECKING

from tfknot_workers.sources.base import Content, GoneError, Listed, Source, SourceError, Version

if TYPE_CHECKING:
    from tfknot_workers.settings import SourceSettings

__all__ = ["Content", "GoneError", "Listed", "Source", "SourceError", "Version", "open_source", "read_s3_url"]


def open_source(settings: "SourceSettings") -> Source:
    # Importing boto3 takes a while, and a folder does without it.
    if settings.bucket:
        from tfknot_workers.sources.s3 import Bucket

        return Bucket(settings)
    from tfknot_workers.sources.folder import Folder

    return Folder(settings)


def read_s3_url(url: str, max_size: int) -> bytes:
    """One object, with boto3's own credentials. Raises InputError with the cause."""
    from tfknot_workers.sources.s3 import read_url

    return read_url(url, max_size)
