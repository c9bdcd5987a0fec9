"""Finds the nodes of each `Error: Cycle` in a run's log. Nothing else in the log is kept."""

import html
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from tfknot.addrs import LoggedNode
from tfknot.addrs.logged import ADDRESS, INSIDE_QUOTES, NAME, QUOTED
from tfknot.readers.cycle_nodes import LoggedCycle, read_nodes
from tfknot.text import to_text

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

# A piece of a list, cut anywhere. The group holds the quote or parenthesis that is still open at its end.
_PIECE = re.compile(
    rf"(?:{QUOTED}|\([^()]*+\)|[\w.\]-]|\[(?![^\d\"])|[,│]\s*+|\s++(?=[(,]|triggered\b|by\b)|(?<=\bby) )*+"
    rf'(?:("){INSIDE_QUOTES}\\?$|(\()[^()]*+$)?'
)
_NODE_START = re.compile(rf"{NAME}[.\[]|\(execute")
_MARKED = re.compile(r"\w\.[\w.\[\]\" -]{1,300} \([a-z][a-z ,-]{0,40}\)(?:,|$)")
_OPEN_MARK = re.compile(r" \([a-z][a-z -]{0,40}$")
_LIST_GOES_ON = re.compile(r"[a-z]\),|\w\.\w[\w.]{0,300} \([a-z ]{1,40}\)$")
_ENCLOSED = re.compile(rf'"{INSIDE_QUOTES}"?|\([^()]*+\)?')
_PUNCTUATION = re.compile(r"[,(\[\]]")
_OPEN_STRING = re.compile(rf'(?:[^"]|{QUOTED})*+"')


class _Line(NamedTuple):
    text: str
    indent: int
    width: int
    """With all that stands before the text."""
    opened: str = ""
    """The quote or parenthesis that the line before left open."""


def read_cycles(log: str | bytes) -> list[LoggedCycle]:
    """Each distinct cycle's nodes, in the order printed."""
    text = to_text(log) if isinstance(log, bytes) else log
    found: dict[frozenset[LoggedNode], LoggedCycle] = {}
    for listing in _listings(text):
        if nodes := read_nodes(listing):
            found.setdefault(frozenset(node._replace(deposed="") for node in nodes), nodes)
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
    string = opening and re.compile(QUOTED).match(line, opening.end() - 1)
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
    for line, upcoming in itertools.pairwise(itertools.chain(following, [_Line("", 0, 0)])):
        if "Cycle:" in line.text or line.text.startswith("╵"):
            break
        opened = _left_open(piece, kept[-1])
        next_piece = _PIECE.fullmatch(opened + line.text) if line.text else None
        awaits_node = not opened and kept[-1].text[-1:] in ("", ",")
        is_expected = bool(piece or awaits_node or opened)
        if (next_piece and is_expected) or _is_odd_piece(line._replace(opened=opened), upcoming, kept):
            kept.append(line._replace(opened=opened))
            piece, strays = next_piece, 0
        elif not (awaits_node or opened == "(") or (strays := strays + 1) > _MOST_STRAY_LINES:
            break
    return kept


def _left_open(piece: re.Match[str] | None, line: _Line) -> str:
    if piece:
        return piece[1] or piece[2] or ""
    return "(" if _OPEN_MARK.search(line.text) else ""


def _is_odd_piece(line: _Line, upcoming: _Line, kept: list[_Line]) -> bool:
    """Whether a line belongs to the list, although it or the one before holds something that is no known node."""
    previous = kept[-1]
    if not line.text or line.opened == '"':
        return bool(line.text)
    if not line.opened and previous.text[-1:] in ("", ","):
        return bool(ADDRESS.match(line.text) or _MARKED.search(line.text))
    if len(kept) > 1 and line.indent == previous.indent > 0 and _MARKED.search(line.text):
        return True
    # A node that was wrapped goes on to its mark, or to the comma before the next node.
    ahead = line.text if "Cycle:" in upcoming.text else f"{line.text} {upcoming.text}".strip()
    is_continued = line.text.startswith("(") or _LIST_GOES_ON.search(ahead)
    return bool(is_continued) and not previous.text.endswith(")")


def _join(lines: list[_Line]) -> str:
    """Undo the wrapping. What follows the list can be a secret, so a bare word is added only where it has to belong."""
    has_commas = "," in _ENCLOSED.sub("", "".join(line.text for line in lines))
    last_sure = max((number for number, line in enumerate(lines) if _PUNCTUATION.search(line.text)), default=0)
    widest, is_cut_at_column = _width(lines)
    parts = [lines[0].text]
    for number, (previous, line) in enumerate(itertools.pairwise(lines), 1):
        is_sure = number <= last_sure
        was_full = is_cut_at_column or (number > 1 and previous.width == widest)
        if line.opened == '"':
            parts.append("" if is_cut_at_column else _lost_in_key(previous.text, line.text))
        elif not _is_joined(previous, line):
            if not has_commas and _NODE_START.match(line.text) and (is_sure or line.indent == lines[1].indent):
                parts.append(",")
            elif previous.text.endswith(")") or not (is_sure or was_full or _is_unfinished(previous.text)):
                break
        parts.append(line.text)
    return "".join(parts)


def _width(lines: list[_Line]) -> tuple[int, bool]:
    """That of the widest line, and whether the text was cut there with no regard for words."""
    widest = max(line.width for line in lines)
    return widest, all(line.width == widest for line in lines[:-1]) and (len(lines) > 2 or widest in _USUAL_WIDTHS)


def _lost_in_key(before: str, after: str) -> str:
    """Wrapping at words drops a space. A path or an ARN has none, so there a word was broken."""
    key = before.rpartition('"')[2] + after.partition('"')[0]
    return "" if before.endswith("-") or "/" in key else " "


def _is_joined(previous: _Line, line: _Line) -> bool:
    return bool(line.opened) or previous.text[-1:] in ("", ",") or line.text.startswith(",")


def _is_unfinished(text: str) -> bool:
    return text.endswith(".") or (", " in text and "." not in text.rpartition(", ")[2])
