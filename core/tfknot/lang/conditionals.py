"""`condition ? a : b`. Both results decide the type, whichever is chosen."""

from typing import cast

from msgspec import Struct

from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.numbers import INFINITY, Number
from tfknot.lang.operators import bounds_of, operand
from tfknot.lang.types import ANY, BOOL, NUMBER, ListType, MapType, SetType, Type
from tfknot.lang.unification import type_of, unify
from tfknot.lang.values import (
    ListValue,
    MapValue,
    SetValue,
    Unknown,
    Unseen,
    Value,
    derived,
    holds_unknown,
    identical,
    is_known,
)

FAILED: Value = ("\0failed",)
"""Stands in a fingerprint for a part that has no value."""


class ConditionalResult(Struct, frozen=True):
    """What one branch of a conditional gave: a value or an error."""

    outcome: Value | EvaluationError
    """An error matters only if the branch is chosen."""
    type: Type = ANY
    """That of a null or of a result that failed."""

    @property
    def typed_value(self) -> Value:
        if isinstance(self.outcome, EvaluationError) or (self.outcome is None and self.type is not ANY):
            return Unknown(self.type)
        return self.outcome


def choose(
    environment: Environment, condition: Value, if_true: ConditionalResult, if_false: ConditionalResult
) -> Value:
    then, otherwise = if_true.outcome, if_false.outcome
    if type(condition) is bool and type(then) is type(otherwise) and isinstance(then, (str, int)):
        return then if condition else cast(Value, otherwise)
    first, second = if_true.typed_value, if_false.typed_value
    kind = _result_type(environment, first, second)
    condition = operand(condition, BOOL)
    if isinstance(condition, Unknown):
        return _either(first, second, kind) if environment.behaviour.refines_unknowns else Unknown(kind)
    if isinstance(condition, Unseen):
        results = [FAILED if isinstance(side, EvaluationError) else _fitted(side, kind) for side in (then, otherwise)]
        is_settled = not condition.may_be_unknown or holds_unknown(results[0])
        if is_settled and results[0] is not FAILED and identical(*results):
            return results[0]
        return derived("if", condition, *results, type=kind, not_null=all(map(is_not_null, results)))
    chosen = then if condition else otherwise
    if isinstance(chosen, EvaluationError):
        raise chosen
    return _fitted(chosen, kind)


def _fitted(value: Value, kind: Type) -> Value:
    return value if kind is ANY or type_of(value) == kind else convert(value, kind)


def _result_type(environment: Environment, first: Value, second: Value) -> Type:
    if first is None or second is None:
        return type_of(second if first is None else first)
    earlier: tuple[Value, Type] | None = environment.memory.recall(("either", id(second)), first)
    if earlier:
        return earlier[1]
    types = type_of(first), type_of(second)
    if types[0] is ANY or types[1] is ANY:
        return ANY
    try:
        kind = unify(types)
    except EvaluationError:
        raise EvaluationError("the two results of a conditional have no type in common") from None
    length = sum(len(side) for side in (first, second) if isinstance(side, (tuple, dict)))
    if length > 32:
        environment.memory.keep(("either", id(second)), first, (second, kind), 32)
    return kind


def is_not_null(value: Value) -> bool:
    return value.not_null if isinstance(value, (Unknown, Unseen)) else value is not None


def _either(first: Value, second: Value, kind: Type) -> Value:
    if first is None and second is None:
        return None
    if kind is ANY:
        return Unknown()
    not_null = is_not_null(first) and is_not_null(second)
    if type_of(first) != type_of(second) or not (kind is NUMBER or isinstance(kind, (ListType, SetType, MapType))):
        return Unknown(kind, not_null)
    ranges = [(bounds_of if kind is NUMBER else length_bounds)(side) for side in (first, second)]
    return bounded(kind, not_null, min(least for least, _ in ranges), max(most for _, most in ranges))


def length_bounds(value: Value) -> tuple[Number, Number]:
    if isinstance(value, SetValue) and not is_known(value):
        return 1, len(value)
    if isinstance(value, (tuple, dict)):
        return len(value), len(value)
    return (isinstance(value, Unknown) and value.bounds) or (0, INFINITY)


def bounded(kind: Type, not_null: bool, least: Number, most: Number) -> Value:
    """A number or a collection within bounds. Where they meet, the engine takes that much as known."""
    if not_null and least == most:
        if kind is NUMBER:
            return least
        if isinstance(kind, ListType):
            return ListValue([Unknown(kind.element)] * int(least), kind.element)
        if isinstance(kind, SetType) and least <= 1:
            return SetValue([Unknown(kind.element)] * int(least), kind.element)
        if isinstance(kind, MapType) and least == 0:
            return MapValue({}, kind.element)
    return Unknown(kind, not_null, bounds=(least, most))
