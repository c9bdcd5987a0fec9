"""The JSON syntax of configuration (`.tf.json`)."""

import bisect
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec

from tfknot.errors import InvalidSyntaxError, LimitError
from tfknot.hcl.expressions import Expression, Literal, Object, Tuple
from tfknot.hcl.outline import outline
from tfknot.hcl.parser import parse_template
from tfknot.hcl.scanner import composed, too_many_tokens
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import called_functions
from tfknot.options import Limits

# JSON does not mark blocks, so the ones that the engine defines are listed: parent type -> type -> label count.
_RESOURCE = {"lifecycle": 0, "provisioner": 1, "connection": 0, "dynamic": 1}
_CONDITIONS = {"precondition": 0, "postcondition": 0}
_BLOCKS: dict[str, dict[str, int]] = {
    "": {"resource": 2, "data": 2, "ephemeral": 2, "module": 1, "provider": 1, "variable": 1, "output": 1, "check": 1}
    | {"action": 2}
    | dict.fromkeys(("locals", "terraform", "moved", "removed", "import"), 0),
    "resource": _RESOURCE,
    "data": _RESOURCE,
    "ephemeral": _RESOURCE,
    "provider": {"assume_role": 0, "dynamic": 1},
    "lifecycle": _CONDITIONS | {"action_trigger": 0},
    "module": {"lifecycle": 0},
    "action": {"config": 0},
    "config": {"dynamic": 1},
    "output": _CONDITIONS,
    "variable": {"validation": 0},
    "check": {"data": 2, "assert": 0},
    "provisioner": {"connection": 0},
    "terraform": {"required_providers": 0, "backend": 1, "cloud": 0},
    "cloud": {"workspaces": 0},
    "removed": {"lifecycle": 0},
    "dynamic": {"content": 0},
    "content": {"dynamic": 1},
}
_LITERAL_ARGUMENTS = {"variable": {"default", "description", "type"}, "output": {"description"}}
_LITERAL_BLOCKS = frozenset({"backend", "cloud", "workspaces", "tfvars"})
_MARK = re.compile(r"[-+*/%.(!?<>=&|\n]")
_STRING = re.compile(rb'"((?:[^"\\]|\\.)*+)"')


class _Object(list[tuple[str, Any]]):
    """A JSON object's members in order. A name can repeat, once for each block of that type."""


def parse_tfvars_json(source: bytes, file: str, limits: Limits) -> Body:
    """A `.tfvars.json` file. It has no blocks, and its strings are not templates."""
    return parse_hcl_json(source, file, limits, "tfvars")


def parse_hcl_json(source: bytes, file: str, limits: Limits, kind: str = "") -> Body:
    # Each of these marks comes with a value, or with the parts of an interpolation.
    tokens = 2 * sum(map(source.count, (b",", b":", b"[", b"{")))
    if tokens > limits.tokens:
        raise too_many_tokens(file, limits)
    try:
        # Only the first decoder is strict about text and numbers, and only the second keeps repeated names.
        msgspec.json.decode(source)
        document = json.loads(source, object_pairs_hook=_Object, parse_float=Decimal)
    except (msgspec.DecodeError, ValueError, ArithmeticError):
        raise InvalidSyntaxError(file, 0, "this is not valid JSON") from None
    if not isinstance(document, _Object):
        raise InvalidSyntaxError(file, 0, "the top level must be an object")
    top = _Reader(source, file, limits).body(kind, (), document, 0)
    top.tokens = tokens
    return top


class _Reader:
    """Finds each key's line by following the file in order, since the JSON decoder keeps no positions."""

    def __init__(self, source: bytes, file: str, limits: Limits) -> None:
        self._file = file
        self._limits = limits
        self._newlines = [match.start() for match in re.finditer(b"\n", source)]
        self._offsets: dict[bytes, list[int]] = defaultdict(list)
        for match in _STRING.finditer(source):
            self._offsets[match[1]].append(match.start())
        self._position = -1
        self._template_marks = 0

    def body(self, kind: str, labels: tuple[str, ...], fields: _Object, depth: int) -> Body:
        self._check(depth)
        body = Body(kind, labels, self._file, self._line)
        for name, value in fields:
            self._advance(name)
            if name in _BLOCKS.get(kind, ()):
                body.blocks.extend(self._blocks(name, (), _BLOCKS[kind][name], value, depth + 1))
            elif name != "//":
                line = self._line
                literal = kind in _LITERAL_BLOCKS or name in _LITERAL_ARGUMENTS.get(kind, ())
                expression = self._expression(value, depth + 1, literal)
                shape = None if value is None else outline(expression, line)
                functions = frozenset(called_functions(expression))
                body.attributes[name] = Attribute(shape, self._file, line, expression, functions=functions)
        return body

    def _blocks(self, kind: str, labels: tuple[str, ...], label_count: int, value: Any, depth: int) -> Iterator[Body]:
        for fields in value if type(value) is list else [value]:
            if not isinstance(fields, _Object):
                continue
            if len(labels) == label_count:
                yield self.body(kind, labels, fields, depth)
                continue
            for label, inner in fields:
                self._advance(label)
                if label != "//":
                    yield from self._blocks(kind, (*labels, label), label_count, inner, depth)

    def _expression(self, value: Any, depth: int, literal: bool) -> Expression:
        self._check(depth)
        if isinstance(value, _Object):
            items = []
            for name, item in value:
                self._advance(name)
                items.append((self._expression(name, depth, literal), self._expression(item, depth + 1, literal)))
            return Object(tuple(items))
        if isinstance(value, list):
            return Tuple(tuple([self._expression(item, depth + 1, literal) for item in value]))
        if not isinstance(value, str):
            return Literal(value)
        if not literal and ("${" in value or "%{" in value):
            # A string is one value to the JSON decoder, whatever number of tokens it holds.
            self._template_marks += len(_MARK.findall(value)) if len(value) < self._limits.tokens else len(value)
            if self._template_marks > self._limits.tokens:
                raise too_many_tokens(self._file, self._limits)
            return parse_template(value, self._file, self._limits, self._line)
        return Literal(composed(value))

    def _check(self, depth: int) -> None:
        if depth > (most := self._limits.nesting):
            raise LimitError(f"{self._file}, line {self._line}: nested deeper than the limit of {most}")

    def _advance(self, name: str) -> None:
        offsets = self._offsets.get(name.encode(errors="replace"), [])
        following = bisect.bisect_right(offsets, self._position)
        if following < len(offsets):
            self._position = offsets[following]

    @property
    def _line(self) -> int:
        return bisect.bisect_right(self._newlines, self._position) + 1
