"""A message in Slack's Block Kit. Everything from a user's files is escaped, and all is cut to Slack's limits."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tfknot_workers.alerts import events, wording
from tfknot_workers.alerts.messages import Code, Line, Link, Name, Paragraph, Part, Span, Strong, one_line

Block = dict[str, Any]

_MOST_BLOCKS = 50
_LONGEST_BLOCK_TEXT = 3000
_LONGEST_NOTIFICATION = 2500
_LONGEST_FOOTNOTE = 600
_LONGEST_NAME = 500
_LONGEST_URL = 1000
_FENCE = "```"
_ICONS = {
    "info": ":information_source:",
    "warning": ":warning:",
    "critical": ":rotating_light:",
    "resolved": ":white_check_mark:",
    "summary": ":mag:",
    "digest": ":newspaper:",
}


def render(event: events.Event) -> dict[str, Any]:
    if isinstance(event, events.Prerendered):
        text, blocks = event.text, [_within_limits(block) for block in event.blocks]
    else:
        message = wording.describe(event)
        text = f"{_escape(message.notification, _LONGEST_NOTIFICATION)} {_escape(message.url, _LONGEST_URL)}"
        blocks = [block for part in (message.heading, *message.parts) if (block := _block(part))]
    # The last block holds the link to the rest.
    kept = blocks if len(blocks) <= _MOST_BLOCKS else [*blocks[: _MOST_BLOCKS - 1], blocks[-1]]
    return {
        "text": _cut(text, _LONGEST_NOTIFICATION + _LONGEST_URL + 1),
        "blocks": kept,
        "mrkdwn": False,
        "unfurl_links": False,
    }


def _within_limits(block: Block) -> Block:
    """Spelling out control characters can lengthen a text that once fitted."""
    for text in block.get("elements") or [block["text"]]:
        text["text"] = _cut(text["text"], _LONGEST_BLOCK_TEXT)
    return block


def _block(part: Part) -> Block | None:
    if isinstance(part, Line):
        return _section(_markup([f"{_ICONS[part.mood]} " if part.mood else "", *part.spans]))
    if isinstance(part, Paragraph):
        return _section(_plain(part.text, _LONGEST_BLOCK_TEXT))
    if isinstance(part, Code):
        return _code(part)
    elements = [_plain(part.text, _LONGEST_FOOTNOTE), _markup(part.spans)]
    return {"type": "context", "elements": filled} if (filled := _filled(elements)) else None


def _code(code: Code) -> Block | None:
    text = "\n".join(code.lines)
    shown = _escape(text.replace("`", "'"), _LONGEST_BLOCK_TEXT - 2 * len(_FENCE))
    if code.verbatim and shown != _entities(text):
        return None
    return _section({"type": "mrkdwn", "text": _FENCE + shown + _FENCE, "verbatim": True})


def _section(text: Block) -> Block | None:
    return {"type": "section", "text": text} if _filled([text]) else None


def _filled(texts: Sequence[Block]) -> list[Block]:
    """Slack refuses an empty text."""
    return [text for text in texts if text["text"].strip()]


def _plain(text: str, limit: int) -> Block:
    return {"type": "plain_text", "text": _escape(text, limit), "emoji": False}


def _markup(spans: Iterable[Span]) -> Block:
    return {"type": "mrkdwn", "text": "".join(map(_span, spans)), "verbatim": True}


def _span(span: Span) -> str:
    if isinstance(span, Name):
        # Slack's markup has no escape for a backtick.
        return "`" + _escape(one_line(span.text).replace("`", "'"), _LONGEST_NAME) + "`"
    if isinstance(span, Strong):
        return f"*{span.text}*"
    if isinstance(span, Link):
        return f"<{_escape(span.url, _LONGEST_URL)}|{span.label}>"
    return span


def _entities(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _escape(text: str, limit: int) -> str:
    return _cut(_entities(text), limit)


def _cut(text: str, limit: int) -> str:
    """Never inside an entity."""
    return text if len(text) <= limit else re.sub(r"&\w*$", "", text[: limit - 1]) + "…"
