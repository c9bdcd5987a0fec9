"""The CPU time of a whole plan, for a workspace or for a part of one."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from tfknot.cost.causes import causes_of
from tfknot.cost.change import Load, estimate
from tfknot.cost.dependencies import DependencyWork
from tfknot.cost.plan_work import PlanWork
from tfknot.cost.rates import LONGEST_MEASURED_SECONDS, MOST_MEASURED_INSTANCES, rates_of
from tfknot.cost.work import Origin
from tfknot.engine import Engine
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import Workspace
from tfknot.report import PlanTime, TimeCause
from tfknot.wording import listed, rounded

_NO_CHANGES = ChangeSet()
# Telling a module's `depends_on` from other dependencies takes a second pass over the graph.
_WORTH_A_PASS_SECONDS = 0.5


def plan_time(workspace: Workspace, changes: ChangeSet = _NO_CHANGES, part: Collection[str] | None = None) -> PlanTime:
    """`part` names blocks and calls of the root module, to be planned as a workspace of their own."""
    return PlanCost(workspace, changes, part).report()


class PlanCost:
    def __init__(
        self,
        workspace: Workspace,
        changes: ChangeSet = _NO_CHANGES,
        part: Collection[str] | None = None,
        load: Load | None = None,
    ) -> None:
        """`load` is that of the changes, where the caller has counted it already."""
        self.workspace = workspace
        self.changes = changes
        self.plan = PlanWork(workspace, changes, None if part is None else frozenset(part), load)
        self.dependencies = DependencyWork(self.plan)
        self.works = (self.plan.work, self.dependencies.as_written())
        self._shares = self._priced(workspace.engine)
        self.seconds = sum(self._shares.values())

    def seconds_on(self, engine: Engine) -> float:
        """Cross-provider checks are still counted as the workspace's own engine makes them."""
        return sum(self._priced(engine).values())

    def _priced(self, engine: Engine) -> dict[Origin, float]:
        rates = rates_of(engine)
        shares = self.works[0].seconds(rates) | self.works[1].seconds(rates)
        if self.plan.load.instances and not self.workspace.has_configuration:
            # The change's own estimate also covers references, which a state alone does not show.
            shortfall = estimate(engine, self.plan.load).seconds - sum(shares.values())
            shares[Origin("change")] = shares.get(Origin("change"), 0) + max(0, shortfall)
        return shares

    @cached_property
    def shares(self) -> dict[Origin, float]:
        """Seconds by origin. What a narrower `depends_on` would save is put down to the calls that have one."""
        dependencies = self.dependencies
        written = {origin: seconds for origin, seconds in self._shares.items() if origin.kind == "dependencies"}
        if not dependencies.broad or sum(written.values()) < _WORTH_A_PASS_SECONDS:
            return self._shares
        narrowed = dependencies.narrowed().seconds(rates_of(self.workspace.engine))
        shares = defaultdict(float, self._shares)
        for origin, seconds in written.items():
            if (saved := seconds - narrowed.get(origin, 0)) > 0:
                call = dependencies.blamed_call(origin.address)
                first = dependencies.broad[call][0]
                shares[origin] -= saved
                shares[Origin("module-depends-on", call, first.target, first.via, first.file, first.line)] += saved
        return dict(shares)

    @cached_property
    def causes(self) -> list[tuple[TimeCause, list[Origin]]]:
        """Each with the origins that it stands for."""
        return causes_of(self.shares, self.plan)

    @property
    def is_extrapolated(self) -> bool:
        is_large = self.plan.counts.instances.total() > MOST_MEASURED_INSTANCES
        is_old = self.workspace.engine.behaviour.is_older_than_measured
        return is_large or is_old or self.seconds > LONGEST_MEASURED_SECONDS

    def report(self) -> PlanTime:
        hidden = tuple(self._hidden())
        return PlanTime(
            estimated_seconds=rounded(self.seconds),
            extrapolated=self.is_extrapolated,
            unchanged_seconds=rounded(self.seconds - self._shares.get(Origin("change"), 0)),
            causes=tuple(cause for cause, _ in self.causes),
            partial=bool(hidden),
            notes=(*hidden, *(["This is for a plan with no -target."] if self.changes.targets else [])),
        )

    def _hidden(self) -> Iterator[str]:
        workspace, counts = self.workspace, self.plan.counts
        if not workspace.has_configuration:
            yield (
                "From the state alone: it shows instances and their dependencies, but no references, variables or "
                "for_each, which can cost far more. A binary plan or --config shows those."
            )
        elif not workspace.graph.configuration.complete:
            yield "Plan JSON has no locals or dynamic blocks, so their cost is left out. The binary plan has them."
        if missing := list(filter(counts.holds, workspace.graph.missing_modules)):
            yield f"The references and variables inside {listed(missing)} were not seen, and are left out."
        if counts.uncounted:
            yield (
                f"The configuration alone cannot tell the number of instances of {listed(counts.uncounted)}, "
                "so each is taken as one. Give the state too."
            )
