"""Puts a part's pieces together again. Only references that cross, module paths and the backend change."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec

from tfknot.addrs import words_of
from tfknot.errors import InputError
from tfknot.hcl.parser import parse_expression, parse_hcl, parse_template
from tfknot.hcl.syntax import Span, spliced
from tfknot.hcl.uses import Use, found_in_expression
from tfknot.options import Limits
from tfknot.split.pieces import Piece, read_json, with_comments

_Edit = tuple[Span, str]
_FURTHER_STEPS = rb'(?:\s*+\.\s*+[\w-]++|\s*+\[\s*+(?:[0-9]++|"(?:[^"\\]|\\.)*+")\s*+\])*+'
_NOT_TEMPLATES = {"variable": ("default", "description", "type"), "output": ("description",)}
_JSON = msgspec.json.Encoder(decimal_format="number")


@dataclass(frozen=True)
class Rewriter:
    """Rewrites the text of the blocks that go to one part."""

    stand_ins: Mapping[str, str]
    """What takes the place of each unit of an earlier part."""
    remote_states: Mapping[str, str]
    """What takes its place in `depends_on`."""
    sources: Mapping[str, str]
    """New paths of module calls."""
    limits: Limits

    def file(self, name: str, pieces: list[Piece]) -> bytes:
        if name.endswith(".json"):
            return self._json_file(pieces)
        texts = []
        for frame, members in groupby(pieces, lambda piece: piece.frame):
            head, tail = (pieces[0].source[slice(*span)] for span in frame) if frame else (b"", b"")
            texts.append(head + b"".join(map(self._native, members)).lstrip(b"\r\n" if frame else b"") + tail)
        return b"".join(texts).lstrip(b"\r\n")

    def _native(self, piece: Piece) -> bytes:
        edits = list(self._references(piece.source, piece.found.uses))
        if piece.name in self.sources and (attribute := piece.body.attributes.get("source")):
            start = piece.source.index(b'"', attribute.span.start)
            edits.append((Span(start, attribute.span.end), quoted(self.sources[piece.name])))
        for backend in piece.body.children("backend") if piece.kind == "terraform" else ():
            edits.append((backend.span, "# This part has a state of its own."))
        return spliced(piece.source, edits, piece.span)

    def _references(self, source: bytes, uses: Iterable[Use]) -> Iterator[_Edit]:
        for use in uses:
            if use.target not in self.remote_states or use.start is None:
                continue
            is_order = use.argument == "depends_on"
            spelling = rb"\s*+\.\s*+".join(re.escape(name.encode()) for name in words_of(use.target))
            pattern = rb"(?:resource\s*+\.\s*+)?" + spelling + (_FURTHER_STEPS if is_order else b"")
            if not (match := re.compile(pattern).match(source, use.start)):
                raise InputError(
                    f"{use.file}, line {use.line}: tfknot cannot rewrite this reference. Write it as plain {use.target}"
                )
            yield Span(*match.span()), (self.remote_states if is_order else self.stand_ins)[use.target]

    def _json_file(self, pieces: list[Piece]) -> bytes:
        document: dict[str, list[Any]] = {}
        for piece in pieces:
            kept = _NOT_TEMPLATES.get(piece.kind, ())
            fields = {
                name: value if name in kept else self._json_value(value, name, piece)
                for name, value in (piece.fields or {}).items()
                if (piece.kind, name) != ("terraform", "backend")
            }
            if piece.name in self.sources and "source" in fields:
                fields["source"] = self.sources[piece.name]
            for label in reversed(piece.body.labels):
                fields = {label: fields}
            document.setdefault(piece.body.type, []).append(fields)
        return _as_json(document)

    def _json_value(self, value: Any, name: str, piece: Piece) -> Any:
        if isinstance(value, list):
            return [self._json_value(item, name, piece) for item in value]
        if isinstance(value, dict):
            # Only a check's data source has a depends_on further down.
            is_check = piece.kind == "check"
            return {
                self._json_value(key, "", piece): self._json_value(item, key if is_check or key == "//" else "", piece)
                for key, item in value.items()
            }
        is_order = name == "depends_on" and piece.kind != "local"
        if not isinstance(value, str) or name == "//" or not (is_order or "${" in value or "%{" in value):
            return value
        file, line, text = piece.body.file, piece.body.line, value.encode()
        expression = (parse_expression if is_order else parse_template)(value, file, self.limits, line)
        uses = found_in_expression(expression, "depends_on" if is_order else "", file, line).uses
        return spliced(text, self._references(text, uses)).decode()


def variable_values(file: str, source: bytes, variables: Collection[str], limits: Limits) -> bytes:
    """A .tfvars file with only these variables. The engine warns about each that a root does not declare."""
    if file.endswith(".json"):
        try:
            return _as_json({name: value for name, value in read_json(source, file).items() if name in variables})
        except (json.JSONDecodeError, UnicodeDecodeError, AttributeError):
            raise InputError(f"{file}: this is not a JSON object") from None
    attributes = parse_hcl(source, file, limits).attributes
    spans = with_comments(source, [attribute.span for attribute in attributes.values()], 0)
    kept = (source[slice(*span)] for name, span in zip(attributes, spans, strict=True) if name in variables)
    return b"".join(kept).lstrip(b"\r\n")


def quoted(value: object) -> str:
    """JSON is HCL too, but for what starts a template."""
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def _as_json(document: object) -> bytes:
    return msgspec.json.format(_JSON.encode(document)) + b"\n"
