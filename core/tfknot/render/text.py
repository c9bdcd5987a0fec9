"""Lays a document out for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from tfknot.render.document import (
    CodeBlock,
    CycleSteps,
    Document,
    HeadedSection,
    ItemList,
    Labelled,
    Part,
    StrongParagraph,
    TextTable,
    printable,
)

_STYLES = {"critical": "1;31", "warning": "1;33", "info": "1;36", "strong": "1"}
_LABEL_WIDTH = 15
_NESTED_LABEL_WIDTH = 8


def write_text(document: Document, *, colour: bool = False, width: int = 120) -> str:
    writer = _Writer(colour, max(width, 60))
    lines = [writer.paint(printable(document.title), "strong"), *writer.parts([*document.lead, *document.body])]
    return "\n".join([*lines, "", *writer.parts(document.closing)]).rstrip() + "\n"


class _Writer:
    def __init__(self, colour: bool, width: int) -> None:
        self._colour = colour
        self._width = width

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._colour else text

    def parts(self, parts: Iterable[Part], lead: str = "") -> Iterator[str]:
        """The first line starts with `lead`, and the others with as many spaces."""
        for position, part in enumerate(parts):
            yield from self._part(part, " " * len(lead) if position else lead)

    def _part(self, part: Part, lead: str) -> Iterator[str]:
        margin = " " * len(lead)
        match part:
            case str():
                yield self._wrap(part, lead)
            case StrongParagraph():
                yield self.paint(self._wrap(part.text, lead), "strong")
            case Labelled():
                label = f"{printable(part.label)} ".ljust(_NESTED_LABEL_WIDTH if lead else _LABEL_WIDTH)
                if not lead and len(label) > _LABEL_WIDTH:
                    yield label.rstrip()
                    label = " " * _LABEL_WIDTH
                yield from self.parts(part.parts, lead + label)
            case ItemList():
                for number, item in enumerate(part.items, 1):
                    marker = f"{number}. " if part.numbered else "- "
                    yield from self.parts(item, (lead if number == 1 else margin) + marker)
            case CycleSteps():
                for number, link in enumerate(part.links, 1):
                    yield self._wrap(link.source, f"{lead if number == 1 else margin}{number}. ")
                    yield self._wrap(link.explanation, f"{margin}|  ")
                yield f"{margin}and back to 1."
            case TextTable():
                rows = [list(map(printable, row)) for row in (part.header, *part.rows)]
                widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
                for position, row in enumerate(rows):
                    yield (margin if position else lead) + "  ".join(map(str.ljust, row, widths)).rstrip()
            case CodeBlock():
                for position, line in enumerate(part.printable_lines()):
                    yield ((margin if position else lead) + line) if line else ""
            case HeadedSection():
                title = printable(f"{part.severity.upper()} {part.title}" if part.severity else part.title)
                yield from ("", lead + self.paint(title, part.severity or "strong"))
                yield from self.parts(part.parts, f"{margin}  ")

    def _wrap(self, text: str, lead: str) -> str:
        return textwrap.fill(
            printable(text),
            self._width,
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_long_words=False,
            break_on_hyphens=False,
        )
