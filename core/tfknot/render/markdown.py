"""Lays a document out as Markdown that fits in a pull request comment."""

import html
import re
from collections.abc import Iterable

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

# GitHub refuses a comment of more than 65,536 characters.
_COMMENT_LENGTH = 60_000
_CUT = "\nThe rest did not fit in a comment.\n"
_SEGMENT = r'[\w-]++(?:\[(?:\d++|"(?:[^"\\]|\\.){0,500}+")\])?+'
_LEADING_DOTS = r"(?<![^\s(\[])/?(?:\.\.?/)*+\.?"
_SEPARATOR = r"(?:\.|/(?:\.\.?/)*+\.?)"
_ADDRESS_LIKE = rf"(?:{_LEADING_DOTS}|env:/)?{_SEGMENT}(?:{_SEPARATOR}{_SEGMENT})*+(?::\d++)?"
_CODE_LIKE = re.compile(rf"`(?P<quoted>[^`]++)`|{_ADDRESS_LIKE}")


def write_markdown(document: Document, limit: int = _COMMENT_LENGTH) -> str:
    """Tables are cut between rows, and all else between parts. Each cut is stated."""
    text = f"## tfknot: {as_inline_markdown(document.title)}\n"
    room = limit - len(text)
    lead, closing = _fitted(document.lead, room // 2), _fitted(document.closing, room // 4)
    return text + lead + _fitted(document.body, room - len(lead) - len(closing)) + closing


def _fitted(parts: Iterable[Part], room: int) -> str:
    text = ""
    for part in parts:
        whole = f"\n{_part(part)}\n"
        left = room - len(text) - len(_CUT)
        if len(whole) > left:
            rows = whole[: whole.rfind("\n", 0, max(left, 0)) + 1] if isinstance(part, TextTable) else ""
            return text + rows + _CUT
        text += whole
    return text


def _parts(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_part, parts))


def _part(part: Part) -> str:
    match part:
        case str():
            text = as_inline_markdown(part)
        case StrongParagraph():
            text = f"**{as_inline_markdown(part.text)}**"
        case Labelled(collapsed=True):
            # Markdown is not read inside this tag.
            summary = _without_mentions(html.escape(printable(part.label)))
            text = f"<details><summary>{summary}</summary>\n\n{_parts(part.parts)}\n\n</details>"
        case Labelled(parts=[str(line)]):
            text = f"**{as_inline_markdown(part.label)}:** {as_inline_markdown(line)}"
        case Labelled():
            body = _parts(part.parts) if len(part.parts) == 1 else _list(map(_part, part.parts))
            text = f"**{as_inline_markdown(part.label)}:**\n\n{body}"
        case ItemList():
            text = _list(map(_parts, part.items), numbered=part.numbered)
        case CycleSteps():
            steps = (
                f"{_code(link.source)} waits for {_code(link.target)}: {as_inline_markdown(link.explanation)}"
                for link in part.links
            )
            text = _list(steps, numbered=True)
        case TextTable():
            text = "\n".join([_row(part.header), "|---" * len(part.header) + "|", *map(_row, part.rows)])
        case CodeBlock() if sum(map(len, part.lines)) > _COMMENT_LENGTH // 3:
            # It would push its own finding, and all that follow, out of the comment.
            text = f"These {len(part.lines):,} lines do not fit in a comment. `--format text` shows them."
        case CodeBlock():
            fence = _fence("".join(part.lines), 3)
            text = "\n".join([fence + part.language, *part.printable_lines(), fence])
        case HeadedSection():
            severity = f"{part.severity.capitalize()}: " if part.severity else ""
            text = f"### {severity}{as_inline_markdown(part.title)}\n\n{_parts(part.parts)}"
    return text


def _list(items: Iterable[str], *, numbered: bool = False) -> str:
    lines = []
    for number, item in enumerate(items, 1):
        marker = f"{number}. " if numbered else "- "
        lines.append(marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), item))
    return "\n".join(lines)


def _row(cells: Iterable[str]) -> str:
    # In a table a bar ends the cell even inside code.
    return "".join("| " + re.sub(r"\\?\|", r"\\|", as_inline_markdown(cell)) + " " for cell in cells) + "|"


def _fence(text: str, least: int = 1) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    fence, padding = _fence(text), " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def as_inline_markdown(text: str) -> str:
    """Addresses, file names and text in backticks become code. Other punctuation that means something is escaped."""
    text = printable(text)
    parts: list[str] = []
    end = 0
    for match in _CODE_LIKE.finditer(text):
        if match["quoted"] or re.search(r"[^\W\d][./]|[./][^\W\d]|[_\[]", match[0]):
            # Two spans that touch would join their fences, and what they hold would be read as Markdown.
            between = _escape(text[end : match.start()]) or (" " if parts else "")
            parts += [between, _code(match["quoted"] or match[0])]
            end = match.end()
    return "".join([*parts, _escape(text[end:])])


def _escape(text: str) -> str:
    return _without_mentions(html.escape(re.sub(r"[\\`*_\[\]#|~$!]", r"\\\g<0>", text), quote=False))


def _without_mentions(text: str) -> str:
    # A backslash does not stop a mention, but a zero-width space does.
    return text.replace("@", "@&#8203;")
