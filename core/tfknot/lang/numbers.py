"""Numbers. The engine computes in binary with 512 bits, and prints the shortest decimal that reads back the same."""

import decimal
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from tfknot.errors import LimitError
from tfknot.lang.errors import EvaluationError

Number: TypeAlias = int | Decimal

INFINITY = Decimal("Infinity")
MOST_DIGITS = 1000
_BITS = 512
_MOST_EXACT_DIGITS = 153
_SPELLING = re.compile(r"[+-]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[Ii]nf)")


class Float64(Decimal):
    """A result of `pow` or `log`, which the engine holds in 64 bits."""


class _NegativeZero(int):
    """It equals 0, and the engine prints it with its sign."""


NEGATIVE_ZERO = _NegativeZero()


def parse_number(text: str) -> Number:
    if not _SPELLING.fullmatch(text):
        raise EvaluationError("a number is required")
    try:
        return normal(Decimal(text))
    except decimal.InvalidOperation:
        raise _too_long() from None


def normal(number: Decimal | float) -> Number:
    """Whole numbers are always `int`, and others have no trailing zeros."""
    value = Decimal(repr(number)) if isinstance(number, float) else number
    if value.is_nan():
        raise EvaluationError("the result is not a number")
    if value.is_infinite():
        return value
    if value and abs(value.adjusted()) > MOST_DIGITS:
        raise _too_long()
    value = value.normalize(decimal.Context(prec=_MOST_EXACT_DIGITS + 7))
    return int(value) if value == value.to_integral_value() else value


def number_text(number: Number) -> str:
    if isinstance(number, int):
        return "-0" if number is NEGATIVE_ZERO else str(number)
    if number.is_infinite():
        return "+Inf" if number > 0 else "-Inf"
    return format(number, "f")


def whole(number: Number) -> int:
    if not isinstance(number, int) or not -(2**63) <= number < 2**63:
        raise EvaluationError("a whole number is required")
    return number


def calculate(operation: Callable[[Any, Any], Any], left: Number, right: Number) -> Number:
    """Add, subtract or multiply."""
    if isinstance(left, int) and isinstance(right, int):
        result: int = operation(left, right)
        if result.bit_length() < _BITS:
            return result
    if is_infinite(left) or is_infinite(right) or type(left) is type(right) is Float64:
        return normal(operation(float(Decimal(left)), float(Decimal(right))))
    return _shortest(_rounded(operation(binary(left), binary(right))))


def multiply(left: Number, right: Number) -> Number:
    return _signed(calculate(operator.mul, left, right), left, right)


def is_negative(number: Number) -> bool:
    return number < 0 or number is NEGATIVE_ZERO


def _signed(result: Number, left: Number, right: Number) -> Number:
    return NEGATIVE_ZERO if result == 0 and is_negative(left) != is_negative(right) else result


def divide(left: Number, right: Number) -> Number:
    if (left == 0 and right == 0) or (is_infinite(left) and is_infinite(right)):
        raise EvaluationError("zero cannot be divided by zero, nor infinity by infinity")
    if is_infinite(right):
        return 0
    if right == 0 or is_infinite(left):
        return INFINITY if (left > 0) == (not is_negative(right)) else -INFINITY
    return _signed(_shortest(_rounded(binary(left) / binary(right))), left, right)


def remainder(left: Number, right: Number) -> Number:
    """It has the sign of the left side."""
    if is_infinite(left) or is_infinite(right):
        raise EvaluationError("infinity has no remainder")
    if right == 0:
        return left
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) % abs(right) * (-1 if left < 0 else 1)
    times = int(_rounded(binary(left) / binary(right)))
    return _shortest(_rounded(binary(left) - _rounded(binary(right) * times)))


def negate(number: Number) -> Number:
    if number == 0 and number is not NEGATIVE_ZERO:
        return NEGATIVE_ZERO
    return -number if isinstance(number, int) else type(number)(number.copy_negate())


def is_infinite(number: Number) -> bool:
    return isinstance(number, Decimal) and number.is_infinite()


def binary(number: Number) -> Fraction:
    """The value that the engine holds for this number."""
    return Fraction(float(number)) if isinstance(number, Float64) else _rounded(Fraction(number))


def _rounded(exact: Fraction) -> Fraction:
    if exact.denominator == 1 and exact.numerator.bit_length() <= _BITS:
        return exact
    power = exact.numerator.bit_length() - exact.denominator.bit_length()
    if abs(exact) >= Fraction(2) ** power:
        power += 1
    unit = Fraction(2) ** (power - _BITS)
    return round(exact / unit) * unit


def _shortest(value: Fraction) -> Number:
    if value.denominator == 1 and value.numerator.bit_length() <= _BITS:
        return value.numerator
    digits = _MOST_EXACT_DIGITS
    while True:
        candidate = normal(decimal.Context(prec=digits).divide(value.numerator, value.denominator))
        if binary(candidate) == value:
            return candidate
        digits += 1


def _too_long() -> LimitError:
    return LimitError(f"a number has more than the limit of {MOST_DIGITS:,} digits before or after its point")
