"""One file of the native syntax, and small edits that keep its layout."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from tfknot.errors import NotMechanicalError
from tfknot.hcl.expression_parser import ExpressionParser
from tfknot.hcl.scanner import Scanner
from tfknot.hcl.syntax import Attribute, Body, Span
from tfknot.options import Limits

INDENT = "  "
_REST_OF_LINE = re.compile(rb"[ \t]*+,?[ \t]*+(?:(?:#|//)[^\n]*+)?\r?(?:\n|\Z)")
_BLANK_OR_CLOSING = re.compile(rb"[ \t]*+(?:\r?\n|\}|\Z)")
_BLANK = re.compile(rb"[ \t]*+\r?\n")


class TextEdit(NamedTuple):
    """A new text for one span of a file."""

    file: str
    span: Span
    text: str


class SourceFile:
    """The text of a configuration file, which makes edits of itself with its own line ends."""

    def __init__(self, name: str, data: bytes, limits: Limits) -> None:
        self.name = name
        self.data = data
        self._limits = limits
        self._newline = "\r\n" if data.partition(b"\n")[0].endswith(b"\r") else "\n"

    def text(self, span: Span) -> str:
        return self.data[slice(*span)].decode(errors="replace").replace("\r\n", "\n")

    def replace(self, span: Span, text: str) -> TextEdit:
        return TextEdit(self.name, span, text.replace("\n", self._newline))

    def insert(self, position: int, text: str) -> TextEdit:
        return self.replace(Span(position, position), text)

    def remove(self, span: Span) -> TextEdit:
        """With its lines if it has them to itself, and then also with the comment above and a blank line to spare."""
        start, rest = self._line_start(span.start), _REST_OF_LINE.match(self.data, span.end)
        if not rest or not self.starts_line(span):
            # Inside a block on one line, the spaces around it go too.
            before, after = self.data[start : span.start], self.data[span.end :]
            is_alone = before.rstrip().endswith(b"{") and after.lstrip(b" ").startswith(b"}")
            inner = Span(start + len(before.rstrip()), self.data.find(b"}", span.end))
            return self.replace(inner if is_alone else span, "")
        start, end = self._above_comment(start), rest.end()
        before = self._line_before(start).strip()
        if start and not before and _BLANK_OR_CLOSING.match(self.data, end):
            start = self._line_start(start - 1)
        elif (not start or before.endswith(b"{")) and (blank := _BLANK.match(self.data, end)):
            end = blank.end()
        return self.replace(Span(start, end), "")

    def add_to(self, block: Body, text: str) -> TextEdit:
        """At the end of the block. A nested block gets a blank line before it."""
        outer, closing = self.indentation(block.span.start), block.span.end - 1
        lines = "".join(f"{outer}{INDENT}{line}\n" if line else "\n" for line in text.split("\n"))
        has_content = bool(block.attributes or block.blocks)
        lines = f"\n{lines}" if has_content and "\n" in text else lines
        start = self._line_start(closing)
        if not self.data[start:closing].strip():
            return self.insert(start, lines)
        # A block on one line holds at most one argument, so it is spread out.
        inner = Span(self.data.index(b"{", block.span.start) + 1, closing)
        kept = f"{outer}{INDENT}{self.text(inner).strip()}\n" if self.text(inner).strip() else ""
        return self.replace(inner, f"\n{kept}{lines}{outer}")

    def add_before(self, block: Body, text: str) -> TextEdit:
        """A top-level block, above this one and its comment."""
        return self.insert(self._above_comment(self._line_start(block.span.start)), f"{text}\n\n")

    def dedented(self, span: Span) -> str:
        return self.text(span).replace(f"\n{self.indentation(span.start)}", "\n")

    def starts_line(self, span: Span) -> bool:
        return not self.data[self._line_start(span.start) : span.start].strip()

    def value_span(self, attribute: Attribute) -> Span:
        scanner = self._scanner_at(attribute.span.start)
        while scanner.kind not in ("=", "end"):
            scanner.advance()
        scanner.advance()
        return Span(scanner.start, attribute.span.end)

    def items(self, attribute: Attribute) -> list[Span]:
        """Of a list or an object that is written out. An object's keys and values come by turns."""
        return list(self._items(self._scanner_at(self.value_span(attribute).start)))

    def drop_items(self, attribute: Attribute, positions: Container[int]) -> Iterator[TextEdit]:
        """From a list, of which some item stays."""
        spans = self.items(attribute)
        dropped = [span for position, span in enumerate(spans) if position in positions]
        if len({self._line_start(span.start) for span in (attribute.span, *spans)}) > len(spans):
            yield from map(self.remove, dropped)
        else:
            kept = ", ".join(self.text(span) for span in spans if span not in dropped)
            yield self.replace(Span(spans[0].start, spans[-1].end), kept)

    def indentation(self, position: int) -> str:
        line = self.text(Span(self._line_start(position), position))
        return line[: len(line) - len(line.lstrip())]

    def _items(self, scanner: Scanner) -> Iterator[Span]:
        opener, parser = scanner.advance(), ExpressionParser(scanner)
        if opener not in ("[", "{"):
            raise NotMechanicalError
        while scanner.kind not in ("]", "}"):
            start = scanner.start
            parser.expression(by_line=opener == "{")
            yield Span(start, scanner.previous_end)
            if scanner.kind in (",", "=", ":"):
                scanner.advance()

    def _scanner_at(self, position: int) -> Scanner:
        scanner = Scanner(self.data, self.name, self._limits)
        scanner.resume(position)
        return scanner

    def _above_comment(self, start: int) -> int:
        """A line that ends a block comment is none of the comment lines that lead up to `start`."""
        while (line := self._line_before(start).lstrip()).startswith((b"#", b"//")) and b"*/" not in line:
            start = self._line_start(start - 1)
        return start

    def _line_start(self, position: int) -> int:
        return self.data.rfind(b"\n", 0, position) + 1

    def _line_before(self, start: int) -> bytes:
        return self.data[self._line_start(start - 1) : start] if start else b""
