"""Lets several rules or fixes use one piece of work."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeVar

T = TypeVar("T")


class SharesWork:
    """An object that remembers what functions of it returned."""

    def shared(self, compute: Callable[[Self], T]) -> T:
        """Calls `compute(self)` once, however many callers ask for it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: T = self._results[compute]
        return result

    @cached_property
    def _results(self) -> dict[object, Any]:
        return {}
