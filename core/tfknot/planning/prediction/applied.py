"""The state that the apply of a predicted plan leaves, from which the next plan is predicted."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Address
from tfknot.graph.changes.change_set import REMOVING
from tfknot.graph.changes.refresh import Refresh
from tfknot.lang.values import (
    ListValue,
    MapValue,
    OpenObject,
    SetValue,
    Unknown,
    Unseen,
    UnseenCause,
    Value,
    derived,
    holds_unknown,
    unseen,
)
from tfknot.model import Objects, ResourceChange, State
from tfknot.planning.prediction.context import Evaluated, WalkContext
from tfknot.planning.prediction.stored import StoredInstance


class Start(NamedTuple):
    """What a plan starts from."""

    state: State
    instances: Sequence[StoredInstance]
    base: Evaluated | None


def after_apply(start: Start, context: WalkContext, changes: Iterable[ResourceChange]) -> Start:
    """`context` is that of the walk which planned `changes` from `start`."""
    managed = [change for change in changes if change.managed]
    planned: dict[Address, ResourceChange] = {change.address: change for change in managed if not change.deposed}
    cleared = {change.address for change in managed if change.deposed}
    graph = context.plan_graph.graph
    applied = partial(_applied, context, Refresh(graph, graph.engine, context.create_before_destroy))

    successors = {}
    for block in context.stored.blocks:
        for address, stored in context.stored.instances(block):
            moved = replace(stored, address=address, deposed=() if address in cleared else stored.deposed)
            successors[stored] = applied(moved, planned.pop(address)) if address in planned else moved
    created = (applied(StoredInstance(address, None, (), None), planned[address]) for address in planned)
    instances = [instance for instance in (*successors.values(), *created) if instance.current or instance.deposed]
    state = replace(start.state, objects=tuple(_objects(instances)))
    return Start(state, instances, _carried_over(start.base, successors) if start.base else None)


def _applied(context: WalkContext, refresh: Refresh, stored: StoredInstance, change: ResourceChange) -> StoredInstance:
    if change.action in REMOVING:
        return replace(stored, current=None)
    block = change.block
    current = refresh.applied(Objects(block, change.module, change.provider, (change.key,)))
    value = context.evaluated.planned.get(stored.address)
    if value is None:
        return replace(stored, current=current)
    result = _as_applied(value, unseen(UnseenCause("attribute", f"what the apply gives {block}"), str(stored.address)))
    assert isinstance(result, dict)
    is_base = context.base is context.evaluated
    return replace(stored, current=current, applied_value=result, is_up_to_date=not is_base)


def _as_applied(value: Value, hidden: Unseen) -> Value:
    """What was unknown is known to the engine once it is applied, but tfknot has not seen it."""
    if isinstance(value, Unknown):
        return dataclasses.replace(hidden, type=value.type, not_null=value.not_null)
    if not holds_unknown(value):
        return value
    if isinstance(value, tuple):
        items = [_as_applied(item, derived("index", hidden, position)) for position, item in enumerate(value)]
        return type(value)(items, value.element) if isinstance(value, ListValue | SetValue) else type(value)(items)
    assert isinstance(value, dict)
    fields = {name: _as_applied(item, derived("index", hidden, name)) for name, item in value.items()}
    if isinstance(value, OpenObject):
        return OpenObject(fields, hidden)
    return MapValue(fields, value.element) if isinstance(value, MapValue) else fields


def _objects(instances: Iterable[StoredInstance]) -> Iterator[Objects]:
    for instance in instances:
        address = instance.address
        for item in filter(None, (instance.current, *instance.deposed)):
            yield replace(item, block=address.block, module=address.module, keys=(address.key,))


def _carried_over(base: Evaluated, successors: dict[StoredInstance, StoredInstance]) -> Evaluated:
    """The base is not walked again: what it gave an instance stays so until that instance is applied."""
    return replace(
        base,
        configurations={successors[old]: given for old, given in base.configurations.items() if old in successors},
        file_digests={successors[old]: digest for old, digest in base.file_digests.items() if old in successors},
    )
