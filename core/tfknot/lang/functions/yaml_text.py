"""YAML. PyYAML reads and writes the syntax; what a scalar means follows the engine."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from tfknot.errors import LimitError
from tfknot.hcl.scanner import composed
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.numbers import INFINITY, parse_number
from tfknot.lang.types import ANY, STRING
from tfknot.lang.values import Value, summary

_WORDS: dict[str, Value] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INFINITY = re.compile(r"[-+]?\.(?:inf|Inf|INF)")
_DECIMAL = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0o[0-7]{1,20}|0x[0-9a-fA-F]{1,15}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:Z|[-+](?!00:00)[0-9]{2}:[0-9]{2})")
# Other spellings of numbers and times, which differ between versions of the engine.
_DOUBTFUL = re.compile(
    r"[-+]?0[xob][0-9a-fA-F_]+|[-+]?[0-9][0-9.]*+_[0-9_.]*|\.(?:nan|NaN|NAN)"
    r"|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].*)?"
)
_STEPS_PER_NODE = 4


@builtin("yamldecode", STRING, takes_environment=True)
def _yamldecode(environment: Environment, text: str) -> Value:
    import yaml

    try:
        return _Decoder(environment, yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).document()
    except yaml.YAMLError:
        raise EvaluationError("the string is not valid YAML") from None


class _Decoder:
    def __init__(self, environment: Environment, events: Iterator[Any]) -> None:
        self._environment = environment
        self._events = events
        self._anchors: dict[str, Value] = {}

    def document(self) -> Value:
        next(self._events)
        if _kind(next(self._events)) != "DocumentStart":
            raise NotUnderstoodError
        value = self._node(next(self._events), 0)
        next(self._events)
        if _kind(next(self._events)) != "StreamEnd":
            raise EvaluationError("the string holds more than one YAML document")
        return value

    def _node(self, event: Any, depth: int) -> Value:
        self._environment.budget.spend(_STEPS_PER_NODE)
        if depth > self._environment.limits.nesting:
            raise LimitError(f"a value is nested deeper than the limit of {self._environment.limits.nesting}")
        kind = _kind(event)
        if kind == "Alias":
            if event.anchor not in self._anchors:
                raise EvaluationError("a YAML alias has no anchor")
            return self._anchors[event.anchor]
        if kind == "Scalar":
            value = _scalar(event)
        elif event.tag:
            raise NotUnderstoodError
        elif kind == "SequenceStart":
            value = tuple([self._node(inner, depth + 1) for inner in self._until("SequenceEnd")])
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = self._environment.checked(value)
        return value

    def _until(self, ender: str) -> Iterator[Any]:
        while _kind(event := next(self._events)) != ender:
            yield event

    def _mapping(self, depth: int) -> dict[str, Value]:
        result: dict[str, Value] = {}
        for event in self._until("MappingEnd"):
            key = convert(self._node(event, depth), STRING)
            value = self._node(next(self._events), depth)
            if not isinstance(key, str):
                raise EvaluationError("a YAML key must not be null")
            if key != "<<" or getattr(event, "style", None):
                result[key] = value
            elif isinstance(value, dict):
                self._environment.budget.spend(len(value))
                result.update(value)
            else:
                raise NotUnderstoodError
        return result


def _kind(event: object) -> str:
    return type(event).__name__.removesuffix("Event")


def _scalar(event: Any) -> Value:
    text: str = event.value
    if event.tag and event.tag != "tag:yaml.org,2002:str":
        raise NotUnderstoodError
    if event.style or event.tag:
        return composed(text)
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if _DECIMAL.fullmatch(text):
        return parse_number(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _INFINITY.fullmatch(text):
        return -INFINITY if text.startswith("-") else INFINITY
    if _DATE.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text).isoformat() + "Z"
        return text
    if _DOUBTFUL.fullmatch(text) and not _TIME.fullmatch(text):
        raise NotUnderstoodError
    return composed(text)


@builtin("yamlencode", ANY, returns=STRING, takes_null=True, takes_environment=True)
def _yamlencode(environment: Environment, value: Value) -> str:
    import yaml

    found = summary(value)
    environment.budget.make_string(found.size)
    environment.budget.spend(found.size * found.depth // 16)
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *_events(yaml, value)]
    events += [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    # Only libyaml, which the engine's writer was ported from, folds long lines at the same places.
    if not yaml.__with_libyaml__:
        raise NotUnderstoodError
    text: str = yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True)
    text = text.removesuffix("...\n") if text.endswith("\n...\n") else text
    return text if isinstance(value, (str, tuple, dict)) else text + "...\n"


def _events(yaml: Any, value: Value) -> Iterator[Any]:
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key in sorted(value):
            yield from _events(yaml, key)
            yield from _events(yaml, value[key])
        yield yaml.MappingEndEvent()
    elif isinstance(value, tuple):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(yaml, item)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, str):
        yield yaml.ScalarEvent(None, None, (True, True), value, style="|" if "\n" in value else '"')
    else:
        text = "null" if value is None else str(convert(value, STRING)).replace("Inf", ".Inf")
        yield yaml.ScalarEvent(None, None, (True, True), text)
