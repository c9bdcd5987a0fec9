"""The table of output formats, which the command line and the API share. Users' text stays text in each."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from tfknot.render.document import printable
from tfknot.render.drawings import as_dot, as_mermaid
from tfknot.render.report import as_markdown, as_text
from tfknot.render.sarif import ReportSite, as_sarif
from tfknot.report import Report

__all__ = [
    "FORMATS",
    "OutputFormat",
    "ReportSite",
    "as_dot",
    "as_json",
    "as_markdown",
    "as_mermaid",
    "as_sarif",
    "as_text",
    "printable",
]


def as_json(report: msgspec.Struct) -> str:
    """For a workspace's report, a fleet's or a split."""
    return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"


class OutputFormat(NamedTuple):
    """One way to write a report, with its media type."""

    write: Callable[[Report], str]
    media_type: str = "text/plain"
    write_for_site: Callable[[Report, ReportSite], str] | None = None
    """For a format that points into the repository or to the service."""

    def written(self, report: Report, site: ReportSite) -> str:
        return self.write_for_site(report, site) if self.write_for_site else self.write(report)


FORMATS = {
    "text": OutputFormat(as_text),
    "json": OutputFormat(as_json, "application/json"),
    "markdown": OutputFormat(as_markdown, "text/markdown"),
    "dot": OutputFormat(as_dot),
    "mermaid": OutputFormat(as_mermaid),
    "sarif": OutputFormat(as_sarif, "application/sarif+json", as_sarif),
}
