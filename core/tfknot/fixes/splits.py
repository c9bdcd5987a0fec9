"""Splitting a workspace into two stages, the second reading the first."""

import dataclasses
import shlex
from collections.abc import Collection, Iterator, Sequence

from tfknot.addrs import Resource, is_managed, root_unit
from tfknot.cost.parts import Costs
from tfknot.errors import InputError
from tfknot.fixes.verifier import Candidate
from tfknot.graph.apply.cycles import position
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.flow import TRIGGER
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.planning.result import PlanResult
from tfknot.wording import duration, listed, time_saved

PRINTS_THE_GAIN = "`tfknot split` prints how long the plans of each part would take, before anything is moved."
_SHOWN_REFERENCES = 50
_MOST_MOVES = 50
# The share of its time that the slowest part may still take.
_WORTH_A_SPLIT = 0.75


def earlier_half(changes: ChangeSet) -> list[Resource]:
    """The changing blocks of the modules that depend on least, up to half of the changing instances."""
    chosen: list[Resource] = []
    room = changes.instances // 2
    for items in sorted(
        changes.changing.units.values(), key=lambda items: min(len(item.dependencies) for item in items)
    ):
        if (room := room - sum(len(item.keys) for item in items)) < 0:
            break
        chosen += (item.block for item in items)
    return chosen


def upstream_of(
    workspace: WorkspaceGraph, blocks: Collection[Resource], dependent: Resource | None
) -> dict[Resource, None]:
    """A first stage that holds `blocks` and needs nothing from the second. Modules stay whole where they can."""
    stored = workspace.stored
    neighbours = dict(stored.census.units)

    def needed(name: Resource) -> Iterator[Resource]:
        return filter(stored.objects.__contains__, workspace.dependencies(name))

    def needed_with_module(name: Resource) -> list[Resource]:
        return [*needed(name), *(item.block for item in neighbours.pop(root_unit(name), ()))]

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
    for block in () if units else filter(is_managed, workspace.graph.blocks):
        units.setdefault(root_unit(block), []).append(block)
    return units


def _sides(workspace: WorkspaceGraph, first: Collection[Resource]) -> tuple[list[list[str]], set[str]]:
    """What each stage holds, and the module calls that lie in both."""
    earlier: list[str] = []
    later: list[str] = []
    divided = set()
    for unit, blocks in _units(workspace).items():
        inside = list(filter(first.__contains__, blocks))
        if 0 < len(inside) < len(blocks):
            divided.add(unit)
            for block in dict.fromkeys(blocks):
                (earlier if block in first else later).append(block)
        else:
            (earlier if inside else later).append(unit)
    return [earlier, later], divided


def _moved(sides: list[list[str]]) -> list[str]:
    """Either side names the cut."""
    return min(reversed(sides), key=len)


def quicker_split(result: PlanResult, first: Collection[Resource]) -> Iterator[Candidate]:
    """It promises the very figures that its command prints, and none where the command chooses the cut."""
    workspace = result.workspace
    sides, divided = _sides(workspace, first)
    candidate = _describe(workspace, first, sides, divided, PRINTS_THE_GAIN)
    if divided or len(_moved(sides)) > _MOST_MOVES:
        yield candidate
        return
    cut = _cut_around(workspace, _moved(sides))

    def test(results: Sequence[PlanResult]) -> str | None:
        costs = Costs(results[0].workspace)
        before, parts = costs.of(frozenset().union(*cut)), list(map(costs.of, cut))
        plan, replacement = max(part.plan_seconds for part in parts), max(part.replacement_seconds for part in parts)
        if plan > _WORTH_A_SPLIT * before.plan_seconds and replacement > _WORTH_A_SPLIT * before.replacement_seconds:
            return None
        effect = (
            f"In the slowest part, a plan with no change {_gain(before.plan_seconds, plan)}, and one with the slowest "
            f"replacement {_gain(before.replacement_seconds, replacement)}."
        )
        if not workspace.has_configuration:
            effect += " That is from the state alone; `tfknot split` also counts the configuration's references."
        return effect

    if len(cut) > 1:
        yield dataclasses.replace(candidate, steps=[result.scenario], test=test)


