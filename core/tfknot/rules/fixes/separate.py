"""Splitting a workspace into two stages, the second reading the first."""

import shlex
from collections.abc import Collection, Iterator, Sequence

from tfknot.formats.addresses import is_managed, top_module
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.cycles.helpers.loops import position
from tfknot.wording import listed

_SHOWN_REFERENCES = 50
_MOST_MOVES = 12


def earlier_half(changes: ChangeSet) -> list[Block]:
    """The changing blocks of the modules that depend on least, up to half of the changing instances."""
    units: dict[str, list[Planned]] = {}
    for item in changes.planned:
        units.setdefault(_unit(item.block), []).append(item)
    chosen: list[Block] = []
    room = changes.instances // 2
    for items in sorted(units.values(), key=lambda items: min(len(item.dependencies) for item in items)):
        if (room := room - sum(len(item.keys) for item in items)) < 0:
            break
        chosen += (item.block for item in items)
    return chosen


def upstream_of(workspace: Workspace, blocks: Collection[Block], dependent: Block | None) -> dict[Block, None]:
    """A first stage that holds `blocks` and needs nothing from the second. Modules stay whole where they can."""
    stored = workspace.stored
    neighbours: dict[str, list[Block]] = {}
    for name in stored.objects:
        neighbours.setdefault(_unit(name), []).append(name)

    def needed(name: Block) -> Iterator[Block]:
        return filter(stored.objects.__contains__, workspace.dependencies(name))

    def needed_with_module(name: Block) -> list[Block]:
        return [*needed(name), *neighbours.pop(_unit(name), ())]

    whole = reachable(blocks, needed_with_module)
    return reachable(blocks, needed) if dependent in whole else whole


def all_but(workspace: Workspace, later: Collection[Block], source: Block) -> set[Block]:
    """A first stage that holds `source`, and none of `later` nor anything that needs them. Empty if there is none."""
    blocks = _blocks(workspace)
    units = set(map(_unit, later))
    for second in ({block for block in blocks if _unit(block) in units}, set(later)):
        first = {block for block in blocks if block not in second and second.isdisjoint(workspace.dependencies(block))}
        if source in first and len(first) < len(blocks):
            return first
    return set()


def _blocks(workspace: Workspace) -> list[Block]:
    return list(workspace.stored.objects or filter(is_managed, workspace.graph.blocks))


def describe_split(workspace: Workspace, first: Collection[Block], effect: str) -> Fix:
    blocks = _blocks(workspace)
    units = [{_unit(block) for block in blocks if (block in first) is side} for side in (True, False)]
    divided = units[0] & units[1]
    names = [
        list(
            dict.fromkeys(
                block if _unit(block) in divided else _unit(block) for block in blocks if (block in first) is side
            )
        )
        for side in (True, False)
    ]
    crossing = _crossing(workspace, first, set(names[0]))
    summary = f"Split the workspace: {listed(names[0])} in a first stage, and {listed(names[1])} in a second"
    what = "References" if workspace.has_configuration else "Stored dependencies, direct or not,"
    summary += f" that reads its outputs. {what} that would cross: {listed(crossing)}. " if crossing else ". "
    # Either side names the cut.
    moved = min(reversed(names), key=len)
    if divided:
        summary += (
            f"`tfknot split` keeps module calls whole, so first divide {listed(sorted(divided))} in the configuration."
        )
        commands: tuple[str, ...] = ()
    elif len(moved) > _MOST_MOVES:
        summary += "`tfknot split` looks for the best such cut, and writes the parts and a script that moves the state."
        commands = split_commands(workspace)
    else:
        summary += "`tfknot split` writes the parts, and a script that backs the state up and moves it."
        commands = split_commands(workspace, moved)
    return Fix(
        kind="split", summary=summary, simulated=True, effect=effect, addresses=tuple(names[0]), commands=commands
    )


def split_commands(workspace: Workspace, moved: Sequence[str] = ()) -> tuple[str, ...]:
    """To be run in the root module."""
    moves = [word for name in moved for word in ("--move", name)]
    split = shlex.join(["tfknot", "split", "-", "--config", ".", "--out", "../parts", *moves])
    return (f"{workspace.engine.command} state pull | {split}",)


def _unit(block: str) -> str:
    return top_module(block) or block


def _crossing(workspace: Workspace, first: Collection[Block], names: set[str]) -> list[str]:
    found: dict[str, None] = {}
    for text in _references(workspace, first, names):
        found[text] = None
        if len(found) >= _SHOWN_REFERENCES:
            return [*list(found)[:3], "many more"]
    return list(found)


def _references(workspace: Workspace, first: Collection[Block], names: set[str]) -> Iterator[str]:
    if not workspace.has_configuration:
        for dependency in first:
            for dependent in workspace.stored.dependents(dependency):
                if dependent not in first:
                    ends = (_unit(dependent), _unit(dependency))
                    yield " to ".join(ends if ends[0] != ends[1] else (dependent, dependency))
        return
    for node, references in workspace.graph.references.items():
        holder = workspace.graph.node(node).plain_name
        for reference in references if holder not in names and _unit(holder) not in names else ():
            if reference.target in names:
                place = position(reference)
                yield f"{holder} to {'.'.join((reference.target, *reference.path[:1]))}" + (
                    f" ({place})" if place else ""
                )
