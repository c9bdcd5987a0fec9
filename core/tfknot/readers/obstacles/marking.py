"""Notes on a plan's changes what stands in the way of their apply."""

from collections.abc import Iterable

from tfknot.model import Configuration, ResourceChange
from tfknot.readers.obstacles.names import contested
from tfknot.readers.obstacles.objects import ObjectsAt
from tfknot.readers.obstacles.protection import protected


def with_obstacles(
    changes: Iterable[ResourceChange], objects: ObjectsAt, configuration: Configuration | None
) -> tuple[ResourceChange, ...]:
    """Sets `protected_by`, `kept_by`, `holds` and `takes`."""
    marked = list(changes)
    for position, change in protected(marked, objects):
        marked[position] = change
    for position, change in contested(marked, objects, configuration):
        marked[position] = change
    return tuple(marked)
