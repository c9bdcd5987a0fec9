"""Parses templates: quoted strings, heredocs, and whole texts such as a template file."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeAlias

from tfknot.addrs import unquote
from tfknot.hcl.expressions import Conditional, Expression, For, Join, Literal, Template
from tfknot.hcl.scanner import Scanner, composed, decode

_PLAIN_STRING = re.compile(r'"([^"\\$%\n]*+)"')
_QUOTED_TEXT = re.compile(r'(?:[^"\\$%\n]++|\\.|\$\$\{|%%\{|[$%](?!\{))*+')
_LINE_TEXT = re.compile(r"(?:[^$%\n]++|\$\$\{|%%\{|[$%](?!\{))*+\n?")
_LoopHead: TypeAlias = tuple[str | None, str, Expression]


class _Directive(NamedTuple):
    keyword: str
    condition: Expression | None = None
    head: _LoopHead | None = None


_Piece: TypeAlias = str | Expression | _Directive


class TemplateParser:
    """Parses a quoted string, a heredoc or a template file.

    Text is held line by line until the end, because strip markers and `<<-` each act on single lines.
    """

    def __init__(self, scanner: Scanner, expression: Callable[[], Expression], head: Callable[[], _LoopHead]) -> None:
        self._scanner = scanner
        self._expression = expression
        self._loop_head = head

    def quoted(self) -> Expression:
        scanner = self._scanner
        if plain := scanner.look(_PLAIN_STRING):
            scanner.resume(plain.end())
            return Literal(composed(decode(plain[1])))
        pieces: list[_Piece] = []
        strip = False
        while True:
            self._text(_QUOTED_TEXT, unquote, pieces, strip)
            if scanner.source.startswith('"', scanner.end):
                scanner.resume(scanner.end + 1)
                return self._assemble(pieces)
            strip = self._sequence(pieces)

    def heredoc(self) -> Expression:
        scanner = self._scanner
        flush = scanner.text.startswith("<<-")
        marker = scanner.text[2 + flush :].rstrip("\r\n")
        pieces = self._lines(marker)
        scanner.advance()
        return self._assemble(_without_indent(pieces) if flush else pieces)

    def whole_text(self) -> Expression:
        return self._assemble(self._lines(None))

    def _lines(self, marker: str | None) -> list[_Piece]:
        scanner = self._scanner
        pieces: list[_Piece] = []
        strip = False
        while scanner.end < len(scanner.source):
            starts_line = scanner.source[scanner.end - 1] == "\n"
            text = self._text(_LINE_TEXT, _without_escapes, pieces, strip)
            is_whole_line = starts_line and (text.endswith("\n") or scanner.end == len(scanner.source))
            if is_whole_line and text.strip(" \t\r\n") == marker:
                scanner.end -= len(text) - len(text.rstrip("\r\n"))
                return pieces[:-1]
            strip = not text.endswith("\n") and scanner.end < len(scanner.source) and self._sequence(pieces)
        if marker is not None:
            raise scanner.invalid()
        return pieces

    def _text(self, pattern: re.Pattern[str], unescape: Callable[[str], str], pieces: list[_Piece], strip: bool) -> str:
        scanner = self._scanner
        match = pattern.match(scanner.source, scanner.end)
        assert match is not None
        scanner.end = match.end()
        scanner.count_tokens(1)
        if match[0]:
            text = unescape(decode(match[0]))
            pieces.append(text.lstrip() if strip else text)
        return match[0]

    def _sequence(self, pieces: list[_Piece]) -> bool:
        """Read one `${...}` or `%{...}`, and say whether it strips the text after it."""
        scanner = self._scanner
        opening = scanner.source[scanner.end : scanner.end + 3]
        if not opening.startswith(("${", "%{")):
            raise scanner.invalid()
        strips = opening.endswith("~")
        if strips and pieces and isinstance(pieces[-1], str):
            pieces[-1] = pieces[-1].rstrip()
        scanner.resume(scanner.end + 2 + strips)
        pieces.append(self._expression() if opening[0] == "$" else self._directive())
        if scanner.kind not in ("}", "~}"):
            raise scanner.invalid()
        return scanner.kind == "~}"

    def _directive(self) -> _Directive:
        if self._scanner.text == "for":
            return _Directive("for", head=self._loop_head())
        keyword = self._scanner.name()
        return _Directive(keyword, self._expression() if keyword == "if" else None)

    def _assemble(self, pieces: list[_Piece]) -> Expression:
        if len(pieces) == 1 and not isinstance(pieces[0], (str, _Directive)):
            return pieces[0]
        return self._until(_merged(pieces), "")[0]

    def _until(self, pieces: Iterator[Expression | _Directive], *enders: str) -> tuple[Expression, str]:
        """The template up to one of these directives, and which one it was. "" stands for the end."""
        parts = []
        ender = ""
        for piece in pieces:
            if not isinstance(piece, _Directive):
                parts.append(piece)
            elif piece.keyword in ("if", "for"):
                parts.append(self._block(piece, pieces))
            else:
                ender = piece.keyword
                break
        if ender not in enders:
            raise self._scanner.invalid()
        if len(parts) == 1 and isinstance(parts[0], Literal) and isinstance(parts[0].value, str):
            return parts[0], ender
        return Template(tuple(parts)) if parts else Literal(""), ender

    def _block(self, opener: _Directive, pieces: Iterator[Expression | _Directive]) -> Expression:
        self._scanner.descend()
        result: Expression
        if opener.head:
            result = Join(For(*opener.head, self._until(pieces, "endfor")[0]))
        else:
            assert opener.condition is not None
            then, ender = self._until(pieces, "else", "endif")
            otherwise = self._until(pieces, "endif")[0] if ender == "else" else Literal("")
            result = Conditional(((opener.condition, then),), otherwise)
        self._scanner.ascend()
        return result


def _without_escapes(text: str) -> str:
    return text.replace("$${", "${").replace("%%{", "%{")


def _merged(pieces: list[_Piece]) -> Iterator[Expression | _Directive]:
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        if is_text:
            yield Literal(composed("".join(map(str, run))))
        else:
            yield from (piece for piece in run if not isinstance(piece, str))


def _without_indent(pieces: list[_Piece]) -> list[_Piece]:
    """Blank lines do not count, and are left as they are."""
    starts: dict[int, str] = {}
    starts_line = True
    for position, piece in enumerate(pieces):
        if not isinstance(piece, str):
            if starts_line:
                return pieces
        elif starts_line and not (piece.isspace() and piece.endswith("\n")):
            starts[position] = piece
        starts_line = isinstance(piece, str) and piece.endswith("\n")
    indent = min((len(text) - len(text.lstrip()) for text in starts.values()), default=0)
    return [starts[position][indent:] if position in starts else piece for position, piece in enumerate(pieces)]
