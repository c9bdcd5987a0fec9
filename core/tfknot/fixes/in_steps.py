"""Searches for targeted applies that make a change with no cycle in any of them."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

from tfknot.addrs import Address, is_within
from tfknot.fixes.stages import Stage, Stager
from tfknot.fixes.verifier import Candidate, Verifier, if_all_pass
from tfknot.graph.apply.verdict import ApplyVerdict
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.targets import shortened, targets_for
from tfknot.grouping import unique
from tfknot.model import Action
from tfknot.planning.cycles import ApplyCycle, find_possible_cycle
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.report import Fix
from tfknot.wording import listed

_COUNTS = ("two", "three", "four")
_MOST_CANDIDATES = 10
_MOST_VERIFIED = 3


def in_steps(verifier: Verifier, cycle: ApplyCycle, scenario: Scenario) -> Fix | None:
    changes = cycle.graph.changes
    if changes.targets:
        return None
    stager = Stager(verifier.result, changes, scenario)
    # More steps are better than an order that the cloud may refuse.
    for may_undercut in (False, True):
        orders = _orders(stager, changes, cycle.outcome, len(_COUNTS), may_undercut=may_undercut)
        for order in itertools.islice(orders, _MOST_VERIFIED):
            stages = [tidied for stage in order if (tidied := stager.tidied(stage))]
            if len(stages) == len(order) and (fix := verifier.verify(_candidate(verifier.result, stager, stages))):
                return fix
    return None


def _candidate(result: PlanResult, stager: Stager, stages: Sequence[Stage]) -> Candidate:
    summary = f"Apply in {_COUNTS[len(stages) - 1]} steps, starting with {listed(stages[0].chosen)}."
    if undercut := next((pair for stage in stages for pair in stager.undercut(stage)), None):
        used, by = undercut
        summary += f" That destroys {listed(used)} while {by.block} still needs it, an order that the cloud may refuse."
    candidate = stager.candidate(stages, summary, if_all_pass("No step has a cycle."))
    if protected := result.prevented_destroys:
        blocker = f"First deal with the prevent_destroy of {listed(protected)}, or it stops the change halfway."
        return dataclasses.replace(candidate, steps=(), untried_effect=f"Not simulated. {blocker}")
    return candidate


def _orders(
    stager: Stager, changes: ChangeSet, outcome: ApplyVerdict, most: int, *, may_undercut: bool
) -> Iterator[list[Stage]]:
    """Lists of at most `most` targeted applies, after which the rest has no cycle either."""
    best: tuple[int, Stage, ApplyVerdict] | None = None
    tried = []
    for chosen in _first_steps(outcome):
        targets = targets_for(changes, (item for item in changes.planned if (item.block, item.action) in chosen))
        for stage in [stager.stage(changes, targets)] if may_undercut else _careful(stager, changes, targets):
            if not stage.divides or stage.applied in tried:
                continue
            tried.append(stage.applied)
            if find_possible_cycle(stager.workspace, stage.applied):
                continue
            remaining = find_possible_cycle(stager.workspace, stage.rest)
            if remaining is None:
                yield [stage]
            elif (size := len(remaining.outcome.nodes)) < (best[0] if best else math.inf):
                best = (size, stage, remaining.outcome)
    if best and most > 1:
        _, stage, left = best
        later = _orders(stager, stage.rest, left, most - 1, may_undercut=may_undercut)
        yield from ([stage, *stages] for stages in later)


def _careful(stager: Stager, changes: ChangeSet, targets: Sequence[Address]) -> Iterator[Stage]:
    """These targets with every dependent that must go first. A module that is removed is best taken whole."""
    if stage := _with_dependents(stager, changes, targets):
        wider = shortened(stage.chosen, lambda module: _is_removed(stager, changes, module))
        if wider != stage.chosen and (whole := _with_dependents(stager, changes, wider)):
            yield whole
        yield stage


def _with_dependents(stager: Stager, changes: ChangeSet, targets: Sequence[Address]) -> Stage | None:
    stage = stager.stage(changes, targets)
    while dependents := [item for _, item in stager.undercut(stage)]:
        more = unique((*stage.chosen, *targets_for(changes, dependents)))
        # A dependent whose diff returns on every plan is never out of the way.
        if more == stage.chosen:
            return None
        stage = stager.stage(changes, more)
    return stage


def _is_removed(stager: Stager, changes: ChangeSet, module: Address) -> bool:
    stored = stager.workspace.stored.current
    inside = (item for item in stored if is_within(item.block, module.block) and module.covers_module(item.module))
    going = (item for item in changes.planned if item.action in ("delete", "forget") and item.module)
    removed = sum(len(item.keys) for item in going if module.covers_module(item.module))
    return removed == sum(len(item.keys) for item in inside)


def _first_steps(outcome: ApplyVerdict) -> Sequence[frozenset[tuple[str, Action | None]]]:
    """A few sets of resources, each with its action, that a first apply could target.

    Dependents come before their dependencies, as that is the order in which a cloud lets objects go.
    """
    managed = (node for node in outcome.nodes if node.planned and node.planned.managed)
    nodes = sorted(managed, key=lambda node: (-len(node.dependencies), node.name))
    deleted = [node for node in nodes if node.action in ("delete", "forget")]
    groups = [[node for node in among if node.create_before_destroy] for among in (deleted, nodes)]
    groups += [deleted, *([node] for node in nodes if node.kind == "destroy"), *([node] for node in reversed(nodes))]
    return unique(frozenset((node.name, node.action) for node in group) for group in groups if group)[:_MOST_CANDIDATES]
