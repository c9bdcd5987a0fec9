"""A report for terminals, pull request comments and drawing tools. Users' text stays text in each."""

import re
import textwrap
from collections.abc import Callable, Iterator

from tfknot.report import Change, Finding, Link, Report, WorstCase
from tfknot.wording import amount, counted, duration, listed

__all__ = ["as_dot", "as_markdown", "as_mermaid", "as_text", "printable"]

_COLOURS = {"critical": "1;31", "warning": "1;33", "info": "1;36", "strong": "1", "faint": "2"}
_VERDICTS = {
    "yes": "fails with a cycle",
    "maybe": "may fail with a cycle",
    "no": "no cycle",
    "unknown": "no cycle seen, on too little evidence",
}
_DETAILED_INFO = 3
# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_LENGTH = 60_000
_SEGMENT = r'[\w-]++(?:\[(?:\d++|"(?:[^"\\]|\\.){0,500}+")\])?+'
_ADDRESS_LIKE = re.compile(rf"{_SEGMENT}(?:[./]{_SEGMENT})*+(?::\d++)?")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer a terminal or start a line."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    )


def _cost(result: WorstCase | Change) -> str:
    parts = [counted(result.instances, "instance"), counted(result.destroy_edges, "destroy edge")]
    parts += [counted(result.cross_provider_checks, "cross-provider check")] if result.cross_provider_checks else []
    return f"{', '.join(parts)}; {duration(result.estimated_seconds)}{' (extrapolated)' if result.extrapolated else ''}"


def _headline(report: Report) -> str:
    counts = [
        (sum(item.severity == name for item in report.findings), name) for name in ("critical", "warning", "info")
    ]
    found = ", ".join(
        counted(number, name) if name == "warning" else f"{number:,} {name}" for number, name in counts if number
    )
    return f"{found or 'No findings'} ({report.engine}; from {listed(report.evidence)})"


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    graph = report.graph
    if change := report.change:
        yield "Change", f"{_cost(change)}; {_VERDICTS[change.cycle]}"
        if change.assumes:
            yield "Assumes", change.assumes
        if change.deferred_reads:
            yield "Deferred", listed(change.deferred_reads)
    if "state" in report.evidence:
        crossing = (
            f" ({amount(graph.cross_provider_edges)} across providers, {amount(graph.cross_alias_edges)} across "
            "aliases)"
        )
        size = (
            f"{counted(graph.resources, 'resource')}, {counted(graph.instances, 'instance')}, "
            f"{counted(graph.edges, 'edge')}"
        )
        yield "Graph", size + (crossing if graph.cross_provider_edges else "")
    if report.worst_case:
        yield "Worst case", f"replacing {report.worst_case.replace}: {_cost(report.worst_case)}"
    for label, pairs in (("Top blocks", report.contributors.blocks), ("Top providers", report.contributors.providers)):
        for position, pair in enumerate(pairs[:2] if graph.edges >= 100 else ()):
            yield "" if position else label, f"{pair.dependent} on {pair.dependency}: {counted(pair.edges, 'edge')}"
    if report.configuration_age_seconds is not None:
        yield "Configuration", f"kept from a plan, {duration(report.configuration_age_seconds)} old"


def _origin(link: Link) -> str:
    return f" [{link.origin}]" if link.origin else ""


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

    lines = [paint(_headline(report), "strong")]
    # Beside something urgent, or in numbers, notices get one line each.
    urgent = [item for item in report.findings if item.severity != "info"]
    detailed = urgent or list(report.findings[:_DETAILED_INFO])
    for finding in detailed:
        lines += [
            "",
            paint(f"{finding.severity.upper()} {finding.rule}", finding.severity),
            paint(wrap("", finding.summary, room=0), "strong"),
        ]
        lines += _details(finding, wrap)
    if brief := report.findings[len(detailed) :]:
        lines += [
            "",
            paint("INFO (--format json has the details)", "info"),
            *(wrap("-", f"{item.rule}: {item.summary}", room=2) for item in brief[:10]),
        ]
        lines += [wrap("-", f"and {len(brief) - 10:,} more", room=2)] if len(brief) > 10 else []
    lines += ["", *(wrap(label, text, 0, 15) for label, text in _facts(report))]
    lines += [paint(wrap("Note", note, 0, 15), "faint") for note in report.notes]
    return "\n".join(lines).rstrip() + "\n"


