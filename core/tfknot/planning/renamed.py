"""The objects that a plan destroys only because their address changed."""

from typing import NamedTuple

from tfknot.addrs import Address, enclosing_modules, parse_address
from tfknot.graph.changes.change_set import DESTROYING
from tfknot.model import ResourceChange
from tfknot.planning.result import PlanResult


class Renamed(NamedTuple):
    """A stored object, and the instance of the configuration that describes it."""

    old: Address
    new: Address
    rivals: tuple[Address, ...] = ()
    """Where the pairing is ambiguous, all the objects that fit the new instance."""
    is_shifted: bool = False
    """The old address is still declared or the new one is taken, so no `moved` block can join them."""
    is_certain: bool = True
    """False where a value that could force a replacement cannot be seen."""


def replaced_for_renames(result: PlanResult) -> list[Address]:
    """The instances that keep their address, and are replaced only because they refer to a renamed object."""
    return [change.address for change in result.resource_changes if _stays(change)]


def _stays(change: ResourceChange) -> bool:
    return change.pairing is not None and change.pairing.previous == (str(change.address),)


def renamed_in(result: PlanResult) -> list[Renamed]:
    paired = [change for change in result.resource_changes if change.pairing and not _stays(change)]
    if not paired:
        return []
    actions: dict[Address, str] = {x.address: x.action for x in result.resource_changes if not x.deposed}
    removed = result.workspace.graph.forgets.keys()
    found = []
    for change in paired if result.evidence.prediction else _with_paired_dependencies(result, paired):
        assert change.pairing
        olds = tuple(map(parse_address, change.pairing.previous))
        old, certainty = olds[0], change.pairing.certainty
        # A `removed` block says that the object is meant to go.
        if removed.isdisjoint((old.block, *enclosing_modules(old.block))):
            is_shifted = actions.get(old) != "delete" or change.action != "create"
            rivals = olds if certainty == "ambiguous" else ()
            # A saved plan does not show what an unknown argument will be.
            is_certain = certainty != "likely" and result.evidence.prediction is not None
            found.append(Renamed(old, change.address, rivals, is_shifted, is_certain))
    losing = {item.old.block for item in found if actions.get(item.old) in DESTROYING}
    return [item for item in found if item.old.block in losing]


def _with_paired_dependencies(result: PlanResult, paired: list[ResourceChange]) -> list[ResourceChange]:
    """In a saved plan, what comes from an object that is really new is unknown, and may well force a replacement."""
    graph, changes = result.workspace.graph, result.resource_changes
    renamed = {change.block for change in paired}
    created = {change.block for change in changes if change.action == "create" and not change.pairing}
    replaced = {change.block for change in changes if any(not attribute.unknown for attribute in change.forcing)}
    new = (created | replaced) - renamed
    sound = {block for block in renamed if block not in graph.providers or new.isdisjoint(graph.dependencies(block))}
    return [change for change in paired if change.block in sound]
