"""The parts of a message for people, whichever receiver shows it. Users' text is kept apart from markup."""

from typing import Literal, NamedTuple, TypeAlias

Mood: TypeAlias = Literal["info", "warning", "critical", "resolved", "summary", "digest"]


class Name(NamedTuple):
    """A key or a source's name."""

    text: str


class Strong(NamedTuple):
    """Words of tfknot's own that stand out."""

    text: str


class MessageLink(NamedTuple):
    """A link within a line."""

    label: str
    url: str


Span: TypeAlias = str | Name | Strong | MessageLink
"""Only a `Name` may hold a user's text."""


class MessageLine(NamedTuple):
    """A line of a message, which can mix text, names and links."""

    spans: tuple[Span, ...]
    mood: Mood | None = None


class Paragraph(NamedTuple):
    """Plain text, in which a receiver must read no markup."""

    text: str


class Code(NamedTuple):
    """Lines that are shown in a fixed-width font, such as commands."""

    lines: tuple[str, ...]
    verbatim: bool = False
    """Commands: better left out than cut or altered."""


class Footnote(NamedTuple):
    """Small print under a part of a message."""

    text: str = ""
    spans: tuple[Span, ...] = ()


Part: TypeAlias = MessageLine | Paragraph | Code | Footnote


class AlertMessage(NamedTuple):
    """An event in words, which each receiver lays out in its own format."""

    heading: MessageLine
    gist: str
    """What a notification shows after the heading."""
    url: str
    parts: tuple[Part, ...] = ()

    @property
    def title(self) -> str:
        return _plain(self.heading.spans)

    @property
    def topic(self) -> str:
        """The title without any user's text."""
        return next((span.text for span in self.heading.spans if isinstance(span, Strong)), "tfknot")

    @property
    def notification(self) -> str:
        """For where only a line or two is shown."""
        return f"{self.title}. {self.gist}" if self.gist else self.title

    @property
    def body(self) -> str:
        return "\n".join(_part_as_text(part) for part in self.parts)

    def as_text(self) -> str:
        return f"{self.title}\n{self.body}"


def one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def _part_as_text(part: Part) -> str:
    if isinstance(part, MessageLine):
        return _plain(part.spans)
    if isinstance(part, Code):
        return "\n".join(part.lines)
    if isinstance(part, Footnote):
        return "\n".join(filter(None, (part.text, _plain(part.spans))))
    return part.text


def _plain(spans: tuple[Span, ...]) -> str:
    return "".join(map(_span_as_text, spans))


def _span_as_text(span: Span) -> str:
    if isinstance(span, MessageLink):
        return f"{span.label} ({span.url})"
    return span if isinstance(span, str) else one_line(span.text)
