"""Sums a resource's differences up into the action that the engine would plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

from tfknot.lang.values import OpenObject, Unknown, UnseenCause, Value, holds_unknown, identical
from tfknot.model import ForcingAttribute
from tfknot.providers.arguments import Object
from tfknot.providers.differences import Difference, surely_differs
from tfknot.providers.doubts import Likelihood, either
from tfknot.providers.knowledge import sounds_forcing

Action: TypeAlias = Literal["no-op", "create", "update", "replace"]


@dataclass(frozen=True, repr=False)
class ResourcePlan:
    """What a provider would do with one instance, with the other actions that cannot be ruled out."""

    action: Action
    """The likeliest."""
    possible: frozenset[Action]
    value: Object
    """The planned object. Where the action is in doubt, what depends on it is unseen."""
    causes: frozenset[UnseenCause] = frozenset()
    """Of the doubt."""
    attributes: tuple[str, ...] = ()
    """The top-level arguments that bring the action about."""
    forcing: tuple[ForcingAttribute, ...] = ()
    unknown: tuple[str, ...] = ()
    known_change: bool = False
    changed: tuple[str, ...] = ()


def _likely_forces(difference: Difference) -> bool:
    return sounds_forcing(difference.path[-1]) if difference.forces is None else difference.forces


def actions(differences: Sequence[Difference]) -> tuple[Action, frozenset[Action]]:
    """The likeliest action, and all that are possible."""
    certain = [difference for difference in differences if difference.likelihood is Likelihood.CERTAIN]
    if any(difference.forces for difference in certain):
        return "replace", frozenset({"replace"})
    possible: set[Action] = set() if certain else {"no-op"}
    if any(difference.forces is not False for difference in differences):
        possible.add("replace")
    if any(not difference.forces for difference in differences):
        possible.add("update")
    likely = [difference for difference in differences if difference.likelihood >= Likelihood.LIKELY]
    return "replace" if any(map(_likely_forces, likely)) else "update" if likely else "no-op", frozenset(possible)


def summed_up(
    kind: str, action: Action, values: dict[Action, Object], prior: Object, differences: Sequence[Difference]
) -> ResourcePlan:
    """`values` has the planned object for each possible action."""
    likely = [difference for difference in differences if difference.likelihood >= Likelihood.LIKELY]
    forcing = [difference for difference in likely if _likely_forces(difference)]
    planned = values[action]
    causes: set[UnseenCause] = set()
    if len(values) > 1:
        causes.update(*(difference.causes for difference in differences))
        causes |= {UnseenCause.of_attribute(kind, found.path[0]) for found in differences if found.forces is None}
    may_force = [difference for difference in differences if difference.forces is not False]
    names = dict.fromkeys(difference.path[0] for difference in forcing or likely or may_force or differences)
    if "tags" in names:
        names.pop("tags_all", None)
    return ResourcePlan(
        action,
        frozenset(values),
        planned if len(values) == 1 else _in_doubt(kind, planned, list(values.values()), prior),
        frozenset(causes),
        attributes=tuple(sorted(names)),
        forcing=tuple(dict.fromkeys(ForcingAttribute(found.path[:1], found.unknown) for found in forcing)),
        unknown=unknown_names(planned),
        known_change=action == "update" and any(not difference.unknown for difference in likely),
        changed=tuple(
            name
            for name in sorted({difference.path[0] for difference in likely})
            if isinstance(planned.get(name), (str, int, Decimal)) and surely_differs(prior.get(name), planned[name])
        ),
    )


def unknown_names(planned: Object) -> tuple[str, ...]:
    return tuple(sorted(name for name, value in planned.items() if holds_unknown(value)))


def _in_doubt(kind: str, likeliest: Object, objects: list[Object], prior: Object) -> Object:
    def at(value: Object, name: str) -> Value:
        return value.get(name, value.rest if isinstance(value, OpenObject) else None)

    merged: Object = {}
    for name in dict.fromkeys(name for value in objects for name in value):
        chosen, choices = at(likeliest, name), tuple(at(value, name) for value in objects)
        may_be_unknown = holds_unknown(choices)
        if all(identical(chosen, choice) for choice in choices):
            merged[name] = chosen
        else:
            identity = (prior.get("id"), name, choices)
            merged[name] = either(kind, identity, identical(chosen, prior.get(name)), may_be_unknown)
    if any(isinstance(value, OpenObject) for value in objects):
        likely_kept = not isinstance(getattr(likeliest, "rest", None), Unknown)
        return OpenObject(merged, either(kind, prior.get("id"), likely_kept, may_be_unknown=True))
    return merged
