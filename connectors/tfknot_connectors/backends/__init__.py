"""Where states and plans come from. Nothing here writes to a source."""

from tfknot_connectors.backends.base import Content, GoneError, Listed, ObjectVersion, SourceError
from tfknot_connectors.backends.source import StateSource

__all__ = ["Content", "GoneError", "Listed", "ObjectVersion", "SourceError", "StateSource"]
