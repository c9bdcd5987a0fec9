"""Replaces spans of a file's text, and leaves every other byte as it is."""

from collections.abc import Iterable

from tfknot.hcl.syntax import Span


def spliced(source: bytes, edits: Iterable[tuple[Span, str]], within: Span | None = None) -> bytes:
    """The spans must not overlap."""
    position, last = within or (0, len(source))
    texts = []
    for (start, end), replacement in sorted(edits):
        texts += [source[position:start], replacement.encode()]
        position = end
    return b"".join([*texts, source[position:last]])
