"""A message in Slack's Block Kit. Everything from a user's files is escaped, and all is cut to Slack's limits."""

import html
import json
import re
from collections.abc import Iterable
from typing import Any

from tfknot_workers.alerts import events, wording
from tfknot_workers.alerts.messages import Code, MessageLine, MessageLink, Name, Paragraph, Part, Span, Strong, one_line

SlackBlock = dict[str, Any]

_MOST_BLOCKS = 50
# Slack does not document this limit. It has refused messages of about 11,000 characters in all.
_LONGEST_MESSAGE = 8000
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
    message = wording.describe(event)
    text = f"{_escape(message.notification, _LONGEST_NOTIFICATION)} {_escape(message.url, _LONGEST_URL)}"
    blocks = [block for part in (message.heading, *message.parts) if (block := _block(part))]
    blocks = _shortened(blocks, _LONGEST_MESSAGE - _size(text))
    return {"text": text, "blocks": blocks, "mrkdwn": False, "unfurl_links": False}


def _size(part: object) -> int:
    return len(json.dumps(part, ensure_ascii=False, separators=(",", ":")))


def _shortened(blocks: list[SlackBlock], room: int) -> list[SlackBlock]:
    """Drops whole blocks from the end, the small print first. The heading stays, and so does the link to the rest."""

    def fits(kept: list[SlackBlock]) -> bool:
        return len(kept) <= _MOST_BLOCKS and _size(kept) <= room

    if fits(blocks) or len(blocks) < 3:
        return blocks
    heading, *body, footer = blocks
    note = {"type": "context", "elements": [_plain("Shortened for Slack. The link below has the rest.", 100)]}
    while body and not fits([heading, *body, note, footer]):
        small_print = [at for at, block in enumerate(body) if _is_small_print(block)]
        del body[small_print[-1] if small_print else -1]
    return [heading, *body, note, footer]


def _is_small_print(block: SlackBlock) -> bool:
    return block["type"] == "context" and all(text["type"] == "plain_text" for text in block["elements"])


def _block(part: Part) -> SlackBlock | None:
    if isinstance(part, MessageLine):
        return _section(_markup([f"{_ICONS[part.mood]} " if part.mood else "", *part.spans]))
    if isinstance(part, Paragraph):
        return _section(_plain(part.text, _LONGEST_BLOCK_TEXT))
    if isinstance(part, Code):
        return _code(part)
    elements = [each for each in (_plain(part.text, _LONGEST_FOOTNOTE), _markup(part.spans)) if each["text"].strip()]
    return {"type": "context", "elements": elements} if elements else None


def _code(code: Code) -> SlackBlock | None:
    text = "\n".join(code.lines)
    shown = _escape(text.replace("`", "'"), _LONGEST_BLOCK_TEXT - 2 * len(_FENCE))
    if code.verbatim and shown != html.escape(text, quote=False):
        return None
    return _section({"type": "mrkdwn", "text": _FENCE + shown + _FENCE, "verbatim": True})


def _section(text: SlackBlock) -> SlackBlock | None:
    """Slack refuses an empty text."""
    return {"type": "section", "text": text} if text["text"].strip() else None


def _plain(text: str, limit: int) -> SlackBlock:
    return {"type": "plain_text", "text": _escape(text, limit), "emoji": False}


def _markup(spans: Iterable[Span]) -> SlackBlock:
    return {"type": "mrkdwn", "text": "".join(map(_span, spans)), "verbatim": True}


def _span(span: Span) -> str:
    if isinstance(span, Name):
        # Slack's markup has no escape for a backtick.
        return "`" + _escape(one_line(span.text).replace("`", "'"), _LONGEST_NAME) + "`"
    if isinstance(span, Strong):
        return f"*{span.text}*"
    if isinstance(span, MessageLink):
        return f"<{_escape(span.url, _LONGEST_URL)}|{span.label}>"
    return span


def _escape(text: str, limit: int) -> str:
    """Cut to `limit`, but never inside an entity."""
    text = html.escape(text, quote=False)
    return text if len(text) <= limit else re.sub(r"&\w*$", "", text[: limit - 1]) + "…"
