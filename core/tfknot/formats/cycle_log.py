"""Finds the nodes of each `Error: Cycle` in a run's log. Nothing else in the log is kept."""

import re
from typing import NamedTuple

import msgspec

from tfknot.formats.text import to_utf8

_COLOUR = re.compile(r"(?:\x1b|\ufffd|\^\[|\\u001b|\\033|\\e)\[[0-9;]{0,40}[A-Za-z]")
_START = re.compile(r"(?:Error:|\*|error:|^)\s{0,20}Cycle:")
_TIMESTAMP = re.compile(
    r"^(?:[^\t]{0,200}\t){0,2}\s{0,20}\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?"
    r"\d\d:\d\d:\d\d[\d.,]{0,12}(?:Z|[+-]\d\d:?\d\d)?\]?(?: \d\d[OE]\+?)?"
)
_BOX = " \t│|╷\ufeff"
_BOX_END = "╵"
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf'{_QUOTED}|"|[^"]++', re.DOTALL)
_NAME = r"[^\W\d][\w-]*+"
_MARK = re.compile(
    r"(destroydeposed|forgetdeposed|deposed)([0-9a-f]{8})?|(destroy|expand|close|forget|validation|orphan|reference|preparestate|cleanupstate|executechecks|report)(?:tainted)?"
)
_SPACED = {
    "destroydeposed": "destroy deposed",
    "forgetdeposed": "forget deposed",
    "preparestate": "prepare state",
    "cleanupstate": "clean up state",
    "executechecks": "execute checks",
}
_ADDRESS = re.compile(rf"{_NAME}(?:\.[\w-]++|\[(?:\d++|{_QUOTED})\])++", re.DOTALL)
_PROSE = re.compile(r"[\w:!?] +\w")


class LoggedNode(NamedTuple):
    address: str
    mark: str
    """What the engine prints in parentheses, without a deposed key."""
    deposed: str = ""

    def __str__(self) -> str:
        mark = f"{self.mark} {self.deposed}".strip()
        return f"{self.address} ({mark})".strip() if mark else self.address


def read_cycles(log: str | bytes) -> list[list[LoggedNode]]:
    """Each distinct cycle's nodes, in the order printed."""
    text = to_utf8(log).decode(errors="replace") if isinstance(log, bytes) else log
    lines = [part for line in re.split(r"\r\n|\n|\r", _COLOUR.sub("", text)) for part in _unwrap_json(line)]
    found: dict[frozenset[tuple[str, str]], list[LoggedNode]] = {}
    for number, line in enumerate(lines):
        if "Cycle:" in line and (start := _START.search(line) or _START.search(line := _strip(line, None))):
            body = _collect(line[start.end() :].strip(), _prefix_pattern(line[: start.start()]), lines, number + 1)
            if nodes := list(dict.fromkeys(filter(None, map(_node, body)))):
                found.setdefault(frozenset(node[:2] for node in nodes), nodes)
    return list(found.values())


def _unwrap_json(line: str) -> list[str]:
    """With -json, the error is the `@message` of an event."""
    if "Cycle:" not in line or '"@message"' not in line:
        return [line]
    try:
        event = msgspec.json.decode(line[line.index("{") :], type=dict[str, msgspec.Raw])
        return [*msgspec.json.decode(event["@message"], type=str).split("\n"), ""]
    except (ValueError, KeyError, RecursionError, msgspec.DecodeError):
        return [line]


def _prefix_pattern(prefix: str) -> re.Pattern[str] | None:
    """Whatever a CI system put before the first line, it likely put before the others, with other digits."""
    prefix = prefix.rstrip(_BOX)
    return re.compile(r"\d++".join(map(re.escape, re.split(r"\d+", prefix)))) if 0 < len(prefix) < 300 else None


def _strip(line: str, prefix: re.Pattern[str] | None) -> str:
    match = (prefix and prefix.match(line)) or _TIMESTAMP.match(line)
    return line[match.end() if match else 0 :].strip(_BOX)


def _collect(first: str, prefix: re.Pattern[str] | None, lines: list[str], start: int) -> list[str]:
    """The list's items. A line can break anywhere, so white space outside quotes is dropped."""
    kept = [first]
    in_quotes = _count_quotes(first) % 2 == 1
    for position in range(start, len(lines)):
        line = _strip(lines[position], prefix)
        if not line or line.startswith(_BOX_END) or "Cycle:" in line:
            break
        is_open = in_quotes or kept[-1].endswith(",") or kept[-1].rfind("(") > kept[-1].rfind(")")
        bare = re.sub(rf'{_QUOTED}|".*|\([^()]*+(\)|$)', "", line)
        if not is_open and (
            _PROSE.search(bare)
            or (first and not re.match(r"[\w.,(\[\]\"-]", line))
            or (bare.isalpha() and len(kept[-1]) < 40)
        ):
            break
        kept.append(line)
        in_quotes ^= _count_quotes(line) % 2 == 1
    tokens = _TOKEN.findall("\n".join(kept))
    one_per_line = not first and not any("," in token for token in tokens if not token.startswith('"'))
    items = [""]
    for token in tokens:
        if token.startswith('"'):
            items[-1] += token.replace("\n", " " if " " in token or "/" not in token else "")
        else:
            head, *rest = re.split(r",|\n(?!\((?!execute))" if one_per_line else ",", token)
            items[-1] += "".join(head.split())
            items += ["".join(part.split()) for part in rest]
    return items


def _count_quotes(line: str) -> int:
    return re.sub(r"\\.", "", line).count('"')


def _node(text: str) -> LoggedNode | None:
    address = match[0] if (match := _ADDRESS.match(text)) else ""
    mark = _MARK.match(text, len(address) + 1) if text.startswith("(", len(address)) else None
    if not mark:
        return LoggedNode(address, "") if address else None
    name = mark[1] or mark[3]
    return LoggedNode(address, _SPACED.get(name, name), mark[2] or "") if address or name == "executechecks" else None
