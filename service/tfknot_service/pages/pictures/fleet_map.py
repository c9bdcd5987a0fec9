"""The map of links: a column for each stage. A long column names its faults and hubs, and groups the rest."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfknot.grouping import grouped
from tfknot_workers.db.links import LinkEdge
from tfknot_workers.links.views import FAULTS, Linked

BOX_WIDTH, BOX_HEIGHT = 176, 28
_COLUMN, _ROW, _TOP = 216, 38, 30
_MOST_COLUMNS = 8
_MOST_ROWS = 12
_MOST_OF_A_KIND = 4
_MOST_LINES = 60
_LABEL_LENGTH, _SOURCE_LENGTH = 23, 10


@dataclass(eq=False)
class Box:
    """One or several workspaces on the map."""

    label: str
    members: list[Linked]
    stage: int
    fault: str = ""
    x: int = 0
    y: int = 0


class MapLine(NamedTuple):
    """The links between two boxes."""

    path: str
    fault: str
    width: float
    title: str
    skips_column: bool


class FleetMap(NamedTuple):
    """The map of the linked workspaces, with a column for each stage."""

    width: int
    height: int
    headings: list[tuple[int, str]]
    boxes: list[Box]
    lines: list[MapLine]
    hidden_lines: int


def draw(stages: Sequence[Sequence[Linked]], edges: Sequence[LinkEdge]) -> FleetMap | None:
    """Stages may be empty, where a search has left them so."""
    numbered = [(number, list(stage)) for number, stage in enumerate(stages, 1) if stage]
    if not numbered:
        return None
    times = Counter(workspace.key for stage in stages for workspace in stage)
    columns, later = numbered[:_MOST_COLUMNS], numbered[_MOST_COLUMNS:]
    columns[-1][1].extend(workspace for _, stage in later for workspace in stage)
    shown = {workspace.id for _, stage in columns for workspace in stage}
    worst_last = sorted(edges, key=_rank, reverse=True)
    faults = {edge.consumer_id: str(edge.status) for edge in worst_last if edge.status in FAULTS}
    inside = [edge for edge in edges if {edge.consumer_id, edge.producer_id} <= shown and edge.status != "gone"]
    readers = Counter(edge.producer_id or "" for edge in inside)
    box_of: dict[str, Box] = {}
    producers = grouped((edge.consumer_id, edge.producer_id) for edge in inside)

    def height_of_producers(box: Box) -> float:
        heights = [box_of[name].y for member in box.members for name in producers[member.id] if name in box_of]
        return sum(heights) / len(heights) if heights else 0

    for position, (number, stage) in enumerate(columns):
        # Beside its producers, a box's lines cross fewer others.
        for row, box in enumerate(sorted(_boxes(stage, number, faults, readers, times), key=height_of_producers)):
            box.x, box.y = 1 + position * _COLUMN, _TOP + row * _ROW
            own_faults = (faults[each.id] for each in box.members if each.id in faults)
            box.fault = min(own_faults, key=FAULTS.index, default="")
            box_of |= {member.id: box for member in box.members}
    boxes, lines = list(dict.fromkeys(box_of.values())), _lines(inside, box_of)
    headings = [(1 + position * _COLUMN, f"Stage {number}") for position, (number, _) in enumerate(columns)]
    headings[-1] = (headings[-1][0], headings[-1][1] + (" and later" if later else ""))
    # On a crowded map, lines that cross a column would run into each other.
    is_crowded = any(len(box.members) > 1 for box in boxes)
    drawn = [line for line in lines if line.fault or not (is_crowded and line.skips_column)][:_MOST_LINES]
    height = max(box.y for box in boxes) + _ROW
    return FleetMap(len(columns) * _COLUMN, height, headings, boxes, drawn[::-1], len(lines) - len(drawn))


def _label(workspace: Linked, times: Counter[str]) -> str:
    """With its source where another workspace has the same key. `times` counts each key."""
    mark = "↻ " if workspace.in_cycle else ""
    start = mark + (f"{_short(workspace.source, _SOURCE_LENGTH)}: " if times[workspace.key] > 1 else "")
    return start + _short(workspace.key, _LABEL_LENGTH - len(start))


def _boxes(
    stage: list[Linked], number: int, faults: Mapping[str, str], readers: Counter[str], times: Counter[str]
) -> Iterator[Box]:
    named = stage
    if len(stage) > _MOST_ROWS:
        faulty = sorted((each for each in stage if each.id in faults), key=lambda each: FAULTS.index(faults[each.id]))
        hubs = sorted((each for each in stage if readers[each.id] > 1), key=lambda each: -readers[each.id])
        named = list(dict.fromkeys([*faulty[:_MOST_OF_A_KIND], *hubs[:_MOST_OF_A_KIND]]))
    yield from (Box(_label(each, times), [each], number) for each in named)
    folders = grouped((re.split(r"(?<!:)[/-]", each.key)[0], each) for each in stage if each not in named)
    largest = sorted(folders, key=lambda folder: -len(folders[folder]))[: _MOST_ROWS - len(named) - 1]
    for folder in (folder for folder in largest if len(folders[folder]) > 1):
        members = folders.pop(folder)
        yield Box(_short(f"{folder}… ({len(members):,})"), members, number)
    if others := [workspace for members in folders.values() for workspace in members]:
        yield Box(f"{len(others):,} others" if len(others) > 1 else _label(others[0], times), others, number)


def _lines(edges: Sequence[LinkEdge], box_of: Mapping[str, Box]) -> list[MapLine]:
    """Faults first, and then those that stand for most links."""
    ends = ((box_of[edge.producer_id or ""], box_of[edge.consumer_id], edge) for edge in edges)
    bundles = grouped(((start, end), edge) for start, end, edge in ends if start is not end)
    lines = []
    for (start, end), bundle in sorted(bundles.items(), key=lambda item: (min(map(_rank, item[1])), -len(item[1]))):
        worst = min(bundle, key=_rank).status
        fault = worst if worst in FAULTS else ""
        # A coloured line is as thick as its faults are many, not its links.
        count = sum(edge.status in FAULTS for edge in bundle) or len(bundle)
        title = f"{end.label} reads {start.label}" + (f": {len(bundle):,} links" if len(bundle) > 1 else "")
        if fault:
            title += f", {count:,} broken or stale" if len(bundle) > 1 else f": the link is {fault}"
        lines.append(MapLine(_path(start, end), fault, min(1 + count**0.5 / 3, 6), title, end.x - start.x > _COLUMN))
    return lines


def _path(start: Box, end: Box) -> str:
    x, y, end_y = start.x + BOX_WIDTH, start.y + BOX_HEIGHT // 2, end.y + BOX_HEIGHT // 2
    if start.x == end.x:
        return f"M{x} {y}C{x + 30} {y} {x + 30} {end_y} {x} {end_y}"
    if end.x - start.x <= _COLUMN:
        return f"M{x} {y}{_curve(x, y, end.x, end_y)}"
    # It crosses other columns between two rows, so that it seems to touch none of their boxes.
    lane, entry, leaving = end_y + _ROW // 2, start.x + _COLUMN, end.x - _COLUMN + BOX_WIDTH
    return f"M{x} {y}{_curve(x, y, entry, lane)}H{leaving}{_curve(leaving, lane, end.x, end_y)}"


def _curve(x: int, y: int, end_x: int, end_y: int) -> str:
    return f"C{x + 28} {y} {end_x - 28} {end_y} {end_x} {end_y}"


def _rank(edge: LinkEdge) -> int:
    return FAULTS.index(edge.status) if edge.status in FAULTS else len(FAULTS)


def _short(key: str, length: int = _LABEL_LENGTH) -> str:
    name = re.sub(r"(/terraform)?\.tfstate$", "", key)
    if len(name) <= length:
        return name
    # A key tends to start with its environment, and to end with what it holds.
    start = f"{name.removeprefix('env:/').partition('/')[0][: length // 3]}…"
    return start + name[len(start) - length :]
