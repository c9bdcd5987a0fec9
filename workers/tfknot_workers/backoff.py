"""How long to wait before trying again."""

import random
from dataclasses import dataclass

_JITTER = 0.2
# Enough to reach any ceiling, and few enough not to overflow.
_MOST_STEPS = 100


@dataclass(frozen=True)
class Backoff:
    """Waits grow from `first` to `longest` seconds."""

    first: float
    longest: float
    factor: float = 2

    def seconds(self, earlier_failures: int, at_least: float = 0) -> float:
        """`at_least` is for a server's Retry-After. Jitter keeps what failed together from returning together."""
        wait = min(self.longest, self.first * self.factor ** min(earlier_failures, _MOST_STEPS))
        return max(at_least, wait * random.uniform(1 - _JITTER, 1))
