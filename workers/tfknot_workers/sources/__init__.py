"""Where states and plans come from. Nothing here writes to a source."""

from tfknot_workers.sources.base import Content, GoneError, Listed, Source, SourceError, Version

__all__ = ["Content", "GoneError", "Listed", "Source", "SourceError", "Version"]
