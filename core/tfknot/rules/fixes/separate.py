"""Splitting a workspace into two stages, the second reading the first."""

from collections.abc import Collection, Iterator

from tfknot.formats.addresses import top_module
from tfknot.formats.model import Block
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.loops import plain_name, position
from tfknot.wording import listed

_SHOWN_REFERENCES = 50


def upstream_of(workspace: Workspace, block: Block, dependent: Block) -> dict[Block, None]:
    """A first stage that holds `block` and needs nothing from the second. Modules stay whole where they can."""
    stored = workspace.stored
    neighbours: dict[str, list[Block]] = {}
    for name in stored.objects:
        neighbours.setdefault(_unit(name), []).append(name)

    def needed(name: Block) -> list[Block]:
        return [other for other in workspace.dependencies(name) if other in stored.objects]

    def needed_with_module(name: Block) -> list[Block]:
        return [*needed(name), *neighbours.pop(_unit(name), ())]

    whole = reachable([block], needed_with_module)
    return reachable([block], needed) if dependent in whole else whole


def describe_split(workspace: Workspace, first: Collection[Block], effect: str) -> Fix:
    blocks = workspace.stored.objects or workspace.graph.providers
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
    summary = (
        (
            f"Split the workspace: {listed(names[0])} in a first stage, and {listed(names[1])} in a second that "
            "reads its outputs. "
        )
        + (f"References that would cross: {listed(crossing)}. " if crossing else "")
        + "This moves objects between states, so back both up first."
    )
    return Fix(kind="split", summary=summary, simulated=True, effect=effect, addresses=tuple(names[0]))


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
                    yield f"{_unit(dependent) if _unit(dependent) != _unit(dependency) else dependent} to {dependency}"
        return
    for node, references in workspace.graph.references.items():
        holder = plain_name(node)
        for reference in references if holder not in names and _unit(holder) not in names else ():
            if reference.target in names:
                place = position(reference)
                yield f"{holder} to {'.'.join((reference.target, *reference.path[:1]))}" + (
                    f" ({place})" if place else ""
                )
