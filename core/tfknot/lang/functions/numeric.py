"""Functions on numbers."""

import math
import operator
import string
from collections.abc import Callable
from decimal import Decimal
from functools import partial, reduce

from tfknot.errors import LimitError
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.lists import sequence
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.numbers import MOST_DIGITS, Float64, Number, calculate, is_infinite, is_negative, negate, normal, whole
from tfknot.lang.operators import operand
from tfknot.lang.types import ANY, NUMBER
from tfknot.lang.values import Value

_DIGITS = string.digits + string.ascii_lowercase + string.ascii_uppercase


@builtin("abs", NUMBER, returns=NUMBER)
def _abs(number: Number) -> Number:
    return negate(number) if is_negative(number) else number


def _rounded(direction: Callable[[Number], int], number: Number) -> Number:
    return number if is_infinite(number) else direction(number)


builtin("ceil", NUMBER, returns=NUMBER)(partial(_rounded, math.ceil))
builtin("floor", NUMBER, returns=NUMBER)(partial(_rounded, math.floor))
builtin("max", NUMBER, rest=NUMBER, returns=NUMBER)(lambda *numbers: max(numbers))
builtin("min", NUMBER, rest=NUMBER, returns=NUMBER)(lambda *numbers: min(numbers))


@builtin("signum", NUMBER, returns=NUMBER)
def _signum(number: Number) -> int:
    return (whole(number) > 0) - (number < 0)


@builtin("sum", ANY, returns=NUMBER)
def _sum(items: Value) -> Value:
    terms = [operand(item, NUMBER) for item in sequence(items, sets=True)]
    if not terms:
        raise EvaluationError("the list is empty")
    return reduce(partial(calculate, operator.add), [term for term in terms if isinstance(term, (int, Decimal))])


@builtin("pow", NUMBER, NUMBER, returns=NUMBER)
def _pow(base: Number, power: Number) -> Number:
    """The engine computes it in 64 bits, by squaring. Other ways differ in the last digit."""
    if not isinstance(power, int) and power != Decimal("0.5"):
        raise NotUnderstoodError
    try:
        if not isinstance(power, int):
            return _from_float(math.sqrt(base))
        result, square = 1.0, float(base)
        for bit in reversed(f"{abs(power):b}"):
            result, square = result * square if bit == "1" else result, square * square
        return _from_float(1 / result if power < 0 else result)
    except ValueError:
        raise EvaluationError("the result is not a number") from None
    except ArithmeticError:
        raise NotUnderstoodError from None


@builtin("log", NUMBER, NUMBER, returns=NUMBER)
def _log(number: Number, base: Number) -> Number:
    if number < 0 or base < 0:
        raise EvaluationError("the result is not a number")
    try:
        return _from_float(math.log(float(number)) / math.log(float(base)))
    except (ValueError, ArithmeticError):
        raise NotUnderstoodError from None


def _from_float(result: float) -> Number:
    if abs(result) > 2**53:
        raise NotUnderstoodError
    number = normal(result)
    return number if isinstance(number, int) else Float64(number)


@builtin("parseint", ANY, NUMBER, returns=NUMBER)
def _parseint(text: Value, base: Number) -> int:
    if not isinstance(text, str) or not 2 <= whole(base) <= len(_DIGITS):
        raise EvaluationError("a string and a base from 2 to 62 are required")
    if len(text) > MOST_DIGITS:
        raise LimitError(f"a number has more than the limit of {MOST_DIGITS:,} digits")
    digits = text[1:] if text.startswith(("+", "-")) else text
    values = [_DIGITS.find(digit, 0, whole(base)) for digit in (digits.lower() if base <= 36 else digits)]
    if not values or -1 in values:
        raise EvaluationError("the string is not a whole number in that base")
    number = reduce(lambda total, value: total * whole(base) + value, values)
    return -number if text.startswith("-") else number
