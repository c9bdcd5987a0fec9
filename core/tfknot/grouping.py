"""Groups items and drops repeated ones, in an order that is the same on every run."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def unique(items: Iterable[K]) -> tuple[K, ...]:
    return tuple(dict.fromkeys(items))


def grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    """The values of each key. Looking up a key that has none adds it, with an empty list."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
