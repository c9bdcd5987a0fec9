"""Finds the nodes of each `Error: Cycle` in a run's log. Nothing else in the log is kept."""

import html
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from tfknot.formats.addresses import LoggedNode
from tfknot.formats.text import to_text

# Log viewers spell the escape character in many ways, or drop it.
_COLOUR = re.compile(r"(?:[\x1b\ufffd\u241b]|\^\[|\\u001b|\\x1b|[\\#]033|\\e)\[[0-9;]{0,40}[A-Za-z]|\[[0-9;]{1,40}m")
_LINE = re.compile(r"([^\r\n]*+)(?:\r{0,2}\n|\r|\Z)")
_CYCLE_LINE = re.compile(r"(?<![^\r\n])[^\r\n]*?Cycle:")
_START = re.compile(r"(?:[Ee]rror:(?:[\w ]{1,60}:)?|\*|:|^)\s{0,20}Cycle:")
_TIMESTAMP = re.compile(
    r"(?:[^\t]{0,200}\t){0,2}\s{0,20}\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?"
    r"\d\d:\d\d:\d\d[\d.,]{0,12}(?:Z|[+-]\d\d:?\d\d)?\]?(?: \d\d[OE])?"
)
_MARGIN = " \t│|╷\ufeff"
_MOST_STRAY_LINES = 3
_USUAL_WIDTHS = frozenset({72, 76, 78, 80, 100, 120, 132})

_INSIDE_QUOTES = r'(?:[^"\\]|\\.)*+'
_QUOTED = rf'"{_INSIDE_QUOTES}"'
_NAME = r"[^\W\d][\w-]*+"
_KEY = rf"\[(?:\d++|{_QUOTED})\]"
_MODULE = rf"module\.{_NAME}(?:{_KEY})?"
_ADDRESS = re.compile(
    rf"(?:{_MODULE}\.)*(?:{_MODULE}|provider(?:{_KEY}|\.{_NAME})(?:\.{_NAME})?(?:{_KEY})?"
    rf"|(?:data\.|ephemeral\.)?{_NAME}\.{_NAME}(?:{_KEY}|\.\d++)?)"
)
_ITEM = re.compile(rf"[\s│]*+((?:[\w.-]|{_KEY})*+)[\s│]*+(?:\(([^()]*+)\))?\s*+(,?)")
# A piece of a list, cut anywhere. The group holds the quote or parenthesis that is still open at its end.
_PIECE = re.compile(
    rf"(?:{_QUOTED}|\([^()]*+\)|[\w.\]-]|\[(?![^\d\"])|[,│]\s*+|\s++(?=[(,]))*+"
    rf'(?:("){_INSIDE_QUOTES}\\?$|(\()[^()]*+$)?'
)
_NODE_START = re.compile(rf"{_NAME}[.\[]|\(execute")
_ENCLOSED = re.compile(rf'"{_INSIDE_QUOTES}"?|\([^()]*+\)?')
_PUNCTUATION = re.compile(r"[,(\[\]]")
_OPEN_STRING = re.compile(rf'(?:[^"]|{_QUOTED})*+"')
_MARKS = {
    mark.replace(" ", ""): mark
    for mark in (
        *("destroy deposed", "destroy", "forget deposed", "forget", "deposed", "orphan", "close", "execute checks"),
        *("expand, input", "expand, reference", "expand", "validation", "reference", "report", "assertions"),
        *("prepare state", "clean up state"),
    )
}
_MARK = re.compile(f"({'|'.join(_MARKS)})([0-9a-f]{{8}})?")


class _Line(NamedTuple):
    text: str
    indent: int
    width: int
    """With all that stands before the text."""
    opened: str = ""
    """The quote or parenthesis that the line before left open."""


def read_cycles(log: str | bytes) -> list[list[LoggedNode]]:
    """Each distinct cycle's nodes, in the order printed."""
    text = to_text(log) if isinstance(log, bytes) else log
    found: dict[frozenset[tuple[str, str]], list[LoggedNode]] = {}
    for listing in _listings(text):
        if nodes := list(dict.fromkeys(_nodes(listing))):
            found.setdefault(frozenset(node[:2] for node in nodes), nodes)
    return list(found.values())


def _listings(log: str, layers: int = 2) -> Iterator[str]:
    """The text that follows each `Cycle:`, on one line."""
    log = _COLOUR.sub("", log).replace("\xa0", " ")
    if "&quot;" in log:
        log = html.unescape(log)
    for found in _CYCLE_LINE.finditer(log):
        lines = (match[1] for match in _LINE.finditer(log, found.start()))
        line = next(lines)
        if layers and (message := _quoted_message(line)):
            yield from _listings(message, layers - 1)
        elif start := _START.search(line) or _START.match(line := _cut_margin(line, None).text):
            prefix = _prefix_pattern(line[: start.start()])
            first = _Line(line[start.end() :].strip(_MARGIN), 0, len(line))
            yield _join(_pieces(first, (_cut_margin(following, prefix) for following in lines)))


