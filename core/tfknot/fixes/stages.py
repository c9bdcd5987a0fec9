"""One change as several applies with `-target`: what each of them does, and its command."""

import dataclasses
import shlex
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tfknot.addrs import Address, Resource
from tfknot.fixes.verifier import Candidate, SuccessTest
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import ApplyNode
from tfknot.graph.changes.change_set import DESTROYING, REPLACING, ChangeSet, Planned
from tfknot.graph.changes.staging import split
from tfknot.graph.changes.targets import (
    moved_resources,
    reads_that_may_have_moved,
    shortened,
    targets_for,
    without_covered,
)
from tfknot.graph.changes.whatif import AssumedChange
from tfknot.graph.configuration.flow import TRIGGER
from tfknot.graph.edges import Why
from tfknot.graph.walks import reachable
from tfknot.planning.cycles import find_possible_cycle
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.readers.hidden_keys import around_hidden_keys
from tfknot.wording import listed

_MOST_OPTIONS = 30
_MOST_TARGETS = 500
_ALSO_MOVED = "Keep every -target in the command: the plan fails if the targets leave out a moved resource."
_ALSO_SKIPPED = "Keep every -target in the command, or some dependencies are planned but only partly applied."


class Stage(NamedTuple):
    """One apply with `-target`, with the changes that it makes and those that it leaves."""

    targets: tuple[Address, ...]
    chosen: tuple[Address, ...]
    """The targets that it is about. The others are there for the engine's sake."""
    before: ChangeSet
    applied: ChangeSet
    rest: ChangeSet

    @property
    def divides(self) -> bool:
        """Whether it makes some of the changes, and not all."""
        return 0 < self.applied.instances < self.before.instances


