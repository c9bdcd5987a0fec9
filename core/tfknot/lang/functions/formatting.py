"""`format` and `formatlist`, which follow Go's printf."""

import decimal
import re
from decimal import Decimal

from tfknot.lang.concatenation import concatenate, unknown_string
from tfknot.lang.conversion import convert, hidden_order
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.encodings import json_text
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.functions.strings import characters
from tfknot.lang.numbers import Number, binary, is_infinite, is_negative
from tfknot.lang.quoting import json_quote
from tfknot.lang.types import ANY, BOOL, NUMBER, STRING, ListType, Primitive
from tfknot.lang.values import ListValue, Unknown, Unseen, Value, derived, holds_unknown, holds_unseen

_PIECE = re.compile(
    r"(?P<text>[^%]+)|%(?P<percent>%)"
    r"|%(?P<flags>[-+#0 ]*+)(?P<width>[0-9]{0,18})(?:\.(?P<precision>[0-9]{0,18}))?"
    r"(?:\[(?P<position>[1-9][0-9]{0,8})\])?(?P<verb>[vtbdoxXeEfgGsq])|%"
)
_BASE_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X", "d": ""}
_EXACT = decimal.Context(prec=6000)


@builtin("format", STRING, rest=ANY, returns=STRING, needs="nothing", takes_null=True, takes_environment=True)
def _format(environment: Environment, pattern: Value, *arguments: Value) -> Value:
    if isinstance(pattern, (Unknown, Unseen)):
        raise HiddenResultError
    if not isinstance(pattern, str):
        raise EvaluationError("the format must not be null")
    if any(map(holds_unknown, arguments)):
        start, percent, _ = pattern.partition("%")
        return unknown_string(start if percent else "")
    parts: list[Value] = []
    position = highest = 0
    for piece in _PIECE.finditer(pattern):
        environment.budget.spend(1)
        if not piece["verb"]:
            if not (text := piece["text"] or piece["percent"]):
                raise EvaluationError("the format is not valid")
            parts.append(text)
            continue
        position = int(piece["position"] or position + 1)
        highest = max(highest, position)
        if position > len(arguments):
            raise EvaluationError("there are too few arguments for the format")
        parts.append(_formatted(environment, piece, arguments[position - 1]))
    if highest < len(arguments):
        raise EvaluationError("there are too many arguments for the format")
    return concatenate(environment, parts)


def _formatted(environment: Environment, piece: re.Match[str], value: Value) -> Value:
    if holds_unseen(value):
        return value if piece[0] == "%s" else derived("format", piece[0], value, type=STRING, not_null=True)
    verb, flags, width = piece["verb"], piece["flags"], int(piece["width"] or 0)
    precision = None if piece["precision"] is None else int(piece["precision"] or 0)
    environment.budget.make_string(width + (precision or 0))
    if value is None:
        # With `%v` the result depends on the null's type, and on the engine's version.
        raise NotUnderstoodError if verb == "v" else EvaluationError("a null value cannot be formatted")
    if verb == "t":
        return str(convert(convert(value, BOOL), STRING))
    if verb not in "vsq":
        number = convert(value, NUMBER)
        assert isinstance(number, (int, Decimal))
        return _number(number, verb, flags, width, precision)
    if verb == "v":
        text = _plainly(environment, value, as_json="#" in flags)
    else:
        text = str(convert(value, STRING))
        text = "".join(characters(text)[:precision]) if precision else text
        text = json_quote(text) if verb == "q" else text
    environment.budget.make_string(len(text))
    padding = ("0" if "0" in flags else " ") * (width and width - len(characters(text)))
    return text + padding if "-" in flags else padding + text


def _plainly(environment: Environment, value: Value, as_json: bool) -> str:
    if as_json or isinstance(value, bool) or not isinstance(value, (str, int, Decimal)):
        return json_text(environment, value)
    return value if isinstance(value, str) else _number(value, "g", "", 0, None)


def _number(number: Number, verb: str, flags: str, width: int, precision: int | None) -> str:
    if is_infinite(number):
        raise NotUnderstoodError
    is_signed = number < 0 if verb in _BASE_PREFIXES else is_negative(number)
    sign = "-" if is_signed else "+" if "+" in flags else " " if " " in flags else ""
    pads_with_zeros = "0" in flags and "-" not in flags
    if verb in _BASE_PREFIXES:
        if not isinstance(number, int):
            raise EvaluationError("a whole number is required")
        if number == 0 and precision == 0:
            return ""
        sign += _BASE_PREFIXES[verb] if "#" in flags else ""
        digits = format(abs(number), verb).zfill(precision or 0)
        pads_with_zeros &= precision is None
    else:
        digits = _fraction(number, verb.lower(), precision)
        digits = digits.upper() if verb.isupper() else digits
        pads_with_zeros = "0" in flags
    if pads_with_zeros:
        return sign + digits.zfill(width - len(sign))
    return (sign + digits).ljust(width) if "-" in flags else (sign + digits).rjust(width)


def _fraction(number: Number, verb: str, precision: int | None) -> str:
    """Without its sign. What is rounded is the engine's binary value, so a final 5 can go either way."""
    if verb == "g" and precision is None:
        return _general(Decimal(number).copy_abs(), 6)
    held = abs(binary(number))
    exact = _EXACT.divide(held.numerator, held.denominator)
    places = 6 if precision is None else precision
    if verb == "g":
        return _general(decimal.Context(prec=places or 1).plus(exact), places or 1)
    return format(exact, f".{places}f") if verb == "f" else _scientific(exact, f".{places}e")


def _general(number: Decimal, most_digits: int) -> str:
    number = number.normalize(_EXACT)
    return format(number, "f") if -4 <= number.adjusted() < most_digits else _scientific(number, "e")


def _scientific(number: Decimal, style: str) -> str:
    digits, _, exponent = format(number, style).partition("e")
    return f"{digits}e{int(exponent) if number else 0:+03d}"


@builtin(
    "formatlist", STRING, rest=ANY, returns=ListType(STRING), needs="nothing", takes_null=True, takes_environment=True
)
def _formatlist(environment: Environment, pattern: Value, *arguments: Value) -> Value:
    if isinstance(pattern, (Unknown, Unseen)) or any(map(_has_hidden_length, arguments)):
        raise HiddenResultError
    lengths = {len(argument) for argument in arguments if isinstance(argument, tuple)}
    if len(lengths) > 1:
        raise EvaluationError("the lists differ in length")
    results = []
    for number in range(lengths.pop() if lengths else 1):
        row = [argument[number] if isinstance(argument, tuple) else argument for argument in arguments]
        is_unknown = any(map(holds_unknown, row))
        results.append(Unknown(STRING, not_null=True) if is_unknown else _format(environment, pattern, *row))
    return ListValue(results, STRING)


def _has_hidden_length(value: Value) -> bool:
    if isinstance(value, (Unknown, Unseen)):
        return value.type is ANY or not isinstance(value.type, Primitive)
    return hidden_order(value) is not None
