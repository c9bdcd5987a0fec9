"""Pairs the objects that a saved plan destroys with those that it creates, as far as their known values show."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tfknot.addrs import Address
from tfknot.model import ResourceChange
from tfknot.readers.obstacles.objects import ObjectsAt
from tfknot.readers.pairing import Fit, Matching, Option, Pool, named_among, worth_pairing
from tfknot.readers.plan.values import differs

_UPDATED_IN_PLACE = frozenset({"tags", "tags_all"})


def with_pairings(changes: Sequence[ResourceChange], values_at: ObjectsAt) -> tuple[ResourceChange, ...]:
    """A plan does not say which arguments of a new object would force a replacement, so all but tags must agree."""
    lost, wanted = worth_pairing(changes)
    if not lost:
        return tuple(changes)
    positions = {id(change): position for position, change in enumerate(changes)}
    before: dict[Address, Any] = {change.address: values_at(positions[id(change)])[0] for change in lost}
    after: dict[Address, Any] = {change.address: values_at(positions[id(change)])[1] for change in wanted}
    pool = Pool((change, before[change.address]) for change in lost)

    def fit_of(arguments: Any, old: Address) -> Fit:
        if not (isinstance(arguments, dict) and isinstance(before[old], dict)):
            return Fit.REPLACED
        changed = {name for name, value in arguments.items() if differs(before[old].get(name), value)}
        return Fit.REPLACED if changed - _UPDATED_IN_PLACE else Fit.UPDATED if changed else Fit.EXACT

    options: dict[Address, list[Option]] = {}
    for change in wanted:
        options[change.address] = pool.options(change, after[change.address], partial(fit_of, after[change.address]))
    named = named_among(options)
    kept = {change.block: position for position, change in enumerate(changes) if change.action == "no-op"}

    def is_generic(new: Address) -> bool:
        return new not in named or (new.block in kept and not differs(values_at(kept[new.block])[0], after[new]))

    chance = Matching(options).coincidences(before, options, named, is_generic)
    return tuple(Matching({new: found for new, found in options.items() if new not in chance}).noted_in(changes))
