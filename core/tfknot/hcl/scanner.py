"""Cuts native HCL into tokens, one at a time, since what a character means depends on where the parser is."""

import re
import sys
import unicodedata

from tfknot.errors import InputError, InvalidSyntaxError, LimitError
from tfknot.hcl.syntax import IGNORE_MARKER, Span
from tfknot.options import Limits

NAME = r"[A-Za-z_\x80-\xff][\w\x80-\xff-]*+"
_TOKEN = re.compile(
    rf"""(?:[ \t\r]++|/\*.*?\*/)*+
    ((?:\n|\#|//)(?:(?<=[\#/])[^\n]*+)?(?:[ \t\r\n]++|(?:\#|//)[^\n]*+|/\*.*?\*/)*+)?+
    (?:(?P<name>{NAME})
    |(?P<number>[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?)
    |(?P<heredoc><<-?[\w\x80-\xff-]++\r?\n)
    |(?P<end>\Z)
    |(?P<symbol>[=!<>]=|=>|&&|\|\||::|\.\.\.|~\}}|/\*|.))""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)


class Scanner:
    """Cuts a file's text into tokens, one at a time.

    `kind` is "name", "number", "heredoc", "end", or a symbol's own text.
    """

    def __init__(self, source: bytes, file: str, limits: Limits, line: int | None = None) -> None:
        # One character for each byte, so that positions are byte offsets. `decode` gives a piece its real text.
        self.source = source.decode("latin-1")
        self.file = file
        self.kind = self.text = ""
        self.start = self.end = self.previous_end = 0
        self.after_newline = False
        self._limits = limits
        self.tokens = 0
        self._depth = 0
        self._fixed_line = line
        self._line = 1
        self._counted = 0
        self.marked_gaps: list[Span] = []
        self.called: set[str] = set()
        """The parser of expressions adds the name of each function that is called."""
        self._has_marker = IGNORE_MARKER in self.source

    def advance(self) -> str:
        """Move to the next token, and return the text of the one that is left behind."""
        passed = self.text
        match = _TOKEN.match(self.source, self.end)
        assert match is not None and match.lastgroup is not None
        kind = match.lastgroup
        self.previous_end = self.end
        self.start, self.end = match.span(kind)
        self.text = match[kind]
        self.kind = self.text if kind == "symbol" else kind
        self.after_newline = match[1] is not None
        if self._has_marker and self.source.find(IGNORE_MARKER, self.previous_end, self.start) >= 0:
            self.marked_gaps.append(Span(self.previous_end, self.start))
        self.count_tokens(1)
        return passed

    def count_tokens(self, count: int) -> None:
        self.tokens += count
        if self.tokens > self._limits.tokens:
            raise too_many_tokens(self.file, self._limits)

    def accept(self, text: str) -> bool:
        if self.text != text:
            return False
        self.advance()
        return True

    def expect(self, text: str) -> None:
        if self.text != text:
            raise self.invalid()
        self.advance()

    def name(self) -> str:
        if self.kind != "name":
            raise self.invalid()
        return sys.intern(decode(self.advance()))

    def look(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match from the start of this token."""
        return pattern.match(self.source, self.start)

    def resume(self, position: int) -> None:
        self.end = position
        self.advance()

    @property
    def line(self) -> int:
        self._line += self.source.count("\n", self._counted, self.start)
        self._counted = self.start
        return self._fixed_line or self._line

    def descend(self) -> None:
        self._depth += 1
        if self._depth > self._limits.nesting:
            raise self.too_deep()

    def ascend(self) -> None:
        self._depth -= 1

    def invalid(self) -> InputError:
        return InvalidSyntaxError(self.file, self.line, "this is not valid HCL")

    def too_deep(self) -> LimitError:
        return LimitError(f"{self.file}, line {self.line}: nested deeper than the limit of {self._limits.nesting}")


def too_many_tokens(file: str, limits: Limits) -> LimitError:
    return LimitError(f"{file} has more than the limit of {limits.tokens:,} names, literals and symbols")


def decode(piece: str) -> str:
    """Raises `UnicodeDecodeError`. Comments are never decoded, and the engine allows any bytes in them too."""
    return piece if piece.isascii() else piece.encode("latin-1").decode()


def composed(text: str) -> str:
    """The engine keeps every string in Unicode's composed form."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)