class Stager:
    """Divides a set of changes into targeted applies."""

    def __init__(self, result: PlanResult, changes: ChangeSet, scenario: Scenario) -> None:
        """`changes` are those of the result, or of the one alternative that has the problem."""
        self._workspace = result.workspace
        self._plan = result.plan
        self._changes = changes
        self._scenario = scenario

    def stage(self, changes: ChangeSet, targets: Sequence[Address]) -> Stage:
        """`changes` are what is left to do. The first apply also records every move."""
        moved = self._moved if changes is self._changes else ()
        named = without_covered((*targets, *moved))
        applied, rest = split(self._workspace, changes, named)
        if skipped := self._skipped(applied, named):
            named = without_covered((*named, *targets_for(changes, skipped)))
            applied, rest = split(self._workspace, changes, named)
        return Stage(named, tuple(targets), changes, applied, rest)

    def starting_with(self, blocks: Container[str]) -> Stage | None:
        """A first apply of these resources. None where they have no change, or the plan has targets already."""
        changes = self._changes
        targets = targets_for(changes, (item for item in changes.planned if item.block in blocks))
        return self.stage(changes, targets) if targets and not changes.targets else None

    def has_cycle(self, stage: Stage) -> bool:
        """In this apply, or in the one that makes the remaining changes."""
        return any(find_possible_cycle(self._workspace, changes) for changes in (stage.applied, stage.rest))

    def undercut(self, stage: Stage) -> Iterator[tuple[list[Resource], Planned]]:
        """Each change that is put off, with what this stage destroys although one apply would keep it until then."""
        destroyed = {item.block: item for item in stage.applied.planned if item.action in DESTROYING}
        outlasting = {item.block for item in stage.before.planned if item.create_before_destroy}
        for item in stage.rest.planned:
            used = sorted((destroyed.keys() & item.dependencies) - {item.block})
            if item.action == "update":
                used = [block for block in used if block in outlasting and self._lets_go(item, destroyed[block])]
            if used and item.action in (*DESTROYING, "update"):
                yield used, item

    def _lets_go(self, updated: Planned, destroyed: Planned) -> bool:
        """Whether the update can be what ends the use of the old object. A mere depends_on is no use."""
        workspace = self._workspace
        if destroyed.action == "delete" or not workspace.knows(updated.block):
            return True
        users = (user for user, _ in workspace.flow.consumers.get(destroyed.block, ()))
        return not workspace.depends_on(updated.block, destroyed.block) or updated.block in users

    def _scenarios(self, stages: Sequence[Stage]) -> Iterator[Scenario]:
        """What each apply is asked for, the last one too. A later apply takes only the what-ifs that are left."""
        for number, (targets, changes, replaced) in enumerate(self._steps(stages)):
            asked = (what_if for what_if in self._scenario.what_ifs if number == 0 or self._carries(what_if, changes))
            what_ifs = (*asked, *(AssumedChange("replace", address) for address in replaced))
            yield dataclasses.replace(self._scenario, what_ifs=what_ifs, destroy=self._changes.destroy, targets=targets)

    def tidied(self, stage: Stage) -> Stage | None:
        """The same apply with the fewest targets, or None where no shell would take them."""

        def is_same_with(target: Address) -> bool:
            return split(self._workspace, stage.before, (*stage.targets, target))[0] == stage.applied

        guessed = self._may_have_moved if stage.before is self._changes else []
        targets = without_covered((*stage.targets, *filter(is_same_with, guessed[:_MOST_OPTIONS])))
        targets = shortened(targets, is_same_with)
        if len(targets) > _MOST_TARGETS or any(around_hidden_keys(target) != target for target in targets):
            return None
        return stage._replace(targets=targets, chosen=shortened(stage.chosen, targets.__contains__))

    def candidate(self, stages: Sequence[Stage], summary: str, test: SuccessTest) -> Candidate:
        command = f"{self._workspace.engine.command} {'destroy' if self._changes.destroy else 'apply'}"
        commands: list[str] = []
        notes = []
        if any(target not in stages[0].chosen for target in stages[0].targets):
            notes.append(_ALSO_MOVED if self._moved or self._may_have_moved else _ALSO_SKIPPED)
        for targets, _, replaced in self._steps(stages):
            if len(replaced) > _MOST_OPTIONS:
                notes.append(f"Add -replace for {listed(replaced)} to step {len(commands) + 1}.")
                replaced = []
            commands.append(" ".join((command, *_options("target", targets), *_options("replace", replaced))))
        summary, first = " ".join((summary, *notes)), tuple(map(str, stages[0].chosen))
        steps = list(self._scenarios(stages))
        return Candidate("two-steps", summary, first, steps=steps, test=test, commands=tuple(commands))

    def _steps(self, stages: Sequence[Stage]) -> Iterator[tuple[tuple[Address, ...], ChangeSet, list[Address]]]:
        """The targets of each apply, its changes, and what it needs -replace for."""
        earlier: set[Resource] = set()
        for targets, changes in (*((stage.targets, stage.applied) for stage in stages), ((), stages[-1].rest)):
            yield targets, changes, list(self._to_replace(changes, earlier))
            earlier.update(item.block for item in changes.planned if item.action != "no-op")

    def _carries(self, what_if: AssumedChange, changes: ChangeSet) -> bool:
        if what_if.effect == "remove":
            return True
        # With a plan, each replacement that was asked for is an option of its own.
        if what_if.effect == "replace" and self._plan:
            return False
        changing = (item for item in changes.planned if item.action != "no-op")
        return any(what_if.address.covers(item.block, item.module, key) for item in changing for key in item.keys)

    @cached_property
    def _moved(self) -> tuple[Address, ...]:
        return moved_resources(self._workspace, self._plan)

    @cached_property
    def _may_have_moved(self) -> list[Address]:
        return list(reads_that_may_have_moved(self._workspace, self._plan)) if self._plan else []

    @cached_property
    def _reasons(self) -> dict[Address, str]:
        """Why each instance is replaced, where its arguments are not the cause."""
        changes = self._plan.changes if self._plan else ()
        return {x.address: x.reason for x in changes if x.reason in ("replace_by_request", "replace_by_triggers")}

    def _to_replace(self, changes: ChangeSet, earlier: set[Resource]) -> Iterator[Address]:
        """A replacement that was asked for needs its option, as does one whose trigger an earlier apply spent."""
        workspace = self._workspace
        for item in (item for item in changes.planned if item.action in REPLACING and self._reasons):
            sources = workspace.flow.sources(item.block, TRIGGER) if workspace.knows(item.block) else item.dependencies
            wanted = ("replace_by_request", *(() if earlier.isdisjoint(sources) else ("replace_by_triggers",)))
            yield from (address for address in item.addresses if self._reasons.get(address) in wanted)

    def _skipped(self, applied: ChangeSet, targets: Sequence[Address]) -> list[Planned]:
        """The engine plans all that a target depends on, but then applies only the nodes that a target waits for.

        That leaves out the destruction of a create_before_destroy dependency, for one.
        """
        graph = ApplyGraph(self._workspace, applied)

        def surely_awaited(node: ApplyNode) -> Iterable[ApplyNode]:
            kept = (other for other, edge in node.edges.items() if edge.why is not Why.CROSS_PROVIDER_DESTROY)
            return (other for other in kept if not (node.kind == "create" and other.create_before_destroy))

        def is_named(node: ApplyNode) -> bool:
            item = node.planned
            return item is not None and any(target.covers(item.block, item.module, item.keys[0]) for target in targets)

        reached = reachable(filter(is_named, graph.nodes), surely_awaited)
        missed = {node.name for node in graph.nodes if node.planned and node not in reached}
        return [item for item in applied.planned if item.block in missed and (item.action != "no-op" or item.deposed)]


def _options(name: str, addresses: Iterable[Address]) -> Iterator[str]:
    return (f"-{name}={shlex.quote(str(address))}" for address in addresses)
