"""Reads the list that follows `Error: Cycle:`, once it is on one line."""

import re

from tfknot.addrs.logged import ADDRESS, KEY, MODULE, QUOTED, LoggedNode

_NAMED = rf"(?:[\w.-]|{KEY})"
# Unwrapping a line can lose the spaces around "triggered by".
_ITEM = re.compile(
    rf"[\s│]*+(?:((?:{MODULE}\.)*+action\.{_NAMED}{{1,500}}?)\s*+triggered\s*+by\s*+)?({_NAMED}*+)[\s│]*+(?:\(([^()]*+)\))?\s*+(,?)"
)
_UP_TO_COMMA = re.compile(rf'(?:[^,"(]|{QUOTED}|\([^()]*+\))*+,')
# By their letters alone, since wrapping loses spaces and a leading dash is taken for a bullet.
_MARKS = {
    re.sub("[ -]", "", mark): mark
    for mark in (
        *("destroy deposed", "destroy", "forget deposed", "forget", "deposed", "orphan", "close", "execute checks"),
        *("expand, input", "expand, reference", "expand", "validation", "reference", "report", "assertions"),
        *("prepare state", "clean up state", "plan", "apply - before", "apply - after"),
    )
}
_MARK = re.compile(f"({'|'.join(_MARKS)})([0-9a-f]{{8}})?")


class LoggedCycle(list[LoggedNode]):
    """A cycle's nodes, in the order printed."""

    skipped = 0
    """How many more could not be read. Their text is not kept, as it could be anything."""


def read_nodes(listing: str) -> LoggedCycle:
    nodes: dict[LoggedNode, None] = {}
    skipped = position = 0
    while item := _ITEM.match(listing, position):
        # The last node can be followed by anything. Before a comma, more text means that it was not understood.
        rest = None if item[4] else _UP_TO_COMMA.match(listing, item.end())
        if rest and not _holds_node(listing, rest.end()):
            rest = None
        if not rest and (node := _node(item)):
            nodes[node] = None
        elif rest or item[2] or item[3]:
            skipped += 1
        if not (item[4] or rest):
            break
        position = (rest or item).end()
    cycle = LoggedCycle(nodes)
    cycle.skipped = skipped
    return cycle


def _holds_node(listing: str, position: int) -> bool:
    """Whether the list goes on here, as against a sentence that merely has a comma."""
    item = _ITEM.match(listing, position)
    return item is not None and bool(ADDRESS.fullmatch(item[2].rstrip(".")) or item[3])


def _node(item: re.Match[str]) -> LoggedNode | None:
    action, name = item[1], item[2].rstrip(".")
    found = _MARK.match(re.sub(r"[\s│-]", "", item[3] or ""))
    if item[3] and not found:
        return None
    mark, deposed = (_MARKS[found[1]], found[2] or "") if found else ("", "")
    if not ADDRESS.fullmatch(name) and (name or mark != "execute checks"):
        return None
    return LoggedNode(action, mark, caller=name) if action else LoggedNode(name, mark, deposed)
