"""How create_before_destroy passes from the blocks that set it to all that they depend on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from tfknot.formats.model import Block


class Inheritance:
    def __init__(
        self, flagged: Collection[str], declaring: Collection[Block], awaited: Callable[[str], Iterable[str]]
    ) -> None:
        self._flagged = flagged
        self._declaring = declaring
        self._awaited = awaited

    @cached_property
    def _flagged_waiters(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for node in self._flagged:
            counts.update(iter(self._awaited(node)))
        return counts

    def lost_without(self, removed: Collection[str]) -> list[str]:
        """The nodes that lose the flag with the last of their flagged waiters. It costs no more than what is lost."""
        gone: Counter[str] = Counter()
        lost = []
        pending = [node for node in removed if node in self._flagged]
        while pending:
            for node in self._awaited(pending.pop()):
                gone[node] += 1
                inherits = node in self._flagged and node not in self._declaring and node not in removed
                if inherits and gone[node] == self._flagged_waiters[node]:
                    lost.append(node)
                    pending.append(node)
        return lost
