"""A root module's files, cut into the pieces that can go to a part one by one, each with its comments."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from tfknot.errors import InputError
from tfknot.hcl.syntax import Body, Span
from tfknot.hcl.uses import Found, found_in
from tfknot.options import Limits
from tfknot.readers.configuration.merging import declared_name, local_block
from tfknot.readers.configuration.parsing import parse_file

_UNNAMED = frozenset({"terraform", "moved", "import", "removed"})
_REST_OF_LINE = re.compile(rb"[ \t]*+(?:(?:#|//)[^\n]*+)?\r?(?:\n|\Z)")


@dataclass(eq=False, repr=False)
class Piece:
    """A top-level block, or one local value. An override file gives a second piece of the same name."""

    kind: str
    name: str
    body: Body
    source: bytes = b""
    """The whole file, in the native syntax."""
    span: Span = Span(0, 0)  # noqa: RUF009 - immutable
    frame: tuple[Span, Span] | None = None
    """The text before the first and after the last value of its `locals` block."""
    fields: dict[str, Any] | None = None
    """Its body, in the JSON syntax."""

    @cached_property
    def found(self) -> Found:
        return found_in(self.body)

    @property
    def origin(self) -> str:
        return f"{self.body.file}:{self.body.line}"


def read_pieces(file: str, source: bytes, limits: Limits) -> list[Piece]:
    top = parse_file(source, file, limits)
    for name, attribute in top.attributes.items():
        raise InputError(f"{file}, line {attribute.line}: tfknot cannot split a file with the unknown setting {name}")
    return list(_json_pieces(top, source) if file.endswith(".json") else _native_pieces(top, source))


def with_comments(source: bytes, spans: list[Span], start: int) -> list[Span]:
    """Widen each span over all that lies before it, and over the rest of its last line."""
    widened = []
    for span in spans:
        rest = _REST_OF_LINE.match(source, span.end)
        widened.append(Span(start, rest.end() if rest else span.end))
        start = widened[-1].end
    return widened


def read_json(source: bytes, file: str) -> Any:
    def once_each(members: list[tuple[str, Any]]) -> dict[str, Any]:
        if len({name for name, _ in members if name != "//"}) < sum(name != "//" for name, _ in members):
            raise InputError(f"{file}: an object has the same key twice. Write repeated blocks as a list")
        return dict(members)

    return json.loads(source, object_pairs_hook=once_each, parse_float=Decimal)


def _native_pieces(top: Body, source: bytes) -> Iterator[Piece]:
    spans = with_comments(source, [block.span for block in top.blocks], 0)
    if spans:
        spans[-1] = Span(spans[-1].start, len(source))
    for position, (block, span) in enumerate(zip(top.blocks, spans, strict=True)):
        if block.type != "locals":
            yield Piece(block.type, _name(block, position), block, source, span)
        elif block.attributes:
            opening = Span(span.start, source.index(b"{", block.span.start) + 1)
            head, *values = with_comments(source, [opening, *(a.span for a in block.attributes.values())], span.start)
            frame = (head, Span(values[-1].end, span.end))
            for name, value in zip(block.attributes, values, strict=True):
                yield Piece("local", f"local.{name}", local_block(block.attributes[name]), source, value, frame)


def _json_pieces(top: Body, source: bytes) -> Iterator[Piece]:
    document = read_json(source, top.file)
    bodies = {
        kind: _json_bodies(document[kind], len(top.children(kind)[0].labels)) for kind in {b.type for b in top.blocks}
    }
    for position, block in enumerate(top.blocks):
        fields = next(bodies[block.type])
        if block.type != "locals":
            yield Piece(block.type, _name(block, position), block, fields=fields)
            continue
        for name in block.attributes:
            yield Piece("local", f"local.{name}", local_block(block.attributes[name]), fields={name: fields[name]})


def _json_bodies(value: Any, label_count: int) -> Iterator[dict[str, Any]]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and not label_count:
            yield item
        elif isinstance(item, dict):
            for label, inner in item.items():
                yield from _json_bodies(inner, label_count - 1) if label != "//" else ()


def _name(block: Body, position: int) -> str:
    if name := declared_name(block):
        return name
    if block.type in _UNNAMED:
        return f"{block.type} block {position + 1} of {block.file}"
    raise InputError(f"{block.file}, line {block.line}: tfknot cannot split a file with an unknown {block.type} block")
