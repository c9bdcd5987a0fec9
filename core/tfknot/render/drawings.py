"""Cycles, chains and links between workspaces, for Graphviz and Mermaid."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfknot.render.document import printable
from tfknot.report import Report


class Arrow(NamedTuple):
    """An edge between two names. One with a colour marks a fault, which Mermaid draws as a dotted line."""

    source: str
    target: str
    label: str
    colour: str = ""


class Drawing(NamedTuple):
    """Arrows that belong together. With a title they get a frame."""

    arrows: Sequence[Arrow]
    title: str = ""

    def nodes(self, number: int) -> dict[str, str]:
        """An id for each name, which no other drawing has."""
        names = dict.fromkeys(name for arrow in self.arrows for name in (arrow.source, arrow.target))
        return {name: f"f{number}n{position}" for position, name in enumerate(names)}


def as_dot(report: Report) -> str:
    return write_dot(_drawings(report))


def as_mermaid(report: Report) -> str:
    return write_mermaid(_drawings(report))


def write_dot(drawings: Iterable[Drawing], direction: str = "TB") -> str:
    lines = ["digraph tfknot {", f"  rankdir={direction};", "  node [shape=box];"]
    for number, drawing in enumerate(drawings):
        nodes = drawing.nodes(number)
        body = [f"    {node} [label={_dot_label(name)}];" for name, node in nodes.items()]
        for source, target, label, colour in drawing.arrows:
            style = f"label={_dot_label(label)}" + (f", color={colour}" if colour else "")
            body.append(f"    {nodes[source]} -> {nodes[target]} [{style}];")
        frame = f"  subgraph cluster_f{number} {{\n    label={_dot_label(drawing.title)};"
        lines += [frame, *body, "  }"] if drawing.title else body
    return "\n".join([*lines, "}\n"])


def write_mermaid(drawings: Iterable[Drawing], direction: str = "TD") -> str:
    lines = [f"flowchart {direction}"]
    for number, drawing in enumerate(drawings):
        nodes = drawing.nodes(number)
        body = [f"    {node}[{_mermaid_label(name)}]" for name, node in nodes.items()]
        for source, target, label, colour in drawing.arrows:
            line = ("-.->" if colour else "-->") + (f"|{_mermaid_label(label)}|" if label else "")
            body.append(f"    {nodes[source]} {line} {nodes[target]}")
        lines += [f"  subgraph f{number}[{_mermaid_label(drawing.title)}]", *body, "  end"] if drawing.title else body
    return "\n".join(lines) + "\n"


def _drawings(report: Report) -> Iterator[Drawing]:
    for finding in report.findings:
        if links := finding.loop or finding.chain:
            title = f"{finding.rule}: {finding.pattern}" if finding.pattern else finding.rule
            yield Drawing([Arrow(link.source, link.target, link.explanation) for link in links], title)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(printable(text), 50, break_long_words=False, break_on_hyphens=False)


def _dot_label(text: str) -> str:
    return '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"') for line in _wrapped(text)) + '"'


def _mermaid_label(text: str) -> str:
    escaped = (re.sub(r"[^\w .,:()/-]", lambda match: f"#{ord(match[0])};", line) for line in _wrapped(text))
    return '"' + "<br>".join(escaped) + '"'
