"""Reads attributes of an object, whether a saved plan or a prediction holds it."""

from collections.abc import Callable
from typing import Any, TypeAlias

from tfknot.addrs import words_of

ObjectsAt: TypeAlias = Callable[[int], tuple[Any, Any]]
"""From the position of a change to its stored and its planned object. Either can be None."""


def attribute(value: Any, path: str) -> Any:
    """A dot leads into the first nested block. What is not known comes back as it is."""
    for name in words_of(path):
        if isinstance(value, list | tuple):
            value = value[0] if value else None
        if isinstance(value, dict):
            value = value.get(name)
    return value


def is_plain(value: Any) -> bool:
    """Whether this is null, a string, a whole number or a flag, and so is known."""
    return value is None or isinstance(value, str | int)
