"""A report for pull request comments."""

import re
from collections.abc import Iterator

from tfknot.render.common import facts_of, headline, lead_of, notes_of, printable
from tfknot.report import Finding, Report
from tfknot.wording import counted

# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_LENGTH = 60_000
_SEGMENT = r'[\w-]++(?:\[(?:\d++|"(?:[^"\\]|\\.){0,500}+")\])?+'
_LEADING_DOTS = r"(?<![^\s(\[])(?:\.\.?/)*+\.?"
_ADDRESS_LIKE = re.compile(rf"(?:{_LEADING_DOTS}|env:/)?{_SEGMENT}(?:[./]{_SEGMENT})*+(?::\d++)?")


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def as_inline_markdown(text: str) -> str:
    """Addresses and file names become code. All other punctuation that means something is escaped."""
    text = printable(text)
    parts, end = [], 0
    for match in _ADDRESS_LIKE.finditer(text):
        if re.search(r"[^\W\d][./]|[./][^\W\d]|[_\[]", match[0]):
            parts += [_escape(text[end : match.start()]), _code(match[0])]
            end = match.end()
    return "".join([*parts, _escape(text[end:])])


def _escape(text: str) -> str:
    # A backslash does not stop a mention, but a zero-width space does.
    escaped = re.sub(r"[\\`*_\[\]#|~$!]", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&#8203;")


def as_markdown(report: Report) -> str:
    head = f"## tfknot: {as_inline_markdown(headline(report))}\n"
    head += "".join(f"\n**{label}:** {as_inline_markdown(text)}\n" for label, text in lead_of(report))
    facts = "".join(f"- **{label or 'Also'}:** {as_inline_markdown(text)}\n" for label, text in facts_of(report))
    notes = "".join(f"\n> {as_inline_markdown(note)}\n" for note in notes_of(report))
    sections: list[str] = []
    room = _MARKDOWN_LENGTH - len(head) - len(facts) - len(notes)
    for position, finding in enumerate(report.findings):
        if not finding.counts:
            section = f"Standing, not from this change: {as_inline_markdown(finding.summary)}\n"
        else:
            section = "\n".join(_markdown_finding(finding)) + "\n"
        if (room := room - len(section)) < 0:
            sections.append(f"{counted(len(report.findings) - position, 'more finding')} did not fit in a comment.\n")
            break
        sections.append(section)
    return "\n".join([head, *sections, facts + notes])


def _markdown_finding(finding: Finding) -> Iterator[str]:
    yield from (
        f"### {finding.severity.capitalize()}: {finding.rule}",
        "",
        f"**{as_inline_markdown(finding.summary)}**",
        "",
        as_inline_markdown(finding.why),
    )
    if finding.assumes:
        yield from ("", f"Assumes: {as_inline_markdown(finding.assumes)}")
    if finding.loop or finding.chain:
        yield from ("", f"<details><summary>{'The loop' if finding.loop else 'The chain'}</summary>", "")
        for position, link in enumerate(finding.loop or finding.chain or (), 1):
            ends = (
                f"{_code(printable(link.source))} waits for {_code(printable(link.target))}: " if finding.loop else ""
            )
            yield f"{position}. {ends}{as_inline_markdown(link.reason)}" + (
                f" ({as_inline_markdown(link.origin)})" if link.origin else ""
            )
        yield from ("", "</details>")
    if finding.fixes:
        yield from ("", "What to change:", "")
    for position, fix in enumerate(finding.fixes, 1):
        effect = f"{'Simulated: ' if fix.simulated else ''}{as_inline_markdown(fix.effect)}"
        yield f"{position}. {as_inline_markdown(fix.instruction)} {effect}"
        if fix.commands:
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(fix.commands))), default=0))
            yield from (f"   {line}" for line in (f"{fence}sh", *map(printable, fix.commands), fence))
