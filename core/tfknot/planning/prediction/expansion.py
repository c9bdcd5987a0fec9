"""The instances that `count`, `for_each` or `enabled` give a block or a module call."""

from collections.abc import Iterable, Mapping
from typing import Literal

from tfknot.addrs import Key
from tfknot.errors import LimitError
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.access import index
from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.types import BOOL, NUMBER
from tfknot.lang.values import (
    HoldsValues,
    OpenObject,
    SetValue,
    Unknown,
    Unseen,
    Value,
    derived,
    holds_unknown,
    holds_unseen,
)

Repetition = Literal["", "count", "for_each", "enabled"]


class UnknownInstancesError(Exception):
    """The engine cannot plan a block whose instances are not known until apply."""


class Expansion(HoldsValues, frozen=True):
    """The instances of one block or module call, in one instance of its module."""

    repetition: Repetition
    items: Mapping[Key, Value]
    """Each instance's key, with its `each.value`."""
    doubt: Unseen | None = None
    """Set where the keys are only the state's, for lack of better."""

    def bindings(self, key: Key) -> dict[str, Value]:
        # An instance with no key stands for those of a new block whose keys are unseen.
        shown = derived("key", self.doubt) if key is None and self.doubt else key
        if self.repetition == "count":
            return {"count": {"index": shown}}
        if self.repetition == "for_each":
            return {"each": {"key": shown, "value": self.items[key]}}
        return {}

    def collect(self, values: Mapping[Key, Value]) -> Value:
        """The value that a reference to the whole block has."""
        if self.repetition in ("", "enabled"):
            return values.get(None)
        if self.doubt and None in self.items:
            return derived("instances", self.doubt, *values.values())
        if self.repetition == "count":
            return tuple(values.values())
        return {str(key): value for key, value in values.items()}

    def instance_in(self, whole: Value, key: Key) -> Value:
        """One instance's value, from what `collect` gave."""
        return whole if key is None or isinstance(whole, Unseen) else index(whole, key)


SINGLE = Expansion("", {None: None})


def repetition_of(body: Body) -> tuple[Repetition, Attribute | None]:
    if count := body.attributes.get("count"):
        return "count", count
    if for_each := body.attributes.get("for_each"):
        return "for_each", for_each
    if body.blocks and (enabled := body.lifecycle_setting("enabled")):
        return "enabled", enabled
    return "", None


def expansion_of(scope: Scope, repetition: Repetition, attribute: Attribute) -> Expansion | Unseen:
    try:
        return _expand(repetition, scope.attempt(attribute), scope.environment.limits.instances)
    except EvaluationError as error:
        return scope.failure(attribute.file, attribute.line, error)


def _expand(repetition: Repetition, value: Value, most: int) -> Expansion | Unseen:
    """Raises `EvaluationError` for what the engine refuses."""
    if isinstance(value, Unseen):
        return value
    if isinstance(value, Unknown) or (isinstance(value, SetValue) and holds_unknown(value)):
        raise UnknownInstancesError
    if repetition == "for_each":
        return _for_each(value)
    if value is None:
        raise EvaluationError(f"{repetition} is null")
    if repetition == "enabled":
        return Expansion(repetition, {None: None} if convert(value, BOOL) else {})
    count = convert(value, NUMBER)
    if not isinstance(count, int) or count < 0:
        raise EvaluationError("count is not a whole number of 0 or more")
    if count > most:
        raise too_many_instances(most)
    return Expansion(repetition, dict.fromkeys(range(count)))


def guessed(repetition: Repetition, hidden: Unseen, stored: Iterable[Key], *, are_kept: bool) -> Expansion:
    """Take the keys from the state. They `are_kept` where the same unseen value gave them."""
    kind = {"count": int, "for_each": str}.get(repetition, type(None))
    keys: list[Key] = sorted(key for key in stored if type(key) is kind)  # type: ignore[type-var]  # all of one type
    if not keys and not are_kept:
        keys = [None]
    return Expansion(repetition, {key: derived("index", hidden, key) for key in keys}, None if are_kept else hidden)


def too_many_instances(most: int) -> LimitError:
    return LimitError(f"the configuration has more than the limit of {most:,} instances")


def _for_each(value: Value) -> Expansion | Unseen:
    if isinstance(value, OpenObject) or (isinstance(value, SetValue) and holds_unseen(value)):
        return derived("keys", value)
    if isinstance(value, dict):
        return Expansion("for_each", {key: value[key] for key in sorted(value)})
    if value is None:
        raise EvaluationError("for_each is null")
    if isinstance(value, SetValue) and all(isinstance(item, str) for item in value):
        return Expansion("for_each", {str(item): item for item in value})
    raise EvaluationError("for_each is neither a map nor a set of strings")
