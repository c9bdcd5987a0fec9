"""A document, which `text.py` and `markdown.py` lay out. Its strings are plain text, and only a writer adds markup."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from msgspec import Struct

from tfknot.report import Link, Severity


class StrongParagraph(Struct, frozen=True):
    """A paragraph that stands out. An ordinary paragraph is a string."""

    text: str


class Labelled(Struct, frozen=True):
    """Parts under a short label, such as `Why`."""

    label: str
    parts: "Sequence[Part]"
    collapsed: bool = False
    """Markdown shows only the label until the reader opens it."""


class ItemList(Struct, frozen=True):
    """A list, in which each item is a sequence of parts."""

    items: "Sequence[Sequence[Part]]"
    numbered: bool = False


class CycleSteps(Struct, frozen=True):
    """The steps of a cycle, of which the last leads back to the first."""

    links: Sequence[Link]


class TextTable(Struct, frozen=True):
    """A table with a row of column names."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class CodeBlock(Struct, frozen=True):
    """Commands or a patch. Its lines are never wrapped, so that they can be copied."""

    lines: Sequence[str]
    language: str = "sh"

    def printable_lines(self) -> list[str]:
        # A patch applies only with its tabs.
        if self.language == "diff":
            return ["\t".join(map(printable, line.split("\t"))) for line in self.lines]
        return list(map(printable, self.lines))


class HeadedSection(Struct, frozen=True):
    """Parts under a heading."""

    title: str
    parts: "Sequence[Part]"
    severity: Severity | None = None


Part: TypeAlias = str | StrongParagraph | Labelled | ItemList | CycleSteps | TextTable | CodeBlock | HeadedSection


class Document(Struct, frozen=True):
    """A whole output. Where it must fit a comment, the body is cut before the lead and the closing are."""

    title: str
    lead: Sequence[Part] = ()
    body: Sequence[Part] = ()
    closing: Sequence[Part] = ()


def at_most(lines: Iterable[str], most: int | None) -> list[str]:
    """The first of them, and a line that counts the rest."""
    every = list(lines)
    return every if most is None or len(every) <= most else [*every[:most], f"and {len(every) - most:,} more"]


def list_section(title: str, lines: Iterable[str], most: int | None = None) -> list[HeadedSection]:
    """A list under a heading, or nothing where there are no lines."""
    items = [[line] for line in at_most(lines, most)]
    return [HeadedSection(title, [ItemList(items)])] if items else []


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer a terminal or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