def _details(finding: Finding, wrap: Callable[..., str]) -> Iterator[str]:
    if finding.why:
        yield wrap("Why", finding.why)
    for position, link in enumerate(finding.loop or ()):
        yield wrap(f"{'' if position else 'Loop':8}{position + 1}. ", link.source)
        yield wrap(f"{'':8}|  ", link.reason + _origin(link))
    if finding.loop:
        yield wrap("", "and back to 1.")
    for position, link in enumerate(finding.chain or ()):
        yield wrap(f"{'' if position else 'Chain':8}{position + 1}. ", link.reason + _origin(link))
    if finding.assumes:
        yield wrap("Assumes", finding.assumes)
    for position, fix in enumerate(finding.fixes):
        yield wrap(
            f"{'' if position else 'Fix':8}{position + 1}. ",
            f"{fix.summary} {'Simulated: ' if fix.simulated else ''}{fix.effect}",
        )
        # Commands are never wrapped, so that they can be copied.
        yield from (" " * 15 + printable(command) for command in fix.commands)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _markdown(text: str) -> str:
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
    head = f"## tfknot: {_markdown(_headline(report))}\n"
    facts = "".join(f"- **{label or 'Also'}:** {_markdown(text)}\n" for label, text in _facts(report))
    notes = "".join(f"\n> {_markdown(note)}\n" for note in report.notes)
    sections: list[str] = []
    room = _MARKDOWN_LENGTH - len(head) - len(facts) - len(notes)
    for position, finding in enumerate(report.findings):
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
        f"**{_markdown(finding.summary)}**",
        "",
        _markdown(finding.why),
    )
    if finding.assumes:
        yield from ("", f"Assumes: {_markdown(finding.assumes)}")
    if finding.loop or finding.chain:
        yield from ("", f"<details><summary>{'The loop' if finding.loop else 'The chain'}</summary>", "")
        for position, link in enumerate(finding.loop or finding.chain or (), 1):
            ends = (
                f"{_code(printable(link.source))} waits for {_code(printable(link.target))}: " if finding.loop else ""
            )
            yield f"{position}. {ends}{_markdown(link.reason)}" + (
                f" ({_markdown(link.origin)})" if link.origin else ""
            )
        yield from ("", "</details>")
    if finding.fixes:
        yield from ("", "What to change:", "")
    for position, fix in enumerate(finding.fixes, 1):
        yield f"{position}. {_markdown(fix.summary)} {'Simulated: ' if fix.simulated else ''}{_markdown(fix.effect)}"
        if fix.commands:
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(fix.commands))), default=0))
            yield from (f"   {line}" for line in (f"{fence}sh", *map(printable, fix.commands), fence))


def _drawings(report: Report) -> Iterator[tuple[str, str, dict[str, str], tuple[Link, ...]]]:
    """For each finding with a loop or a chain: an id, a title, the ids of its nodes, and its links."""
    for number, finding in enumerate(report.findings):
        if links := finding.loop or finding.chain:
            names = dict.fromkeys(name for link in links for name in (link.source, link.target))
            title = f"{finding.rule}: {finding.pattern}" if finding.pattern else finding.rule
            yield f"f{number}", title, {name: f"f{number}n{position}" for position, name in enumerate(names)}, links


def _label(link: Link) -> list[str]:
    return textwrap.wrap(printable(link.reason + _origin(link)), 50, break_long_words=False, break_on_hyphens=False)


def as_dot(report: Report) -> str:
    def quoted(*lines: str) -> str:
        return '"' + "\\n".join(printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines) + '"'

    lines = ["digraph tfknot {", "  node [shape=box];"]
    for identity, title, nodes, links in _drawings(report):
        lines += [f"  subgraph cluster_{identity} {{", f"    label={quoted(title)};"]
        lines += [f"    {node} [label={quoted(name)}];" for name, node in nodes.items()]
        lines += [
            f"    {nodes[link.source]} -> {nodes[link.target]} [label={quoted(*_label(link))}];" for link in links
        ]
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def as_mermaid(report: Report) -> str:
    def quoted(*lines: str) -> str:
        return (
            '"'
            + "<br>".join(
                re.sub(r"[^\w .,:()/-]", lambda match: f"#{ord(match[0])};", printable(line)) for line in lines
            )
            + '"'
        )

    lines = ["flowchart TD"]
    for identity, title, nodes, links in _drawings(report):
        lines.append(f"  subgraph {identity}[{quoted(title)}]")
        lines += [f"    {node}[{quoted(name)}]" for name, node in nodes.items()]
        lines += [f"    {nodes[link.source]} -->|{quoted(*_label(link))}| {nodes[link.target]}" for link in links]
        lines.append("  end")
    return "\n".join(lines) + "\n"
