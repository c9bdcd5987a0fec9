"""Compares the values of a plan's objects to find what will stop its apply. No value leaves this package."""

from collections.abc import Iterable

from tfknot.model import Configuration, ResourceChange
from tfknot.readers.obstacles.names import mark_contested
from tfknot.readers.obstacles.objects import ObjectsAt
from tfknot.readers.obstacles.protection import mark_protected


def with_obstacles(
    changes: Iterable[ResourceChange], objects: ObjectsAt, configuration: Configuration | None
) -> tuple[ResourceChange, ...]:
    marked = list(changes)
    mark_protected(marked, objects)
    mark_contested(marked, objects, configuration or Configuration())
    return tuple(marked)
