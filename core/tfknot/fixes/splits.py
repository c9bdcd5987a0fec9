"""Splitting a workspace into two stages, the second reading the first."""

import dataclasses
import shlex
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate

from tfknot.addrs import Resource, is_managed, join, root_unit
from tfknot.cost.parts import Costs
from tfknot.fixes.verifier import Candidate, at
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.flow import TRIGGER
from tfknot.graph.walks import cut_around, reachable
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped, unique
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.wording import duration, listed, time_saved

PRINTS_THE_GAIN = "`tfknot split` prints how long the plans of each part would take, before anything is moved."
_SHOWN_REFERENCES = 50
_MOST_MOVES = 50
# The share of its time that the slowest part may still take.
_WORTH_A_SPLIT = 0.75


def earlier_half(changes: ChangeSet) -> list[Resource]:
    """The changing blocks of the modules that depend on least, up to half of the changing instances."""
    units = sorted(changes.changing.units.values(), key=lambda unit: min(len(item.dependencies) for item in unit))
    totals = list(accumulate(sum(len(item.keys) for item in unit) for unit in units))
    return [item.block for unit in units[: bisect_right(totals, changes.instances // 2)] for item in unit]


def upstream_of(
    workspace: WorkspaceGraph, blocks: Collection[Resource], dependent: Resource | None
) -> dict[Resource, None]:
    """A first stage that holds `blocks` and needs nothing from the second. Modules stay whole where they can."""
    stored = workspace.stored
    neighbours = dict(stored.census.units)
    followed: dict[int, object] = {}

    def needed(name: Resource) -> Iterator[Resource]:
        return filter(stored.objects.__contains__, workspace.dependencies(name))

    def needed_with_module(name: Resource) -> Iterator[Resource]:
        # In a large state many blocks share one list.
        if id(listed := workspace.dependencies(name)) not in followed:
            followed[id(listed)] = listed
            yield from needed(name)
        for item in neighbours.pop(root_unit(name), ()):
            yield item.block

    whole = reachable(blocks, needed_with_module)
    return reachable(blocks, needed) if dependent in whole else whole


def all_but(workspace: WorkspaceGraph, later: Collection[Resource], source: Resource) -> set[Resource]:
    """A first stage that holds `source`, and none of `later` nor anything that needs them. Empty if there is none."""
    blocks = [block for members in _units(workspace).values() for block in members]
    units = set(map(root_unit, later))
    for second in ({block for block in blocks if root_unit(block) in units}, set(later)):
        first = {block for block in blocks if block not in second and second.isdisjoint(workspace.dependencies(block))}
        if source in first and len(first) < len(blocks):
            return first
    return set()


def _units(workspace: WorkspaceGraph) -> dict[str, list[Resource]]:
    """The managed blocks, by the module call or the resource of the root module that holds them."""
    units = {unit: [item.block for item in items] for unit, items in workspace.stored.census.units.items()}
    return units or grouped((root_unit(block), block) for block in filter(is_managed, workspace.graph.blocks))


class TwoStages:
    """A split of a workspace into the resources in `first` and the rest."""

    def __init__(self, workspace: WorkspaceGraph, first: Collection[Resource]) -> None:
        self._workspace = workspace
        self._first = first
        self._earlier: list[str] = []
        self._later: list[str] = []
        self._divided = set()
        """The module calls that lie in both stages."""
        for unit, blocks in _units(workspace).items():
            inside = list(filter(first.__contains__, blocks))
            if 0 < len(inside) < len(blocks):
                self._divided.add(unit)
                for block in unique(blocks):
                    (self._earlier if block in first else self._later).append(block)
            else:
                (self._earlier if inside else self._later).append(unit)
        # Either side names the cut.
        self._moved = min(self._later, self._earlier, key=len)

    def if_quicker(self, scenario: Scenario) -> Iterator[Candidate]:
        """It promises the very figures that its command prints, and none where the command chooses the cut."""
        candidate = self.candidate(PRINTS_THE_GAIN)
        if self._divided or len(self._moved) > _MOST_MOVES:
            yield candidate
        elif len(cut := _cut_around(self._workspace, self._moved)) > 1:
            yield dataclasses.replace(candidate, steps=[scenario], test=partial(_time_saved, cut))

    def candidate(self, untried_effect: str) -> Candidate:
        workspace, crossing, earlier = self._workspace, self._crossing(), self._earlier
        summary = (
            f"Split the workspace in two: {listed(earlier)} in one workspace, and {listed(self._later)} in a second"
        )
        how = "" if workspace.has_configuration else ", directly or not"
        summary += f" that reads its outputs. Across the split, {listed(crossing)}{how}." if crossing else "."
        commands: tuple[str, ...] = ()
        if self._divided:
            does = f"keeps module calls whole, so first divide {listed(sorted(self._divided))} in the configuration"
        elif len(self._moved) > _MOST_MOVES:
            does = "looks for the best place to divide it, and writes the parts and a script that moves the state"
            commands = split_commands(workspace)
        else:
            does = "writes the parts, and a script that backs the state up and moves it"
            commands = split_commands(workspace, self._moved)
        summary += f" `tfknot split` {does}."
        return Candidate("split", summary, tuple(earlier), commands=commands, untried_effect=untried_effect)

    def _crossing(self) -> list[str]:
        found: dict[str, None] = {}
        for text in self._references() if self._workspace.has_configuration else self._stored_dependencies():
            found[text] = None
            if len(found) >= _SHOWN_REFERENCES:
                return [*list(found)[:3], "there are many more"]
        return list(found)

    def _references(self) -> Iterator[str]:
        graph, names = self._workspace.graph, set(self._earlier)
        for node, references in graph.references.items():
            holder = graph.node(node).plain_name
            for item in references if holder not in names and root_unit(holder) not in names else ():
                if item.target in names:
                    yield f"{holder} refers to {join(item.target, *item.path[:1])}{at(item)}"

    def _stored_dependencies(self) -> Iterator[str]:
        for dependency in self._first:
            for dependent in self._workspace.stored.dependents(dependency):
                if dependent not in self._first:
                    ends = (root_unit(dependent), root_unit(dependency))
                    yield " depends on ".join(ends if ends[0] != ends[1] else (dependent, dependency))


def _time_saved(cut: list[frozenset[str]], result: PlanResult) -> str | None:
    costs = Costs(result.workspace)
    before, parts = costs.of(frozenset().union(*cut)), list(map(costs.of, cut))
    plan, replacement = max(part.plan_seconds for part in parts), max(part.replacement_seconds for part in parts)
    if plan > _WORTH_A_SPLIT * before.plan_seconds and replacement > _WORTH_A_SPLIT * before.replacement_seconds:
        return None
    effect = (
        f"In the slowest part, a plan with no change {_gain(before.plan_seconds, plan)}, and one with the slowest "
        f"replacement {_gain(before.replacement_seconds, replacement)}."
    )
    if not result.workspace.has_configuration:
        effect += " That is from the state alone; `tfknot split` also counts the configuration's references."
    return effect


def _gain(before: float, after: float) -> str:
    return time_saved(before, after) if duration(before) != duration(after) else f"still takes {duration(after)}"


def _cut_around(workspace: WorkspaceGraph, moved: Sequence[str]) -> list[frozenset[str]]:
    """The parts that `--move` makes. There is only one if everything would have to move."""
    needs: dict[str, set[str]] = {}
    for block in filter(is_managed, (*workspace.stored.objects, *workspace.graph.blocks)):
        unit, needed = root_unit(block), set(map(root_unit, filter(is_managed, workspace.dependencies(block))))
        needs.setdefault(unit, set()).update(needed)
        for other in needed:
            needs.setdefault(other, set())
        # A resource stays with what its replace_triggered_by names.
        for trigger in workspace.flow.sources(block, TRIGGER) if workspace.knows(block) else ():
            needs.setdefault(root_unit(trigger), set()).add(unit)
    _, parts = cut_around(moved, needs, needs)
    return list(filter(None, parts))


def split_commands(workspace: WorkspaceGraph, moved: Sequence[str] = ()) -> tuple[str, ...]:
    """To be run in the root module."""
    moves = [word for name in moved for word in ("--move", name)]
    split = shlex.join(["tfknot", "split", "-", "--config", ".", "--out", "../parts", *moves])
    return (f"{workspace.engine.command} state pull | {split}",)
