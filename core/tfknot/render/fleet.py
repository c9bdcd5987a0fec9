"""A fleet's report for terminals, scripts, pull requests and drawing tools."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator

from tfknot.fleet.report import FleetReport
from tfknot.render.common import ignored_lines, printable
from tfknot.render.drawings import dot_label, mermaid_label
from tfknot.render.json import as_json
from tfknot.render.markdown import as_inline_markdown
from tfknot.report import SEVERITIES
from tfknot.report.links import LinkStatus
from tfknot.wording import counted, listed

_SHOWN_IN_STAGE = 8
# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_LENGTH = 60_000
_COLOURS: dict[LinkStatus, str] = {"stale": "orange", "broken": "red", "gone": "red"}


def as_text(report: FleetReport) -> str:
    lines = [_headline(report)]
    for title, items in _sections(report):
        lines += ["", printable(title)]
        for label, text in items:
            lead = f"  {label:9}" if label else "  "
            lines += textwrap.wrap(
                printable(text),
                120,
                initial_indent=lead,
                subsequent_indent=" " * len(lead),
                break_long_words=False,
                break_on_hyphens=False,
            )
    return "\n".join(lines) + "\n"


def as_markdown(report: FleetReport) -> str:
    text = f"## tfknot: {_headline(report)}\n"
    for title, items in _sections(report):
        lines = (f"- {f'**{label}:** ' if label else ''}{as_inline_markdown(item)}\n" for label, item in items)
        section = f"\n### {as_inline_markdown(title)}\n\n{''.join(lines)}"
        if len(text) + len(section) > _MARKDOWN_LENGTH:
            return f"{text}\nThe rest did not fit in a comment.\n"
        text += section
    return text


def as_dot(report: FleetReport) -> str:
    nodes, edges = _drawing(report)
    lines = ["digraph tfknot {", "  rankdir=LR;", "  node [shape=box];"]
    lines += [f"  {node} [label={dot_label(key)}];" for key, node in nodes.items()]
    for (producer, consumer), fault in edges.items():
        style = f' [label="{fault}", color={_COLOURS[fault]}]' if fault else ""
        lines.append(f"  {nodes[producer]} -> {nodes[consumer]}{style};")
    return "\n".join([*lines, "}\n"])


def as_mermaid(report: FleetReport) -> str:
    nodes, edges = _drawing(report)
    lines = ["flowchart LR", *(f"  {node}[{mermaid_label(key)}]" for key, node in nodes.items())]
    for (producer, consumer), fault in edges.items():
        lines.append(f"  {nodes[producer]} {f'-.->|{fault}|' if fault else '-->'} {nodes[consumer]}")
    return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[[FleetReport], str]] = {
    "text": as_text,
    "json": as_json,
    "markdown": as_markdown,
    "dot": as_dot,
    "mermaid": as_mermaid,
}


def _headline(report: FleetReport) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    found = ", ".join(
        counted(counts[name], name) if name == "warning" else f"{counts[name]:,} {name}"
        for name in reversed(SEVERITIES)
        if counts[name]
    )
    size = f"{counted(len(report.workspaces), 'workspace')}, {counted(len(report.links), 'link')}"
    if unreadable := sum(bool(workspace.error) for workspace in report.workspaces):
        size += f"; {counted(unreadable, 'state')} cannot be read"
    ignored = f", {len(report.ignored):,} ignored" if report.ignored else ""
    return f"{found or 'No findings'}{ignored} ({size})"


def _sections(report: FleetReport) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    for finding in report.findings:
        details = [("Why", finding.why), *(("Loop", link.reason) for link in finding.loop or ())]
        details += [("Assumes", finding.assumes)] if finding.assumes else []
        details += [("Fix", fix.summary) for fix in finding.fixes]
        yield f"{finding.severity.upper()} {finding.rule} in {finding.workspace}", [("", finding.summary), *details]
    if report.ignored:
        yield "Ignored", [("", line) for line in ignored_lines(report.ignored)]
    if report.order:
        stages = [(f"Stage {number}", listed(stage, _SHOWN_IN_STAGE)) for number, stage in enumerate(report.order, 1)]
        yield "Order to apply", stages
    notes = [f"{item.key} cannot be read: {item.error}" for item in report.workspaces if item.error]
    if outside := sorted({link.consumer for link in report.links if link.status == "unwatched"}):
        notes.append(f"Links that lead outside these sources were not checked. They start in {listed(outside)}.")
    if notes := [*notes, *report.notes]:
        yield "Notes", [("", note) for note in notes]


def _drawing(report: FleetReport) -> tuple[dict[str, str], dict[tuple[str, str], LinkStatus | None]]:
    """The ids of the linked workspaces, and each edge with its worst fault."""
    edges: dict[tuple[str, str], LinkStatus | None] = {}
    for link in sorted(report.links, key=lambda link: (link.status in _COLOURS, link.status != "stale")):
        if link.producer:
            edges[link.producer, link.consumer] = link.status if link.status in _COLOURS else None
    keys = sorted({key for edge in edges for key in edge})
    return {key: f"w{number}" for number, key in enumerate(keys)}, dict(sorted(edges.items()))
