"""Loops and chains for Graphviz and Mermaid."""

import re
import textwrap
from collections.abc import Iterator

from tfknot.render.document import printable
from tfknot.report import Link, Report


def _drawings(report: Report) -> Iterator[tuple[str, str, dict[str, str], tuple[Link, ...]]]:
    """For each finding with a loop or a chain: an id, a title, the ids of its nodes, and its links."""
    for number, finding in enumerate(report.findings):
        if links := finding.loop or finding.chain:
            names = dict.fromkeys(name for link in links for name in (link.source, link.target))
            title = f"{finding.rule}: {finding.pattern}" if finding.pattern else finding.rule
            yield f"f{number}", title, {name: f"f{number}n{position}" for position, name in enumerate(names)}, links


def _label(link: Link) -> list[str]:
    return textwrap.wrap(printable(link.explanation), 50, break_long_words=False, break_on_hyphens=False)


def dot_label(*lines: str) -> str:
    return '"' + "\\n".join(printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines) + '"'


def mermaid_label(*lines: str) -> str:
    escaped = (re.sub(r"[^\w .,:()/-]", lambda match: f"#{ord(match[0])};", printable(line)) for line in lines)
    return '"' + "<br>".join(escaped) + '"'


def as_dot(report: Report) -> str:
    lines = ["digraph tfknot {", "  node [shape=box];"]
    for identity, title, nodes, links in _drawings(report):
        lines += [f"  subgraph cluster_{identity} {{", f"    label={dot_label(title)};"]
        lines += [f"    {node} [label={dot_label(name)}];" for name, node in nodes.items()]
        lines += [
            f"    {nodes[link.source]} -> {nodes[link.target]} [label={dot_label(*_label(link))}];" for link in links
        ]
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def as_mermaid(report: Report) -> str:
    lines = ["flowchart TD"]
    for identity, title, nodes, links in _drawings(report):
        lines.append(f"  subgraph {identity}[{mermaid_label(title)}]")
        lines += [f"    {node}[{mermaid_label(name)}]" for name, node in nodes.items()]
        lines += [
            f"    {nodes[link.source]} -->|{mermaid_label(*_label(link))}| {nodes[link.target]}" for link in links
        ]
        lines.append("  end")
    return "\n".join(lines) + "\n"
