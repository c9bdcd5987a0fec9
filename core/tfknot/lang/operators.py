"""Arithmetic, comparison and logic."""

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, cast

from tfknot.engine import Behaviour
from tfknot.lang.conversion import convert
from tfknot.lang.equality import UNKNOWN_BOOL, equal
from tfknot.lang.errors import EvaluationError
from tfknot.lang.numbers import INFINITY, Number, calculate, divide, multiply, negate, remainder
from tfknot.lang.types import BOOL, NUMBER, Type
from tfknot.lang.values import Unknown, Unseen, Value, derived

UNKNOWN_NUMBER = Unknown(NUMBER, not_null=True)
ARITHMETIC: dict[str, Callable[[Number, Number], Number]] = {
    "+": partial(calculate, operator.add),
    "-": partial(calculate, operator.sub),
    "*": multiply,
    "/": divide,
    "%": remainder,
}
_ORDER: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def operand(value: Value, kind: Type) -> Value:
    if value is None:
        raise EvaluationError("an operand or a condition must not be null")
    return convert(value, kind)


def unary(symbol: str, value: Value) -> Value:
    kind = BOOL if symbol == "!" else NUMBER
    value = operand(value, kind)
    if isinstance(value, Unknown):
        return Unknown(kind, not_null=True)
    if isinstance(value, Unseen):
        return derived(symbol, value, type=kind, not_null=True)
    return not value if symbol == "!" else negate(cast(Number, value))


def binary(symbol: str, left: Value, right: Value, behaviour: Behaviour) -> Value:
    if symbol == "==":
        return equal(left, right, behaviour)
    if symbol == "!=":
        return unary("!", equal(left, right, behaviour))
    left, right = operand(left, NUMBER), operand(right, NUMBER)
    if isinstance(left, (int, Decimal)) and isinstance(right, (int, Decimal)):
        return (ARITHMETIC.get(symbol) or _ORDER[symbol])(left, right)
    if not isinstance(left, Unknown) and not isinstance(right, Unknown):
        return derived(symbol, left, right, type=NUMBER if symbol in ARITHMETIC else BOOL, not_null=True)
    if symbol in ARITHMETIC:
        return UNKNOWN_NUMBER
    if behaviour.refines_unknowns:
        (left_least, left_most), (right_least, right_most) = bounds_of(left), bounds_of(right)
        if left_most < right_least or left_least > right_most:
            return _ORDER[symbol](left_least, right_least)
    return UNKNOWN_BOOL


def bounds_of(value: Value) -> tuple[Number, Number]:
    if isinstance(value, (int, Decimal)):
        return value, value
    return (isinstance(value, Unknown) and value.bounds) or (-INFINITY, INFINITY)


def logical(symbol: str, left: Value | EvaluationError, right: Value | EvaluationError, behaviour: Behaviour) -> Value:
    """A side that failed is given as its error, which does not matter where the other side decides."""
    deciding = symbol == "||"
    sides = [side if isinstance(side, EvaluationError) else convert(side, BOOL) for side in (left, right)]
    if behaviour.short_circuits and any(side is deciding or (side is None and not deciding) for side in sides):
        return deciding
    if behaviour.short_circuits and isinstance(sides[1], EvaluationError):
        if isinstance(sides[0], Unknown):
            return UNKNOWN_BOOL
        if isinstance(sides[0], Unseen):
            return sides[0]
    values = []
    for side in sides:
        if isinstance(side, EvaluationError):
            raise side
        values.append(operand(side, BOOL))
    return _combine(symbol, [value for value in values if value is not (not deciding)], behaviour)


def _combine(symbol: str, values: list[Value], behaviour: Behaviour) -> Value:
    """`values` lacks those that change nothing, such as the `true` of `true && x`."""
    deciding = symbol == "||"
    hidden = [value for value in values if isinstance(value, Unseen)]
    if any(isinstance(value, Unknown) for value in values):
        may_be_decided = hidden and behaviour.short_circuits
        return derived(symbol, *values, type=BOOL, not_null=True) if may_be_decided else UNKNOWN_BOOL
    if not values:
        return not deciding
    if len(hidden) < len(values) and not any(value.may_be_unknown for value in hidden):
        return deciding
    return values[0] if len(values) == 1 else derived(symbol, *values, type=BOOL, not_null=True)
