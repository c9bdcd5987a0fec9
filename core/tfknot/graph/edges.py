"""Why one node waits for another."""

import enum
from typing import NamedTuple

from tfknot.model import Reference


class Why(enum.Enum):
    """The kinds of reason for which one node of a graph waits for another."""

    REFERENCE = enum.auto()
    PROVIDER = enum.auto()
    MODULE_START = enum.auto()
    MODULE_END = enum.auto()
    VALIDATES = enum.auto()
    OWN_BLOCK = enum.auto()
    INFERRED = enum.auto()
    """The configuration is unknown here, and a stored dependency stands in for it."""
    CHECKS = enum.auto()
    ACTION_FIRST = enum.auto()
    """A resource waits for an action that runs before its change."""
    RESOURCE_FIRST = enum.auto()
    """An action runs after the change of the resource that triggers it."""
    EARLIER_ACTION = enum.auto()
    OWN_DESTROY = enum.auto()
    DEPENDENCY_DESTROY = enum.auto()
    """An instance is created only once the objects that it depends on are destroyed."""
    DEPENDENT_DESTROY = enum.auto()
    """An instance changes only once the objects that depend on it are destroyed."""
    CROSS_PROVIDER_DESTROY = enum.auto()
    """The same between two provider configurations, which the engine may back out."""
    REVERSED = enum.auto()
    """create_before_destroy turned the edge around."""


class Edge(NamedTuple):
    """The reason that one node waits for another, with the reference that causes it, if there is one."""

    why: Why
    reference: Reference | None = None
