"""The CPU time of a whole plan, for a workspace or for a part of one."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from msgspec.structs import replace

from tfknot.cost.causes import causes_of
from tfknot.cost.change import ChangeWork, destroy_edges, estimate, load_of, units_of
from tfknot.cost.dependencies import DependencyWork
from tfknot.cost.plan_work import PlanWork
from tfknot.cost.rates import is_extrapolated, rates_of
from tfknot.cost.work import Origin, WorkUnit
from tfknot.engine import Engine
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Diagnostic
from tfknot.report import PlanTime, TimeCause
from tfknot.wording import listed, rounded

_NO_CHANGES = ChangeSet()
_CHANGE = Origin("change")
# Telling a module's `depends_on` from other dependencies takes a second pass over the graph.
_WORTH_A_PASS_SECONDS = 0.5


class PlanCost:
    """The time of one plan: what every plan of the workspace takes, plus what its change adds."""

    def __init__(
        self,
        workspace: WorkspaceGraph,
        changes: ChangeSet = _NO_CHANGES,
        part: Collection[str] | None = None,
        load: ChangeWork | None = None,
    ) -> None:
        """`part` names blocks and calls of the root module, to be planned as a workspace of their own.

        `load` is that of the changes, where the caller has counted it already.
        """
        self.workspace = workspace
        self.changes = changes
        self.plan = PlanWork(workspace, changes, None if part is None else frozenset(part))
        self.dependencies = DependencyWork(self.plan)
        self.load = load or (load_of(changes, workspace) if part is None else self._load_of_part())
        self.dependencies.add_to(self.plan.work, workspace.graph.edges)
        self._shares = self._priced(workspace.engine, self.load)
        self.seconds = sum(self._shares.values())

    def _load_of_part(self) -> ChangeWork:
        counts = self.plan.counts
        load = load_of(self.changes.only(lambda item: counts.holds(item.block)), self.workspace)
        stored = sum(len(item.keys) for item in counts.objects)
        nodes = load.nodes * self.plan.block_count // (self.workspace.block_count or 1)
        return replace(load, stored_instances=stored, nodes=nodes)

    def units(self) -> dict[WorkUnit, float]:
        """All of the work, as the rates are fitted to it."""
        return self.plan.work.totals() | units_of(self.workspace.engine, self.load)

    def seconds_on(self, engine: Engine) -> float:
        _, checks, walked = destroy_edges(self.changes, engine)
        return sum(self._priced(engine, replace(self.load, checks=checks, walked_edges=walked)).values())

    def _priced(self, engine: Engine, load: ChangeWork) -> dict[Origin, float]:
        return self.plan.work.seconds(rates_of(engine)) | {_CHANGE: estimate(engine, load).seconds}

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
        return causes_of(self.shares, self.plan, self.load)

    def report(self) -> PlanTime:
        hidden, change = tuple(self._hidden()), self._shares[_CHANGE]
        notes = (*hidden, Diagnostic.of("time-without-targets")) if self.changes.targets else hidden
        unchanged = rounded(self.seconds - change)
        return PlanTime(
            # The sum of the two figures as the report gives them, less the noise of adding floats.
            estimated_seconds=round(unchanged + rounded(change), 9),
            extrapolated=is_extrapolated(self.workspace.engine, self.seconds, self.plan.counts.instances.total()),
            unchanged_seconds=unchanged,
            causes=tuple(cause for cause, _ in self.causes),
            partial=bool(hidden),
            notes=tuple(item.message() for item in notes),
        )

    def _hidden(self) -> Iterator[Diagnostic]:
        workspace, counts = self.workspace, self.plan.counts
        if not workspace.has_configuration:
            yield Diagnostic.of("time-from-state")
        elif not workspace.graph.configuration.complete:
            yield Diagnostic.of("time-from-plan-json")
        if missing := list(filter(counts.holds, workspace.graph.missing_modules)):
            yield Diagnostic.of("time-without-modules", addresses=listed(missing))
        if counts.uncounted:
            hint = "" if workspace.state.objects else " Give the state too."
            yield Diagnostic.of("time-without-counts", addresses=listed(counts.uncounted), hint=hint)
