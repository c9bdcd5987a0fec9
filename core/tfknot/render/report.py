"""A report as a document, for terminals and pull request comments."""

from collections.abc import Iterable, Iterator

from tfknot.render.common import facts_of, headline, lead_of, notes_of, patch_hint
from tfknot.render.document import (
    CodeBlock,
    CycleSteps,
    Document,
    HeadedSection,
    ItemList,
    Labelled,
    Part,
    StrongParagraph,
)
from tfknot.render.markdown import write_markdown
from tfknot.render.text import write_text
from tfknot.report import NOT_SIMULATED, Finding, Fix, Report

_DETAILED_INFO = 3
_MOST_BRIEF = 10


def as_text(report: Report, *, colour: bool = False, width: int = 120, verbose: bool = False) -> str:
    own = [item for item in report.findings if item.counts]
    # Beside something urgent, or in numbers, notices get one line each.
    detailed = [item for item in own if item.severity != "info"] or own[:_DETAILED_INFO]
    return write_text(_document(report, detailed, own[len(detailed) :], verbose), colour=colour, width=width)


def as_markdown(report: Report, *, verbose: bool = False) -> str:
    return write_markdown(_document(report, [item for item in report.findings if item.counts], [], verbose))


def _document(report: Report, detailed: list[Finding], notices: list[Finding], verbose: bool) -> Document:
    body = [finding_section(finding, finding.rule) for finding in detailed]
    for title, brief in (
        ("INFO", notices),
        ("PRE-EXISTING, not from this change", [item for item in report.findings if not item.counts]),
    ):
        lines = [f"{item.rule}: {item.summary}" for item in brief[:_MOST_BRIEF]]
        lines += [f"and {len(brief) - _MOST_BRIEF:,} more"] if len(brief) > _MOST_BRIEF else []
        if lines:
            body.append(
                HeadedSection(f"{title} (--format json has the details)", [ItemList([[line] for line in lines])])
            )
    closing = _labelled([*facts_of(report, verbose=verbose), *(("Note", note) for note in notes_of(report))])
    return Document(headline(report), _labelled(lead_of(report, verbose=verbose)), body, closing)


def _labelled(lines: Iterable[tuple[str, str]]) -> list[Labelled]:
    """A line with no label goes under the label before it."""
    groups: list[tuple[str, list[str]]] = []
    for label, text in lines:
        if label:
            groups.append((label, []))
        groups[-1][1].append(text)
    return [Labelled(*group) for group in groups]


def finding_section(finding: Finding, title: str) -> HeadedSection:
    parts: list[Part] = [StrongParagraph(finding.summary)]
    if finding.why:
        parts.append(Labelled("Why", [finding.why]))
    if finding.loop:
        parts.append(Labelled("Cycle", [CycleSteps(finding.loop)], collapsed=True))
    if finding.chain:
        steps = ItemList([[link.explanation] for link in finding.chain], numbered=True)
        parts.append(Labelled("Chain", [steps], collapsed=True))
    if finding.assumes:
        parts.append(Labelled("Assumes", [finding.assumes]))
    if finding.fixes:
        parts.append(Labelled("Fix", [ItemList([list(_fix(fix)) for fix in finding.fixes], numbered=True)]))
    return HeadedSection(title, parts, finding.severity)


def _fix(fix: Fix) -> Iterator[Part]:
    # Only a simulated fix claims an effect, so "Not simulated." alone tells the reader nothing.
    effect = f"Simulated: {fix.effect}" if fix.simulated else "" if fix.effect == NOT_SIMULATED else fix.effect
    yield f"{fix.instruction} {effect}".rstrip()
    if fix.code:
        yield CodeBlock(fix.code, "hcl")
    if fix.commands:
        yield CodeBlock(fix.commands)
    if fix.patch:
        yield patch_hint(fix)