def _gain(before: float, after: float) -> str:
    return time_saved(before, after) if duration(before) != duration(after) else f"still takes {duration(after)}"


def _cut_around(workspace: WorkspaceGraph, moved: list[str]) -> list[frozenset[str]]:
    """The parts that `--move` makes. There are none if everything would have to move."""
    import networkx as nx

    from tfknot.graph.cuts import Cutter

    graph: nx.DiGraph[str] = nx.DiGraph()
    for block in filter(is_managed, (*workspace.stored.objects, *workspace.graph.blocks)):
        unit = root_unit(block)
        graph.add_node(unit)
        needed = set(map(root_unit, filter(is_managed, workspace.dependencies(block))))
        graph.add_edges_from(((unit, other) for other in needed), references=1)
        # A resource stays with what its replace_triggered_by names.
        triggers = workspace.flow.sources(block, TRIGGER) if workspace.knows(block) else ()
        graph.add_edges_from(((root_unit(other), unit) for other in triggers), references=1)
    try:
        return Cutter(graph, dict.fromkeys(graph, 0), len).around(moved)
    except InputError:
        return []


def describe_split(workspace: WorkspaceGraph, first: Collection[Resource], untried_effect: str) -> Candidate:
    return _describe(workspace, first, *_sides(workspace, first), untried_effect)


def _describe(
    workspace: WorkspaceGraph,
    first: Collection[Resource],
    names: list[list[str]],
    divided: set[str],
    untried_effect: str,
) -> Candidate:
    crossing = _crossing(workspace, first, set(names[0]))
    summary = f"Split the workspace: {listed(names[0])} in a first stage, and {listed(names[1])} in a second"
    what = "References" if workspace.has_configuration else "Stored dependencies, direct or not,"
    summary += f" that reads its outputs. {what} between the stages: {listed(crossing)}. " if crossing else ". "
    moved = _moved(names)
    if divided:
        summary += (
            f"`tfknot split` keeps module calls whole, so first divide {listed(sorted(divided))} in the configuration."
        )
        commands: tuple[str, ...] = ()
    elif len(moved) > _MOST_MOVES:
        summary += (
            "`tfknot split` looks for the best place to divide it, and writes the parts and a script that moves the "
            "state."
        )
        commands = split_commands(workspace)
    else:
        summary += "`tfknot split` writes the parts, and a script that backs the state up and moves it."
        commands = split_commands(workspace, moved)
    return Candidate("split", summary, tuple(names[0]), commands=commands, untried_effect=untried_effect)


def split_commands(workspace: WorkspaceGraph, moved: Sequence[str] = ()) -> tuple[str, ...]:
    """To be run in the root module."""
    moves = [word for name in moved for word in ("--move", name)]
    split = shlex.join(["tfknot", "split", "-", "--config", ".", "--out", "../parts", *moves])
    return (f"{workspace.engine.command} state pull | {split}",)


def _crossing(workspace: WorkspaceGraph, first: Collection[Resource], names: set[str]) -> list[str]:
    found: dict[str, None] = {}
    for text in _references(workspace, first, names):
        found[text] = None
        if len(found) >= _SHOWN_REFERENCES:
            return [*list(found)[:3], "many more"]
    return list(found)


def _references(workspace: WorkspaceGraph, first: Collection[Resource], names: set[str]) -> Iterator[str]:
    if not workspace.has_configuration:
        for dependency in first:
            for dependent in workspace.stored.dependents(dependency):
                if dependent not in first:
                    ends = (root_unit(dependent), root_unit(dependency))
                    yield " to ".join(ends if ends[0] != ends[1] else (dependent, dependency))
        return
    for node, references in workspace.graph.references.items():
        holder = workspace.graph.node(node).plain_name
        for reference in references if holder not in names and root_unit(holder) not in names else ():
            if reference.target in names:
                place = position(reference)
                yield f"{holder} to {'.'.join((reference.target, *reference.path[:1]))}" + (
                    f" ({place})" if place else ""
                )
