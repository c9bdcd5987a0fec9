"""Lines up the `=` of neighbouring arguments as `terraform fmt` does, so that a patch passes a check of the format."""

import re
from collections.abc import Iterator

from tfknot.hcl.parser import parse_hcl
from tfknot.hcl.syntax import Body, Span, spliced
from tfknot.options import Limits

_NAME_AND_GAP = re.compile(rb"([\w-]++)([ \t]*+)=[ \t]*+(<<)?")


def aligned_like(old: bytes, new: bytes, file: str, limits: Limits) -> bytes:
    """A file that was not lined up is left as it is."""
    return _aligned(new, file, limits) if _aligned(old, file, limits) == old else new


def _aligned(source: bytes, file: str, limits: Limits) -> bytes:
    edits = []
    pending = [parse_hcl(source, file, limits)]
    while pending:
        body = pending.pop()
        pending += body.blocks
        for group in filter(None, _neighbours(body, source)):
            width = max(len(name[1]) for name in group)
            edits += [(Span(*name.span(2)), " " * (width - len(name[1]) + 1)) for name in group]
    return spliced(source, edits)


def _neighbours(body: Body, source: bytes) -> Iterator[list[re.Match[bytes]]]:
    """Runs of arguments on lines that follow each other. One with brackets over several lines stands alone."""
    group: list[re.Match[bytes]] = []
    next_line = 0
    for attribute in body.attributes.values():
        if not (name := _NAME_AND_GAP.match(source, attribute.span.start)):
            continue
        further_lines = source[slice(*attribute.span)].rstrip().count(b"\n")
        stands_alone = further_lines and not name[3]
        if stands_alone or attribute.line != next_line:
            yield group
            group = []
        group.append(name)
        next_line = 0 if stands_alone else attribute.line + further_lines + 1
    yield group
