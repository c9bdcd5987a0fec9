"""What a part would cost as a workspace of its own."""

from collections import Counter, defaultdict

from tfknot.addrs import root_unit
from tfknot.cost.plan_time import PlanCost
from tfknot.cost.sizes import Sizes
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import Workspace
from tfknot.model import Objects, State
from tfknot.report.split import Cost
from tfknot.wording import rounded


class Costs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._objects: dict[str, list[Objects]] = defaultdict(list)
        self._replacements: dict[frozenset[str], float] = {}
        self.instances: Counter[str] = Counter()
        for item in workspace.stored.current:
            self._objects[root_unit(item.block)].append(item)
            self.instances[root_unit(item.block)] += len(item.keys)

    def replacement_seconds(self, units: frozenset[str]) -> float:
        """The whole plan with the costliest replacement in it, so no plan of the part takes longer."""
        if units not in self._replacements:
            state = State(tuple(item for unit in sorted(units) for item in self._objects.get(unit, ())))
            worst = Sizes(StoredGraph(state)).worst_case(self._workspace)
            self._replacements[units] = PlanCost(self._workspace, worst[1] if worst else ChangeSet(), units).seconds
        return self._replacements[units]

    def of(self, units: frozenset[str]) -> Cost:
        return Cost(
            instances=sum(self.instances[unit] for unit in units),
            plan_seconds=rounded(PlanCost(self._workspace, ChangeSet(), units).seconds),
            replacement_seconds=rounded(self.replacement_seconds(units)),
        )
