"""A fleet's report for terminals, scripts, pull requests and drawing tools."""

from collections.abc import Callable, Iterator

from tfknot.fleet.report import FleetReport
from tfknot.render import as_json
from tfknot.render.common import finding_section, ignored_lines, severity_counts
from tfknot.render.document import Document, HeadedSection, Labelled, Part, list_section
from tfknot.render.drawings import Arrow, Drawing, write_dot, write_mermaid
from tfknot.render.markdown import write_markdown
from tfknot.render.text import write_text
from tfknot.report.links import LinkStatus
from tfknot.wording import counted, listed

_SHOWN_IN_STAGE = 8
_COLOURS: dict[LinkStatus, str] = {"stale": "orange", "broken": "red", "gone": "red"}

FORMATS: dict[str, Callable[[FleetReport], str]] = {
    "text": lambda report: write_text(_document(report)),
    "json": as_json,
    "markdown": lambda report: write_markdown(_document(report)),
    "dot": lambda report: write_dot([_drawing(report)], "LR"),
    "mermaid": lambda report: write_mermaid([_drawing(report)], "LR"),
}


def _document(report: FleetReport) -> Document:
    unseen = [item.message() for item in report.unseen]
    body = [finding_section(finding, f"{finding.rule} in {finding.workspace}") for finding in report.findings]
    body += list_section("Ignored", ignored_lines(report.ignored))
    body += [HeadedSection("Order to apply", list(_order(report)))] if report.order else []
    body += list_section("Notes", (note for note in report.notes if note not in unseen))
    return Document(_headline(report), [Labelled("Not seen", unseen)] if unseen else [], body)


def _headline(report: FleetReport) -> str:
    nothing = "Nothing found, but the check is incomplete" if report.unseen else "No findings"
    found = f"Findings: {severity_counts(report.findings)}" if report.findings else nothing
    ignored = f", {len(report.ignored):,} ignored" if report.ignored else ""
    unseen = ". Not everything was seen" if report.findings and report.unseen else ""
    size = f"{counted(len(report.workspaces), 'workspace')}; {counted(len(report.links), 'link')}"
    return f"{found}{ignored}{unseen} ({size}, where one reads another)"


def _order(report: FleetReport) -> Iterator[Part]:
    yield "Each workspace comes after those that it reads. One with no link can be applied at any time."
    for number, keys in enumerate(report.order, 1):
        yield Labelled(f"Stage {number}", [listed(keys, _SHOWN_IN_STAGE)])
    stages = {item.key: item.stage for item in report.workspaces}
    if mutual := [item.key for item in report.workspaces if item.stage in map(stages.get, item.producers)]:
        yield f"No order is right for {listed(mutual, _SHOWN_IN_STAGE)}, since they read each other."


def _drawing(report: FleetReport) -> Drawing:
    """One arrow from each producer to each of its consumers, with the worst fault of the links between them."""
    arrows = {}
    for link in sorted(report.links, key=lambda link: (link.status in _COLOURS, link.status != "stale")):
        if link.producer:
            colour = _COLOURS.get(link.status, "")
            arrows[link.producer, link.consumer] = Arrow(link.producer, link.consumer, colour and link.status, colour)
    return Drawing(sorted(arrows.values()))
