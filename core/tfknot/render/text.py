"""A report for terminals."""

import textwrap
from collections.abc import Callable, Iterator

from tfknot.render.common import bracketed_origin, facts_of, headline, lead_of, notes_of, patch_hint, printable
from tfknot.report import Finding, Report

_COLOURS = {"critical": "1;31", "warning": "1;33", "info": "1;36", "strong": "1", "faint": "2"}
_DETAILED_INFO = 3


def as_text(report: Report, *, colour: bool = False, width: int = 120) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if colour else text

    def wrap(label: str, text: str, indent: int = 2, room: int = 8) -> str:
        lead = " " * indent + label.ljust(room)
        return textwrap.fill(
            printable(text),
            max(width, 60),
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_long_words=False,
            break_on_hyphens=False,
        )

    lines = [paint(headline(report), "strong")]
    lines += [wrap(label, text, 0, 15) for label, text in lead_of(report)]
    own = [item for item in report.findings if item.counts]
    # Beside something urgent, or in numbers, notices get one line each.
    detailed = [item for item in own if item.severity != "info"] or own[:_DETAILED_INFO]
    for finding in detailed:
        lines += [
            "",
            paint(f"{finding.severity.upper()} {finding.rule}", finding.severity),
            paint(wrap("", finding.summary, room=0), "strong"),
        ]
        lines += _details(finding, wrap)
    for title, brief in (
        ("INFO", own[len(detailed) :]),
        ("STANDING, not from this change", [item for item in report.findings if not item.counts]),
    ):
        if brief:
            lines += ["", paint(f"{title} (--format json has the details)", "info")]
            lines += [wrap("-", f"{item.rule}: {item.summary}", room=2) for item in brief[:10]]
            lines += [wrap("-", f"and {len(brief) - 10:,} more", room=2)] if len(brief) > 10 else []
    lines += ["", *(wrap(label, text, 0, 15) for label, text in facts_of(report))]
    lines += [paint(wrap("Note", note, 0, 15), "faint") for note in notes_of(report)]
    return "\n".join(lines).rstrip() + "\n"


def _details(finding: Finding, wrap: Callable[..., str]) -> Iterator[str]:
    if finding.why:
        yield wrap("Why", finding.why)
    for position, link in enumerate(finding.loop or ()):
        yield wrap(f"{'' if position else 'Loop':8}{position + 1}. ", link.source)
        yield wrap(f"{'':8}|  ", link.reason + bracketed_origin(link))
    if finding.loop:
        yield wrap("", "and back to 1.")
    for position, link in enumerate(finding.chain or ()):
        yield wrap(f"{'' if position else 'Chain':8}{position + 1}. ", link.reason + bracketed_origin(link))
    if finding.assumes:
        yield wrap("Assumes", finding.assumes)
    for position, fix in enumerate(finding.fixes):
        yield wrap(
            f"{'' if position else 'Fix':8}{position + 1}. ",
            f"{fix.instruction} {'Simulated: ' if fix.simulated else ''}{fix.effect}",
        )
        # Commands are never wrapped, so that they can be copied.
        yield from (" " * 15 + printable(command) for command in fix.commands)
        if fix.patch:
            yield " " * 15 + patch_hint(fix)
