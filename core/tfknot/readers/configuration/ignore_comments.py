"""Finds the block that each `tfknot:ignore` comment of a file stands on."""

import bisect
import re
from collections.abc import Iterator

from tfknot.hcl.syntax import IGNORE_MARKER, Body, Span
from tfknot.model import Ignore
from tfknot.readers.configuration.merging import declared_name
from tfknot.readers.ignores import read_comment

_COMMENT = re.compile(rb"(?:#|//)[^\r\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(rf"[#/*\s]*{IGNORE_MARKER}\b:?(.*)")
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")


def ignores_in(file: Body, source: bytes) -> Iterator[Ignore]:
    if not file.marked_gaps:
        return
    blocks = list(_named_blocks(file))
    starts = [span.start for span, _ in blocks]
    line, counted = 1, 0
    for gap in file.marked_gaps:
        first_break = source.find(b"\n", *gap)
        last_blank = max((blank.start() for blank in _BLANK_LINE.finditer(source, *gap)), default=-1)
        following = bisect.bisect_left(starts, gap.end)
        for comment in _COMMENT.finditer(source, *gap):
            if not (directive := _DIRECTIVE.match(comment[0].removesuffix(b"*/").decode(errors="replace"))):
                continue
            line, counted = line + source.count(b"\n", counted, comment.start()), comment.start()
            span, name = blocks[following - 1] if following else (Span(0, -1), None)
            ends_its_line = span.end == gap.start and (first_break < 0 or comment.start() < first_break)
            if span.end < gap.end and not ends_its_line:
                # After a blank line the comment may have outlived its block, and must not pass to the next one.
                is_above = starts[following : following + 1] == [gap.end] and last_blank < comment.start()
                name = blocks[following][1] if is_above else None
            yield from read_comment(directive[1], name, file.file, line)


def _named_blocks(file: Body) -> Iterator[tuple[Span, str | None]]:
    """In the order of the file. Each local value counts as a block."""
    for block in file.blocks:
        if block.type == "locals":
            yield from sorted((item.span, f"local.{name}") for name, item in block.attributes.items())
        else:
            yield block.span, declared_name(block) or None
