"""A fleet's report for terminals, scripts, pull requests and drawing tools."""

from collections import Counter
from collections.abc import Callable, Iterator

from tfknot.fleet.report import FleetReport
from tfknot.render.common import ignored_lines
from tfknot.render.document import Document, HeadedSection, ItemList, Labelled
from tfknot.render.drawings import dot_label, mermaid_label
from tfknot.render.json import as_json
from tfknot.render.markdown import write_markdown
from tfknot.render.report import finding_section
from tfknot.render.text import write_text
from tfknot.report import SEVERITIES
from tfknot.report.links import LinkStatus
from tfknot.wording import counted, listed

_SHOWN_IN_STAGE = 8
_COLOURS: dict[LinkStatus, str] = {"stale": "orange", "broken": "red", "gone": "red"}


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
    "text": lambda report: write_text(_document(report)),
    "json": as_json,
    "markdown": lambda report: write_markdown(_document(report)),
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


def _document(report: FleetReport) -> Document:
    return Document(_headline(report), body=list(_sections(report)))


def _sections(report: FleetReport) -> Iterator[HeadedSection]:
    for finding in report.findings:
        yield finding_section(finding, f"{finding.rule} in {finding.workspace}")
    if report.ignored:
        yield HeadedSection("Ignored", [ItemList([[line] for line in ignored_lines(report.ignored)])])
    if report.order:
        stages = enumerate(report.order, 1)
        yield HeadedSection(
            "Order to apply", [Labelled(f"Stage {n}", [listed(keys, _SHOWN_IN_STAGE)]) for n, keys in stages]
        )
    notes = [f"{item.key} cannot be read: {item.error}" for item in report.workspaces if item.error]
    if outside := sorted({link.consumer for link in report.links if link.status == "unwatched"}):
        notes.append(f"Links that lead outside these sources were not checked. They start in {listed(outside)}.")
    if notes := [*notes, *report.notes]:
        yield HeadedSection("Notes", [ItemList([[note] for note in notes])])


def _drawing(report: FleetReport) -> tuple[dict[str, str], dict[tuple[str, str], LinkStatus | None]]:
    """The ids of the linked workspaces, and each edge with its worst fault."""
    edges: dict[tuple[str, str], LinkStatus | None] = {}
    for link in sorted(report.links, key=lambda link: (link.status in _COLOURS, link.status != "stale")):
        if link.producer:
            edges[link.producer, link.consumer] = link.status if link.status in _COLOURS else None
    keys = sorted({key for edge in edges for key in edge})
    return {key: f"w{number}" for number, key in enumerate(keys)}, dict(sorted(edges.items()))
