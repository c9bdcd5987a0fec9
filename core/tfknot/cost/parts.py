"""What a part would cost as a workspace of its own."""

from collections import Counter
from weakref import WeakKeyDictionary

from tfknot.cost.plan_time import PlanCost
from tfknot.cost.sizes import Replacement, Sizes
from tfknot.cost.slowest_replacement import slowest_in_part
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import State
from tfknot.report.split import Cost
from tfknot.wording import rounded

# The fixes of several findings can come to the same split.
_costs_of_parts: WeakKeyDictionary[WorkspaceGraph, dict[frozenset[str], Cost]] = WeakKeyDictionary()


class Costs:
    """Estimates how long a part of a workspace would take to plan as a workspace of its own."""

    def __init__(self, workspace: WorkspaceGraph) -> None:
        self._workspace = workspace
        self._objects = workspace.stored.census.units
        self._replacements: dict[frozenset[str], float] = {}
        self.instances = Counter({unit: sum(len(item.keys) for item in items) for unit, items in self._objects.items()})

    def replacement_seconds(self, units: frozenset[str]) -> float:
        """A bound that is quick enough to compare many cuts: it takes every stored dependent to be replaced too."""
        if units not in self._replacements:
            self._replacements[units] = self._plan_seconds(units, self._worst_by_state(units))
        return self._replacements[units]

    def of(self, units: frozenset[str]) -> Cost:
        """Like a report's worst case, its replacement takes along only what the references carry it to."""
        known = _costs_of_parts.setdefault(self._workspace, {})
        if units not in known:
            known[units] = self._estimate(units)
        return known[units]

    def _estimate(self, units: frozenset[str]) -> Cost:
        worst = self._worst_by_state(units)
        if worst and self._workspace.shows_references:
            worst = slowest_in_part(self._workspace, worst.block, units)
        return Cost(
            instances=sum(self.instances[unit] for unit in units),
            plan_seconds=rounded(self._plan_seconds(units, None)),
            replacement_seconds=rounded(self._plan_seconds(units, worst)),
        )

    def _worst_by_state(self, units: frozenset[str]) -> Replacement | None:
        state = State(tuple(item for unit in sorted(units) for item in self._objects.get(unit, ())))
        return Sizes(StoredGraph(state)).worst_case(self._workspace)

    def _plan_seconds(self, units: frozenset[str], replacement: Replacement | None) -> float:
        return PlanCost(self._workspace, replacement.changes if replacement else ChangeSet(), units).seconds
