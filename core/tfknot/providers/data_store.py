"""Plans the `store` block of `terraform_data`, which keeps a write-only input as an output from Terraform 1.16."""

from collections.abc import Iterator
from typing import Any

from tfknot.lang.unification import type_of
from tfknot.lang.values import Unknown, Value, causes_of, holds_unknown
from tfknot.providers.arguments import Object, items_of
from tfknot.providers.differences import ArgumentComparison, Difference
from tfknot.providers.objects import stored_object
from tfknot.providers.tables import EDITS, Field

_SETTINGS = ("version", "sensitive", "replace")


def decoded(attributes: dict[str, Any]) -> Object:
    """Each of its values is stored together with its type."""
    store = attributes.get("store")
    return {"store": stored_object(None, store)} if isinstance(store, dict) else {}


def unwrapped(configuration: Object) -> Object:
    """The block cannot repeat."""
    blocks = items_of(configuration.get("store"))
    return configuration | {"store": blocks[0]} if blocks else configuration


def differences(prior: Object, arguments: Object, base: Object | None) -> Iterator[Difference]:
    """The output is written anew when `version` changes, or without one, when `input` differs from the output."""
    old, new = prior.get("store"), arguments.get("store")
    if new is old and not holds_unknown(new):
        return
    if not isinstance(new, dict):
        comparison = ArgumentComparison("terraform_data", False, arguments, prior, has_base=base is not None)
        fields = {"store": Field("dynamic", equivalence=("exact",), forces=() if new is None else None)}
        yield from comparison.of_objects(fields, {"store": old}, {"store": new}, base and {"store": base.get("store")})
        return
    if old is None:
        yield Difference(("store",), forces=False)
    stored = _block(old) | {"input": _output(old)}
    decider = _decider(old, new)
    replaces = new.get("replace")
    forces = EDITS if replaces is True else () if replaces in (None, False) else None
    names = dict.fromkeys(filter(None, (decider, *_SETTINGS)))
    fields = {
        name: Field("dynamic", equivalence=("exact",), forces=forces if name == decider else ()) for name in names
    }
    before, after, earlier = (
        {name: block.get(name) for name in names} for block in (stored, new, _block(base and base.get("store")))
    )
    # An ephemeral resource is opened anew for each plan, so the same expression does not mean the same value.
    has_base = base is not None and not any(cause.kind == "read" for cause in causes_of(after))
    comparison = ArgumentComparison("terraform_data", False, arguments, prior, has_base=has_base)
    yield from comparison.of_objects(fields, before, after, earlier if has_base else None, ("store",))


def planned(value: Object, prior: Object, arguments: Object, found: list[Difference] | None) -> Object:
    """`value` with its planned block. `found` are the differences of an update, and None for a new object."""
    old, new = prior.get("store"), arguments.get("store")
    if not isinstance(new, dict):
        return value | {"store": new} if "store" in value else value
    output = _output(old)
    if found is None:
        output = None if new.get("input") is None else Unknown(type_of(new["input"]))
    elif any(difference.path == ("store", _decider(old, new)) for difference in found):
        output = Unknown(type_of(new.get("input")))
    store = {"input": None, "output": None, "sensitive_output": None} | {name: new.get(name) for name in _SETTINGS}
    return value | {"store": store | {"sensitive_output" if new.get("sensitive") is True else "output": output}}


def _decider(old: Value, new: Object) -> str:
    """The argument whose change rewrites the output. There is none where nothing is stored and nothing is given."""
    if new.get("input") is None and _output(old) is None:
        return ""
    return "input" if new.get("version") is None else "version"


def _output(store: Value) -> Value:
    block = _block(store)
    return block.get("output") if block.get("sensitive_output") is None else block["sensitive_output"]


def _block(store: Value) -> Object:
    return store if isinstance(store, dict) else {}
