"""Remembers what was worked out about large values, so that a thousand readers of one value scan it once."""

from collections.abc import Hashable
from contextvars import ContextVar, Token
from typing import Any

from tfknot.lang.budget import EvaluationBudget

_MOST_HELD = 2_000_000


class Memory:
    """Answers by a value's identity. Inside `with memory:` the helpers in `values` use it.

    It belongs to one prediction, so that no value outlives that.
    """

    def __init__(self, budget: EvaluationBudget | None = None) -> None:
        self._budget = budget
        # Each entry holds its value, since Python gives the identity of a freed value to the next one.
        self._answers: dict[tuple[Hashable, int], tuple[object, Any]] = {}
        self._held = 0
        self._tokens: list[Token[Memory | None]] = []

    def recall(self, question: Hashable, value: object) -> Any:
        entry = self._answers.get((question, id(value)))
        return entry and entry[1]

    def keep(self, question: Hashable, value: object, answer: object, weight: int) -> None:
        self._held += weight + 8
        if self._held > _MOST_HELD:
            self._answers.clear()
            self._held = 0
        self._answers[question, id(value)] = value, answer

    def spend(self, steps: int) -> None:
        if self._budget:
            self._budget.spend(steps)

    def __enter__(self) -> None:
        self._tokens.append(_CURRENT.set(self))

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._tokens.pop())


_CURRENT: ContextVar[Memory | None] = ContextVar("memory", default=None)


def current_memory() -> Memory:
    return _CURRENT.get() or Memory()