def _quoted_message(line: str) -> str | None:
    """The engine's -json, and the logs of tools that run it, hold the error as one escaped string."""
    if "%0A" in line:
        return line.replace("%0A", "\n").replace("%0D", "")
    opening = _OPEN_STRING.match(line, 0, line.index("Cycle:"))
    string = opening and re.compile(_QUOTED).match(line, opening.end() - 1)
    try:
        return msgspec.json.decode(string[0], type=str) if string else None
    except (msgspec.DecodeError, UnicodeError):
        return None


def _prefix_pattern(prefix: str) -> re.Pattern[str] | None:
    """Whatever a CI system put before the first line, it likely put before the others, with other digits."""
    prefix = prefix.strip(_MARGIN)
    pattern = r"\d++".join(map(re.escape, re.split(r"\d+", prefix)))
    return re.compile(f"[{_MARGIN}]*+{pattern}") if 0 < len(prefix) < 300 else None


def _cut_margin(line: str, prefix: re.Pattern[str] | None) -> _Line:
    match = (prefix and prefix.match(line)) or _TIMESTAMP.match(line)
    rest = line[match.end() if match else 0 :]
    # GitLab marks the rest of a long line with a plus.
    text = rest.removeprefix("+").lstrip(_MARGIN)
    if text.startswith(("- ", "* ")):
        text = text[2:]
    return _Line(text.rstrip(_MARGIN), len(rest) - len(text), len(line))


def _pieces(first: _Line, following: Iterator[_Line]) -> list[_Line]:
    """The lines that have the shape of a list of nodes."""
    kept, strays = [first], 0
    piece = _PIECE.fullmatch(first.text)
    for line in following:
        if piece is None or "Cycle:" in line.text or line.text.startswith("╵"):
            break
        opened = piece[1] or piece[2] or ""
        next_piece = _PIECE.fullmatch(opened + line.text) if line.text else None
        awaits_node = not opened and kept[-1].text[-1:] in ("", ",")
        if next_piece or (awaits_node and _ADDRESS.match(line.text)) or (opened == '"' and line.text):
            kept.append(line._replace(opened=opened))
            piece, strays = next_piece, 0
        elif not (awaits_node or opened == "(") or (strays := strays + 1) > _MOST_STRAY_LINES:
            break
    return kept


def _join(lines: list[_Line]) -> str:
    """Undo the wrapping. What follows the list can be a secret, so a bare word is added only where it has to belong."""
    has_commas = "," in _ENCLOSED.sub("", "".join(line.text for line in lines))
    last_sure = max((number for number, line in enumerate(lines) if _PUNCTUATION.search(line.text)), default=0)
    widest = max(line.width for line in lines)
    is_cut_at_column = all(line.width == widest for line in lines[:-1]) and (len(lines) > 2 or widest in _USUAL_WIDTHS)
    parts = [lines[0].text]
    for number, (previous, line) in enumerate(itertools.pairwise(lines), 1):
        is_sure = number <= last_sure
        was_full = is_cut_at_column or (number > 1 and previous.width == widest)
        if line.opened == '"':
            # Wrapping at words drops a space. A path or an ARN has none, so there a word was broken.
            key = previous.text.rpartition('"')[2] + line.text.partition('"')[0]
            parts.append("" if is_cut_at_column or previous.text.endswith("-") or "/" in key else " ")
        elif line.opened or previous.text[-1:] in ("", ",") or line.text.startswith(","):
            pass
        elif not has_commas and _NODE_START.match(line.text) and (is_sure or line.indent == lines[1].indent):
            parts.append(",")
        elif previous.text.endswith(")") or not (is_sure or was_full or _is_unfinished(previous.text)):
            break
        parts.append(line.text)
    return "".join(parts)


def _is_unfinished(text: str) -> bool:
    return text.endswith(".") or (", " in text and "." not in text.rpartition(", ")[2])


def _nodes(listing: str) -> Iterator[LoggedNode]:
    position = 0
    while item := _ITEM.match(listing, position):
        name = item[1].rstrip(".")
        found = _MARK.match(re.sub(r"[\s│]", "", item[2] or ""))
        mark, deposed = (_MARKS[found[1]], found[2] or "") if found else ("", "")
        if _ADDRESS.fullmatch(name) or (not name and mark == "execute checks"):
            yield LoggedNode(name, mark, deposed)
        if not item[3]:
            return
        position = item.end()
