"""How sure tfknot is of a difference, and how that is passed on to the resources that depend on it."""

import enum
from dataclasses import replace

from tfknot.lang.values import Unseen, UnseenCause, Value, causes_of, derived


class Likelihood(enum.IntEnum):
    """How likely it is that a difference which tfknot found is one to the provider too."""

    UNLIKELY = 1
    LIKELY = 2
    CERTAIN = 3


def either(kind: str, identity: Value, likely_kept: bool, may_be_unknown: bool) -> Unseen:
    """An attribute that keeps its stored value or does not, depending on an action that is in doubt."""
    name = f"whether the change {'keeps' if likely_kept else 'renews'} the attributes of {kind}"
    cause = UnseenCause("attribute", name, "unchanged" if likely_kept else "changed", is_echo=True)
    return replace(derived("either", kind, identity), causes=frozenset({cause}), may_be_unknown=may_be_unknown)


def likelihood_of_change(value: Value, differs_from_base: bool) -> Likelihood:
    """For an argument that tfknot cannot see. With no base to say otherwise, most arguments stay as they are."""
    signs = {cause.likely for cause in causes_of(value)}
    if "changed" in signs:
        return Likelihood.LIKELY
    if signs == {"unchanged"}:
        return Likelihood.UNLIKELY
    return Likelihood.LIKELY if differs_from_base else Likelihood.UNLIKELY
