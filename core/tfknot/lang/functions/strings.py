"""Functions on strings. Lengths and positions count what a reader sees as one character."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import partial

from tfknot.lang.concatenation import concatenate
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.numbers import Number, whole
from tfknot.lang.types import BOOL, NUMBER, STRING, ListType
from tfknot.lang.values import ListValue, Unknown, Value, holds_unknown

# Python also counts the four separators from \x1c as spaces, and Go does not.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def characters(text: str) -> Sequence[str]:
    """Grapheme clusters."""
    if text.isascii() and "\r\n" not in text:
        return text
    import regex

    return list(regex.findall(r"\X", text))


def _cased(change: Callable[[str], str], text: str) -> str:
    """Go maps one letter to one letter, so "ß" has no upper case."""
    if text.isascii():
        return change(text)
    return "".join(new if len(new := change(old)) == 1 else "i" if new == "i\u0307" else old for old in text)


@builtin("title", STRING, returns=STRING)
def _title(text: str) -> str:
    pairs = zip(" " + text, text, strict=False)
    return "".join(_cased(str.title, letter) if _separates_words(before) else letter for before, letter in pairs)


def _separates_words(character: str) -> bool:
    return not (character.isalnum() or character == "_") if character.isascii() else character in _SPACES


builtin("upper", STRING, returns=STRING)(partial(_cased, str.upper))
builtin("lower", STRING, returns=STRING)(partial(_cased, str.lower))
builtin("chomp", STRING, returns=STRING)(lambda text: text.rstrip("\r\n"))
builtin("strrev", STRING, returns=STRING)(lambda text: "".join(reversed(characters(text))))
builtin("trimspace", STRING, returns=STRING)(lambda text: text.strip(_SPACES))
builtin("trim", STRING, STRING, returns=STRING)(lambda text, cutset: text.strip("".join(set(cutset))))
builtin("trimprefix", STRING, STRING, returns=STRING)(str.removeprefix)
builtin("trimsuffix", STRING, STRING, returns=STRING)(str.removesuffix)
builtin("endswith", STRING, STRING, returns=BOOL)(str.endswith)
builtin("strcontains", STRING, STRING, returns=BOOL)(str.__contains__)


@builtin("startswith", STRING, STRING, returns=BOOL, needs="nothing", takes_environment=True)
def _startswith(environment: Environment, text: Value, prefix: Value) -> Value:
    if isinstance(text, str) and isinstance(prefix, str):
        return text.startswith(prefix)
    is_refined = environment.behaviour.refines_unknowns
    if is_refined and isinstance(text, Unknown) and isinstance(prefix, str) and len(text.prefix) >= len(prefix):
        return text.prefix.startswith(prefix)
    raise HiddenResultError


@builtin("substr", STRING, NUMBER, NUMBER, returns=STRING)
def _substr(text: str, offset: Number, length: Number) -> str:
    rest = characters(text)[whole(offset) :]
    # With a negative offset, the engine reads a length of 0 as "to the end".
    return "".join(rest if whole(length) < 0 or (offset < 0 and length == 0) else rest[: whole(length)])


@builtin("indent", NUMBER, STRING, returns=STRING, takes_environment=True)
def _indent(environment: Environment, spaces: Number, text: str) -> str:
    if whole(spaces) < 0:
        raise EvaluationError("the number of spaces must not be negative")
    environment.budget.make_string(len(text) + whole(spaces) * max(1, text.count("\n")))
    return text.replace("\n", "\n" + " " * whole(spaces))


@builtin("split", STRING, STRING, returns=ListType(STRING), takes_environment=True)
def _split(environment: Environment, separator: str, text: str) -> Value:
    environment.budget.make_collection(text.count(separator))
    return ListValue(text.split(separator) if separator else text, STRING)


@builtin(
    "join", STRING, ListType(STRING), rest=ListType(STRING), returns=STRING, needs="shapes", takes_environment=True
)
def _join(environment: Environment, separator: str, *lists: ListValue) -> Value:
    if any(map(holds_unknown, lists)):
        raise HiddenResultError
    parts = [part for items in lists for item in items for part in (separator, item)]
    environment.budget.spend(len(parts))
    return concatenate(environment, parts[1:])


@builtin("basename", STRING, returns=STRING)
def _basename(path: str) -> str:
    return (posixpath.basename(path.rstrip("/")) or "/") if path else "."


@builtin("dirname", STRING, returns=STRING)
def _dirname(path: str) -> str:
    return clean_path(posixpath.dirname(path))


def clean_path(path: str) -> str:
    return re.sub("^//", "/", posixpath.normpath(path))
