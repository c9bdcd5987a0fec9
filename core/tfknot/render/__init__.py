"""The table of output formats, which the command line and the API share. Users' text stays text in each."""

from collections.abc import Callable
from typing import NamedTuple

from tfknot.render.common import printable
from tfknot.render.drawings import as_dot, as_mermaid
from tfknot.render.json import as_json
from tfknot.render.markdown import as_markdown
from tfknot.render.text import as_text
from tfknot.report import Report

__all__ = ["FORMATS", "OutputFormat", "as_dot", "as_json", "as_markdown", "as_mermaid", "as_text", "printable"]


class OutputFormat(NamedTuple):
    write: Callable[[Report], str]
    media_type: str = "text/plain"


FORMATS = {
    "text": OutputFormat(as_text),
    "json": OutputFormat(as_json, "application/json"),
    "markdown": OutputFormat(as_markdown, "text/markdown"),
    "dot": OutputFormat(as_dot),
    "mermaid": OutputFormat(as_mermaid),
}
