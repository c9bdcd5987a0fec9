"""How sure tfknot is of a difference, and how that is passed on to the resources that depend on it."""

import enum
from dataclasses import replace

from tfknot.lang.values import PLAN_TIME, Unseen, UnseenCause, Value, causes_of, derived

NARROWED = " with its new filter"
"""Ends the name of a look-up that has only gained a filter, which mostly finds what it found before."""
_KEPT = "whether the change keeps the attributes of "
_RENEWED = "whether the change renews the attributes of "


class Likelihood(enum.IntEnum):
    """How likely it is that a difference which tfknot found is one to the provider too."""

    UNLIKELY = 1
    LIKELY = 2
    CERTAIN = 3


def either(kind: str, identity: Value, likely_kept: bool, may_be_unknown: bool) -> Unseen:
    """An attribute that keeps its stored value or does not, depending on an action that is in doubt."""
    cause = UnseenCause("attribute", (_KEPT if likely_kept else _RENEWED) + kind)
    return replace(derived("either", kind, identity), causes=frozenset({cause}), may_be_unknown=may_be_unknown)


def likelihood_of_change(value: Value, differs_from_base: bool) -> Likelihood:
    """For an argument that tfknot cannot see. With no base to say otherwise, most arguments stay as they are."""
    names = [cause.name for cause in causes_of(value)]
    if PLAN_TIME.name in names or any(name.startswith(_RENEWED) for name in names):
        return Likelihood.LIKELY
    if names and all(name.startswith(_KEPT) or name.endswith(NARROWED) for name in names):
        return Likelihood.UNLIKELY
    return Likelihood.LIKELY if differs_from_base else Likelihood.UNLIKELY
