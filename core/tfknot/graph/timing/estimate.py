"""The CPU time of a whole plan, for a workspace or for a part of one."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from tfknot.engine import Engine
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.size.cost import Load, estimate
from tfknot.graph.timing.causes import causes_of
from tfknot.graph.timing.ordering import Ordering
from tfknot.graph.timing.rates import LONGEST_MEASURED_SECONDS, MOST_MEASURED_INSTANCES, rates_of
from tfknot.graph.timing.tally import Tally
from tfknot.graph.timing.work import Origin
from tfknot.graph.workspace import Workspace
from tfknot.report import PlanTime, TimeCause
from tfknot.wording import listed, rounded

_NO_CHANGES = ChangeSet()
# Telling a module's `depends_on` from other dependencies takes a second pass over the graph.
_WORTH_A_PASS_SECONDS = 0.5


def plan_time(workspace: Workspace, changes: ChangeSet = _NO_CHANGES, part: Collection[str] | None = None) -> PlanTime:
    """`part` names blocks and calls of the root module, to be planned as a workspace of their own."""
    return Timing(workspace, changes, part).report()


class Timing:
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
        self.tally = Tally(workspace, changes, None if part is None else frozenset(part), load)
        self.ordering = Ordering(self.tally)
        self.works = (self.tally.work, self.ordering.as_written())
        self._shares = self._priced(workspace.engine)
        self.seconds = sum(self._shares.values())

    def seconds_on(self, engine: Engine) -> float:
        """Cross-provider checks are still counted as the workspace's own engine makes them."""
        return sum(self._priced(engine).values())

    def _priced(self, engine: Engine) -> dict[Origin, float]:
        rates = rates_of(engine)
        shares = self.works[0].seconds(rates) | self.works[1].seconds(rates)
        if self.tally.load.instances and not self.workspace.has_configuration:
            # The change's own estimate also covers references, which a state alone does not show.
            shortfall = estimate(engine, self.tally.load).seconds - sum(shares.values())
            shares[Origin("change")] = shares.get(Origin("change"), 0) + max(0, shortfall)
        return shares

    @cached_property
    def shares(self) -> dict[Origin, float]:
        """Seconds by origin. What a narrower `depends_on` would save is put down to the calls that have one."""
        ordering = self.ordering
        written = {origin: seconds for origin, seconds in self._shares.items() if origin.kind == "dependencies"}
        if not ordering.broad or sum(written.values()) < _WORTH_A_PASS_SECONDS:
            return self._shares
        narrowed = ordering.narrowed().seconds(rates_of(self.workspace.engine))
        shares = defaultdict(float, self._shares)
        for origin, seconds in written.items():
            if (saved := seconds - narrowed.get(origin, 0)) > 0:
                call = ordering.blamed_call(origin.address)
                first = ordering.broad[call][0]
                shares[origin] -= saved
                shares[Origin("module-depends-on", call, first.target, first.via, first.file, first.line)] += saved
        return dict(shares)

    @cached_property
    def causes(self) -> list[tuple[TimeCause, list[Origin]]]:
        """Each with the origins that it stands for."""
        return causes_of(self.shares, self.tally)

    @property
    def is_extrapolated(self) -> bool:
        is_large = self.tally.expansion.instances.total() > MOST_MEASURED_INSTANCES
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
        workspace, expansion = self.workspace, self.tally.expansion
        if not workspace.has_configuration:
            yield (
                "From the state alone: it shows instances and their dependencies, but no references, variables or "
                "for_each, which can cost far more. A binary plan or --config shows those."
            )
        elif not workspace.graph.configuration.complete:
            yield "Plan JSON has no locals or dynamic blocks, so their cost is left out. The binary plan has them."
        if missing := list(filter(expansion.holds, workspace.graph.missing_modules)):
            yield f"The references and variables inside {listed(missing)} were not seen, and are left out."
        if expansion.uncounted:
            yield (
                f"The configuration alone cannot tell the number of instances of {listed(expansion.uncounted)}, "
                "so each is taken as one. Give the state too."
            )
