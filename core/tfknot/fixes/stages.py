"""One change as several applies with `-target`: what each of them does, and its command."""

import dataclasses
import shlex
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from tfknot.addrs import Address, Resource
from tfknot.fixes.verifier import Candidate, SuccessTest
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import ApplyNode
from tfknot.graph.changes.change_set import DESTROYING, REPLACING, ChangeSet, Planned
from tfknot.graph.changes.staging import split
from tfknot.graph.changes.targets import moves, reads_that_may_have_moved, shortened, targets_for, without_covered
from tfknot.graph.changes.whatif import AssumedChange
from tfknot.graph.configuration.flow import TRIGGER
from tfknot.graph.edges import Why
from tfknot.graph.walks import reachable
from tfknot.grouping import unique
from tfknot.planning.cycles import find_possible_cycle
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.readers.hidden_keys import around_hidden_keys
from tfknot.wording import listed

_MOST_OPTIONS = 30
_MOST_TARGETS = 500
_ASKED_FOR = ("replace_by_request", "replace_by_triggers")
"""The reasons for a replacement that are not in its arguments."""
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
        self.workspace = result.workspace
        self._plan = result.plan
        self._changes = changes
        self._scenario = scenario
        # The engine refuses a set of targets that leaves out the old or the new address of anything that moves.
        self._moved = unique(end._replace(key=None) for move in moves(result.workspace, result.plan) for end in move)
        self._may_have_moved = list(reads_that_may_have_moved(result.workspace, result.plan)) if result.plan else []
        self._reasons = {item.address: item.reason for item in result.resource_changes if item.reason in _ASKED_FOR}

    def stage(self, changes: ChangeSet, targets: Sequence[Address]) -> Stage:
        """`changes` are what is left to do. The first apply also records every move."""
        moved = self._moved if changes is self._changes else ()
        named = without_covered((*targets, *moved))
        applied, rest = split(self.workspace, changes, named)
        if skipped := self._skipped(applied, named):
            named = without_covered((*named, *targets_for(changes, skipped)))
            applied, rest = split(self.workspace, changes, named)
        return Stage(named, tuple(targets), changes, applied, rest)

    def starting_with(self, blocks: Container[str]) -> Stage | None:
        """A first apply of these resources. None where they have no change, or the plan has targets already."""
        changes = self._changes
        targets = targets_for(changes, (item for item in changes.planned if item.block in blocks))
        return self.stage(changes, targets) if targets and not changes.targets else None

    def has_cycle(self, stage: Stage) -> bool:
        """In this apply, or in the one that makes the remaining changes."""
        return any(find_possible_cycle(self.workspace, changes) for changes in (stage.applied, stage.rest))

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
        workspace = self.workspace
        if destroyed.action == "delete" or not workspace.knows(updated.block):
            return True
        users = (user for user, _ in workspace.flow.consumers.get(destroyed.block, ()))
        return not workspace.depends_on(updated.block, destroyed.block) or updated.block in users

    def tidied(self, stage: Stage) -> Stage | None:
        """The same apply with the fewest targets, or None where no shell would take them."""

        def is_same_with(target: Address) -> bool:
            return split(self.workspace, stage.before, (*stage.targets, target))[0] == stage.applied

        guessed = self._may_have_moved if stage.before is self._changes else []
        targets = without_covered((*stage.targets, *filter(is_same_with, guessed[:_MOST_OPTIONS])))
        targets = shortened(targets, is_same_with)
        if len(targets) > _MOST_TARGETS or any(around_hidden_keys(target) != target for target in targets):
            return None
        return stage._replace(targets=targets, chosen=shortened(stage.chosen, targets.__contains__))

    def candidate(self, stages: Sequence[Stage], summary: str, test: SuccessTest) -> Candidate:
        """The stages, and then a plain apply of the rest."""
        scenario = dataclasses.replace(self._scenario, destroy=self._changes.destroy)
        command = f"{self.workspace.engine.command} {'destroy' if scenario.destroy else 'apply'}"
        if any(target not in stages[0].chosen for target in stages[0].targets):
            summary += f" {_ALSO_MOVED if self._moved or self._may_have_moved else _ALSO_SKIPPED}"
        steps: list[Scenario] = []
        commands = []
        earlier: set[Resource] = set()
        for targets, changes in (*((stage.targets, stage.applied) for stage in stages), ((), stages[-1].rest)):
            replaced = list(self._to_replace(changes, earlier))
            earlier.update(item.block for item in changes.planned if item.action != "no-op")
            # A later apply takes only the what-ifs that are left.
            what_ifs = [what_if for what_if in scenario.what_ifs if not steps or self._carries(what_if, changes)]
            what_ifs += (AssumedChange("replace", address) for address in replaced)
            steps.append(dataclasses.replace(scenario, what_ifs=tuple(what_ifs), targets=targets))
            options = [f"-target={shlex.quote(str(target))}" for target in targets]
            if len(replaced) > _MOST_OPTIONS:
                summary += f" Add -replace for {listed(replaced)} to step {len(steps)}."
            else:
                options += (f"-replace={shlex.quote(str(address))}" for address in replaced)
            commands.append(" ".join((command, *options)))
        first = tuple(map(str, stages[0].chosen))
        return Candidate("two-steps", summary, first, steps=steps, test=test, commands=tuple(commands))

    def _carries(self, what_if: AssumedChange, changes: ChangeSet) -> bool:
        if what_if.effect == "remove":
            return True
        # With a plan, each replacement that was asked for is an option of its own.
        if what_if.effect == "replace" and self._plan:
            return False
        changing = (item for item in changes.planned if item.action != "no-op")
        return any(what_if.address.covers(item.block, item.module, key) for item in changing for key in item.keys)

    def _to_replace(self, changes: ChangeSet, earlier: set[Resource]) -> Iterator[Address]:
        """A replacement that was asked for needs its option, as does one whose trigger an earlier apply spent."""
        workspace = self.workspace
        for item in (item for item in changes.planned if item.action in REPLACING and self._reasons):
            sources = workspace.flow.sources(item.block, TRIGGER) if workspace.knows(item.block) else item.dependencies
            wanted = ("replace_by_request",) if earlier.isdisjoint(sources) else _ASKED_FOR
            yield from (address for address in item.addresses if self._reasons.get(address) in wanted)

    def _skipped(self, applied: ChangeSet, targets: Sequence[Address]) -> list[Planned]:
        """The engine plans all that a target depends on, but then applies only the nodes that a target waits for.

        That leaves out the destruction of a create_before_destroy dependency, for one.
        """
        graph = ApplyGraph(self.workspace, applied)

        def surely_awaited(node: ApplyNode) -> Iterable[ApplyNode]:
            kept = (other for other, edge in node.edges.items() if edge.why is not Why.CROSS_PROVIDER_DESTROY)
            return (other for other in kept if not (node.kind == "create" and other.create_before_destroy))

        def is_named(node: ApplyNode) -> bool:
            item = node.planned
            return item is not None and any(target.covers(item.block, item.module, item.keys[0]) for target in targets)

        reached = reachable(filter(is_named, graph.nodes), surely_awaited)
        missed = {node.name for node in graph.nodes if node.planned and node not in reached}
        return [item for item in applied.planned if item.block in missed and (item.action != "no-op" or item.deposed)]
