"""Ways to make a slow change cheaper."""

import dataclasses
import itertools
from collections.abc import Iterator

from tfknot.addrs import Resource, are_aliases, parse_provider, short_provider
from tfknot.cost.change import ChangeWork, estimate, load_of
from tfknot.engine import NEWEST_MEASURED
from tfknot.fixes.splits import TwoStages, earlier_half, upstream_of
from tfknot.fixes.stages import Stager
from tfknot.fixes.verifier import Candidate, Verifier, advice, if_all_pass
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model.places import known_to_differ
from tfknot.planning.edits.ordering import UseProvider
from tfknot.planning.result import PlanResult
from tfknot.report import Fix, Pair
from tfknot.wording import duration, listed

# A remedy that saves less than this share of the time is not worth its trouble.
_WORTHWHILE = 0.5


class SlowChangeFixes:
    """Finds fixes for the change that the verifier is about, and prices each."""

    def __init__(self, verifier: Verifier, load: ChangeWork) -> None:
        self._verifier = verifier
        self._result = verifier.result
        self._workspace = verifier.result.workspace
        self._changes = verifier.result.changes
        self._seconds = estimate(self._workspace.engine, load).seconds

    def fixes(self, pair: Pair | None, providers: tuple[str, str] | None) -> list[Fix]:
        """`pair` holds the two resources that are to blame, if any are, and `providers` the two configurations."""
        working = self._verifier.working
        found = [*working(self._merge(*providers) if providers else ()), *working(self._upgrade())]
        in_steps = (self._verifier.verify(candidate) for candidate in (self._in_two_steps(pair) if pair else ()))
        found += [*itertools.islice(filter(None, in_steps), 1), *working(self._split(pair))]
        summary = "Change fewer instances in one apply, with -target, or move part of them to another workspace."
        return found or [advice(summary)]

    def _is_quicker(self, after: PlanResult) -> str | None:
        return self._gain(after.changes, workspace=after.workspace)

    def _gain(self, *steps: ChangeSet, workspace: WorkspaceGraph | None = None) -> str | None:
        """None where the steps save too little."""
        workspace = workspace or self._workspace
        seconds = sum(estimate(workspace.engine, load_of(step, workspace)).seconds for step in steps)
        if seconds > self._seconds * _WORTHWHILE:
            return None
        was, now = duration(self._seconds), duration(seconds)
        if was == now:
            return f"Planning is {self._seconds / seconds:,.0f} times faster, but still takes {now}."
        return f"The time to plan it falls from {was} to {now}."

    def _merge(self, one: str, other: str) -> Iterator[Candidate]:
        stored = [self._workspace.state.places.get(provider, (0, 0)) for provider in (one, other)]
        blocks = map(self._workspace.graph.declarations.get, (one, other))
        configured = [item.place if item else (0, 0) for item in blocks]
        if not are_aliases(one, other) or known_to_differ(*stored) or known_to_differ(*configured):
            return
        kept, dropped = sorted((one, other), key=lambda provider: (parse_provider(provider).alias != "", len(provider)))
        summary = (
            f"Use provider {short_provider(kept)} instead of {short_provider(dropped)}, if both reach the same account "
            "and region, or the same account where the resources are global, as in IAM."
        )
        yield Candidate("merge-aliases", summary, (dropped, kept), [UseProvider(dropped, kept)], test=self._is_quicker)

    def _upgrade(self) -> Iterator[Candidate]:
        engine = self._workspace.engine
        if engine.behaviour.cross_provider_check == "whole-graph":
            action = "Move from OpenTofu to" if engine.name == "opentofu" else "Upgrade to"
            summary = f"{action} Terraform 1.11 or later, which checks for cycles between providers much faster."
            upgraded = dataclasses.replace(self._result.scenario, engine=NEWEST_MEASURED)
            yield Candidate("upgrade", summary, steps=[upgraded], test=self._is_quicker)

    def _in_two_steps(self, pair: Pair) -> Iterator[Candidate]:
        """The dependents go first where they can. Mostly they stay, and then take their dependencies along."""
        stager = Stager(self._result, self._changes, self._result.scenario)
        for found in filter(None, (stager.starting_with([block]) for block in (pair.dependent, pair.dependency))):
            effect = self._gain(found.applied, found.rest) if found.divides else None
            if effect and not stager.has_cycle(found) and (stage := stager.tidied(found)):
                summary = f"Make the change in two steps, starting with {listed(stage.chosen)}."
                if any(stager.undercut(stage)):
                    summary += " Until the second step, its dependents point at objects that are gone."
                yield stager.candidate([stage], summary, if_all_pass(effect))

    def _split(self, pair: Pair | None) -> Iterator[Candidate]:
        blocks = [Resource(pair.dependency)] if pair else earlier_half(self._changes)
        first = upstream_of(self._workspace, blocks, Resource(pair.dependent) if pair else None)
        inside = self._changes.only(lambda item: item.block in first)
        if self._gain(inside, self._changes.only(lambda item: item.block not in first)):
            yield from TwoStages(self._workspace, first).if_quicker(self._result.scenario)
