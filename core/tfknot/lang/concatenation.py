"""Joins strings of which some may be unknown or unseen."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, takewhile

from tfknot.hcl.scanner import composed
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import STRING
from tfknot.lang.values import Unknown, Unseen, Value, derived

_MOST_PARTS_KEPT = 64
_LONGEST_PREFIX = 128
_ENDS_A_CHARACTER = frozenset("-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'")


def concatenate(environment: Environment, values: Iterable[Value]) -> str | Unknown | Unseen:
    parts = [value if type(value) is str else _as_text(value) for value in values]
    texts = [part for part in parts if isinstance(part, str)]
    environment.budget.make_string(sum(map(len, texts)))
    if len(texts) == len(parts):
        return composed("".join(texts))
    if any(isinstance(part, Unknown) for part in parts):
        return unknown_string("".join(map(str, takewhile(lambda part: isinstance(part, str), parts))))
    merged = _merged([part for part in parts if not isinstance(part, Unknown)])
    if len(merged) == 1 and isinstance(merged[0], Unseen):
        return replace(merged[0], not_null=True)
    result = derived("join", *merged, type=STRING, not_null=True)
    length = sum(len(part) for part in merged if isinstance(part, str))
    environment.budget.make_string(length)
    return replace(result, parts=tuple(merged)) if len(merged) <= _MOST_PARTS_KEPT else result


def unknown_string(start: str) -> Unknown:
    """The engine drops the last character of a prefix where what follows could combine with it."""
    prefix = start[:_LONGEST_PREFIX]
    return Unknown(STRING, not_null=True, prefix=prefix if prefix[-1:] in _ENDS_A_CHARACTER else prefix[:-1])


def _as_text(value: Value) -> str | Unknown | Unseen:
    text = value if isinstance(value, Unknown) else convert(value, STRING)
    if not isinstance(text, (str, Unknown, Unseen)):
        raise EvaluationError("a null value cannot be part of a string")
    return text


def _merged(parts: list[str | Unseen]) -> list[str | Unseen]:
    flat = [inner for part in parts if part != "" for inner in getattr(part, "parts", ()) or [part]]
    merged: list[str | Unseen] = []
    for is_text, run in groupby(flat, lambda part: isinstance(part, str)):
        items = list(run)
        merged += ["".join(map(str, items))] if is_text else items
    return merged
