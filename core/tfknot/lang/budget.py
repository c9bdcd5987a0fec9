"""Counts the work of one prediction, so that no configuration can keep it busy or fill the memory."""

from tfknot.errors import LimitError
from tfknot.options import Limits

CHARACTERS_PER_STEP = 16


class EvaluationBudget:
    """The steps of work that a prediction, and its present expression, may still take."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._left = limits.evaluation_steps
        self._floor = 0

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < self._floor:
            if self._left < 0:
                raise LimitError(f"the expressions take more than the limit of {self._limits.evaluation_steps:,} steps")
            raise LimitError(f"an expression takes more than the limit of {self._limits.expression_steps:,} steps")

    def start_expression(self) -> int:
        """Returns what the enclosing expression has left, to which work on what it refers to is not charged."""
        allowance = self._left - self._floor
        self._floor = max(0, self._left - self._limits.expression_steps)
        return allowance

    def end_expression(self, allowance: int) -> None:
        self._floor = max(0, self._left - allowance)

    def make_string(self, length: int) -> None:
        """Call it before the string is made."""
        if length > self._limits.string_length:
            raise LimitError(f"a string is longer than the limit of {self._limits.string_length:,} characters")
        self.spend(length // CHARACTERS_PER_STEP)

    def make_collection(self, length: int) -> None:
        if length > self._limits.collection_length:
            raise LimitError(f"a collection has more than the limit of {self._limits.collection_length:,} items")
        self.spend(length)
