"""Chooses the addresses for `-target`."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tfknot.addrs import Address, has_keys, name_in_module, parse_address, top_module
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped, unique
from tfknot.model import Plan
from tfknot.readers.hidden_keys import around_hidden_keys

_MOST_TARGETS = 12


def targets_for(changes: ChangeSet, items: Iterable[Planned]) -> tuple[Address, ...]:
    """Addresses that select these changes. The engine needs each module key spelled out, or the whole module."""
    chosen = dict.fromkeys(items)
    shared = {(item.block, item.module) for item in changes.planned if item not in chosen}
    targets: dict[Address, None] = {}
    for item in chosen:
        resource = name_in_module(item.block)
        keys = item.keys if (item.block, item.module) in shared and len(item.keys) <= _MOST_TARGETS else (None,)
        targets.update(dict.fromkeys(around_hidden_keys(Address(item.module, resource, key)) for key in keys))
    if len(targets) <= _MOST_TARGETS:
        return tuple(targets)
    return unique(
        Address(next(call.address for call in target.calls() if call.key is not None))
        if has_keys(target.module)
        else target._replace(key=None)
        for target in targets
    )


def moves(workspace: WorkspaceGraph, plan: Plan | None) -> list[tuple[Address, Address]]:
    """The old and the new address of each instance that moves."""
    if plan is None or plan.prediction:
        return workspace.moves
    return [(parse_address(item.moved_from), item.address) for item in plan.changes if item.moved_from]


def moves_left_out(workspace: WorkspaceGraph, plan: Plan) -> list[str]:
    """The resources that a targeted plan must name too, for the engine to accept it."""
    targets = [parse_address(target) for target in plan.targets]
    moved = (address for move in moves(workspace, plan) for address in move) if targets else ()
    left_out = (item for item in moved if not any(each.covers(item.block, item.module, item.key) for each in targets))
    return list(dict.fromkeys(str(address._replace(key=None)) for address in left_out))


def reads_that_may_have_moved(workspace: WorkspaceGraph, plan: Plan) -> Iterator[Address]:
    """A saved plan keeps no trace of a data source that gained a `count`. That takes an edit in its module."""
    if plan.prediction:
        return
    edited = {
        top_module(item.block)
        for item in plan.changes
        if item.managed and item.action != "no-op" and item.reason != "replace_by_request"
    }
    for block, objects in workspace.stored.data.items():
        if top_module(block) in edited:
            yield from (Address(item.module, name_in_module(block)) for item in objects if item.keys == (0,))


def without_covered(targets: Iterable[Address]) -> tuple[Address, ...]:
    """Leaves out each target that another one holds."""
    found = dict.fromkeys(targets)
    return tuple(target for target in found if found.keys().isdisjoint(wider_than(target)))


def wider_than(target: Address) -> Iterator[Address]:
    """The targets that hold this one, the widest first."""
    yield from (module for module in modules_around(target) if module != target)
    if target.key is not None:
        yield target._replace(key=None)


def modules_around(target: Address) -> Iterator[Address]:
    """The outermost first: each call with all its instances, and then the one instance."""
    for call in target.calls():
        yield Address(call.address)
        if call.key is not None:
            yield Address(call.instance)


def shortened(targets: Sequence[Address], accepts: Callable[[Address], bool]) -> tuple[Address, ...]:
    """Puts a module in the place of several targets inside it, if it `accepts` that module."""
    inside = grouped((module, target) for target in targets for module in modules_around(target))
    widened: dict[Address, Address] = {}
    for module, members in inside.items():
        if len(members) > 1 and members[0] not in widened and accepts(module):
            widened.update(dict.fromkeys(members, module))
    return tuple(dict.fromkeys(widened.get(target, target) for target in targets))
