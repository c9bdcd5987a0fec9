"""The engine's work on one plan, in units that each take a constant time, and what in the workspace brings it."""

from collections import defaultdict

from msgspec import Struct

from tfknot.report import TimeCauseKind

WorkUnit = str
"""The name of a row in the table of rates."""


class Origin(Struct, frozen=True, cache_hash=True, gc=False):
    """The thing in a workspace, such as a resource or a reference, that causes a part of a plan's work."""

    kind: TimeCauseKind
    address: str = ""
    target: str = ""
    """What a reference reads."""
    via: str = ""
    file: str = ""
    line: int = 0
    """A reference's position. Other work is placed at its address's declaration."""
    indexes_own_collection: bool = False
    """The reference has a computed index into the very block that its `for_each` goes through."""


class Work:
    """The engine's work on one plan, counted by kind of unit and by origin."""

    def __init__(self) -> None:
        self.units: dict[WorkUnit, dict[Origin, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, origin: Origin, unit: WorkUnit, count: float) -> None:
        if count:
            self.units[unit][origin] += count

    def totals(self) -> dict[WorkUnit, float]:
        return {unit: sum(counts.values()) for unit, counts in self.units.items()}

    def seconds(self, rates: dict[WorkUnit, float]) -> dict[Origin, float]:
        found: dict[Origin, float] = defaultdict(float)
        for unit, counts in self.units.items():
            for origin, count in counts.items():
                found[origin] += rates[unit] * count
        return found
