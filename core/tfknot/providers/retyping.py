"""Changes that keep a value's content: a tuple that becomes a list, or a null that becomes an empty map."""

from collections.abc import Iterator

from tfknot.lang.values import ListValue, MapValue, UnseenCause, Value, identical, is_known
from tfknot.providers.arguments import Object
from tfknot.providers.differences import Difference
from tfknot.providers.doubts import Likelihood
from tfknot.providers.equivalence import equivalent

_TRIGGER_MAPS = {"null": "triggers", "random": "keepers", "time": "triggers"}


def differences_of_type(kind: str, prior: Object, arguments: Object, base: Object | None) -> Iterator[Difference]:
    """Those that a comparison of contents misses. `base` is what the base configuration gave the arguments."""
    if kind == "terraform_data":
        for name in ("input", "triggers_replace"):
            yield from _of_any_type(name, prior.get(name), arguments.get(name), base)
    elif name := _TRIGGER_MAPS.get(kind.partition("_")[0], ""):
        yield from _of_null_entries(kind, name, prior.get(name), arguments.get(name), base)


def _of_null_entries(kind: str, name: str, old: Value, new: Value, base: Object | None) -> Iterator[Difference]:
    """To these providers a key that is null is still a key, and an empty map is not null."""
    if not (isinstance(old, dict | None) and isinstance(new, dict | None)) or identical(old, new):
        return
    before, after = old or {}, new or {}
    if not equivalent(before, after, ()):
        return
    forces = kind.startswith("time_") or kind == "random_bytes"
    if before.keys() - after.keys():
        yield Difference((name,), forces=True)
    # Their older versions stored no nulls and no empty map, so the state alone does not prove any other such edit.
    elif base is None:
        cause = UnseenCause("attribute", f"whether {kind}.{name} was already written this way", is_echo=True)
        yield Difference((name,), forces, Likelihood.UNLIKELY, causes=frozenset({cause}))
    elif not identical(base.get(name), new):
        yield Difference((name,), forces)


def _of_any_type(name: str, old: Value, new: Value, base: Object | None) -> Iterator[Difference]:
    if not (isinstance(new, (tuple, dict)) and identical(old, new) and is_known(new)):
        return
    forces = name == "triggers_replace"
    if _gains_a_type(old, new):
        yield Difference((name,), forces)
    # An attribute of a resource with no table reads as a tuple or an object, whatever it is to the engine.
    elif _gains_a_type(new, old):
        if base is None or not identical(base.get(name), new):
            cause = UnseenCause("attribute", f"the type of terraform_data.{name}")
            yield Difference((name,), forces, Likelihood.UNLIKELY, causes=frozenset({cause}))
        elif _gains_a_type(new, base[name]):
            yield Difference((name,), forces)


def _gains_a_type(old: Value, new: Value) -> bool:
    """Whether, in two identical values, a tuple or an object anywhere in the first is a list or a map in the second."""
    if isinstance(new, (ListValue, MapValue)) and type(old) in (tuple, dict):
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return any(_gains_a_type(item, new[key]) for key, item in old.items())
    return isinstance(old, tuple) and isinstance(new, tuple) and any(map(_gains_a_type, old, new))
