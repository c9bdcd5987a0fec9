"""Numbers, times and addresses, as the pages spell them."""

import posixpath
import re
from datetime import datetime
from typing import NamedTuple

from markupsafe import Markup, escape

from tfknot.wording import counted, duration


class OutcomeLook(NamedTuple):
    """The words and the CSS class with which a page shows an outcome."""

    meaning: str
    style: str


OUTCOME_LOOKS = {
    "fails": OutcomeLook("The plan or the apply fails", "critical"),
    "unknown": OutcomeLook("It may fail, or destroy something", "warning"),
    "destroys": OutcomeLook("An object is destroyed or replaced", "warning"),
    "changes": OutcomeLook("Nothing is destroyed", "info"),
    "no-change": OutcomeLook("Nothing happens", "good"),
}
MEASURES = {
    "plan_seconds": "Plan time",
    "worst_case_seconds": "Slowest replacement",
    "cross_alias_edges": "Dependencies across aliases",
    "edges": "Dependencies",
}
MEANINGS = {
    "plan_seconds": "The estimated CPU time of a whole plan with no change.",
    "worst_case_seconds": "The estimated time to plan the replacement of one resource, for the one that takes longest.",
    "cross_alias_edges": (
        "Dependencies between two configurations of one provider, such as aws and aws.eu. "
        "They make a replacement far slower to plan."
    ),
    "edges": "Pairs of instances in which one depends on the other: 10 that depend on 10 others make 100.",
}
TIME_UNITS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "min"), (1, "s"))

_CALENDAR = ((365 * 86400, "year"), (30 * 86400, "month"), (86400, "day"), (3600, "hour"), (60, "minute"))
_PROVIDER = re.compile(r'provider\["(?:[^"/]*/)*([^"/]*)"\]')
_FILE_WITH_LINE = re.compile(r"(?<![^\s(\[])[\w./-]+\.(?:tf|tofu|tfvars)(?:\.json)?(?=:\d|, line \d)")
_CODE = re.compile(
    r"(?<![\w.-])((?:module|data|provider|local|var|output|[a-z][a-z0-9]*_[\w-]+)"
    r'(?:\.[\w-]+|\[(?:"[^"]{0,200}"|[\w*]+)\])+|(?:create_before_destroy|prevent_destroy|depends_on|for_each)\b)'
    r"|`([^`]{1,500})`"
)


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def compact(value: float | None) -> str:
    """Three figures at most: 950, 12.3k, 7.7M."""
    if value is None:
        return ""
    value = float(f"{value:.3g}")
    size, suffix = next((unit for unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if abs(value) >= unit[0]), (1, ""))
    return f"{value / size:g}{suffix}"


def seconds(value: float) -> str:
    """Two figures, since these are estimates."""
    if 0 < value < 0.1:
        return "< 0.1 s"
    size, unit = next((unit for unit in TIME_UNITS if value >= unit[0]), TIME_UNITS[-1])
    return f"{float(f'{value / size:.2g}'):,g} {unit}"


def amount(value: float | None, measure: str) -> str:
    return seconds(value) if value is not None and measure.endswith("seconds") else compact(value)


def share(used: float) -> str:
    """Of a budget."""
    return f"{used:.0%}" if used < 3 else f"{used:,.0f}\N{MULTIPLICATION SIGN}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def when(moment: datetime | None, now: datetime) -> Markup:
    if moment is None:
        return Markup("never")
    gap = (moment - now).total_seconds()
    # Up to 60 days are told in days, not as 2 months.
    size, unit = next((unit for unit in _CALENDAR if abs(gap) >= 2 * unit[0]), _CALENDAR[-1])
    span = counted(round(abs(gap) / size), unit)
    text = "just now" if abs(gap) < 60 else f"in {span}" if gap > 0 else f"{span} ago"
    stamp = moment.isoformat(timespec="seconds")
    return Markup('<time datetime="{}" title="{}">{}</time>').format(stamp, f"{moment:%Y-%m-%d %H:%M} UTC", text)


def prose(text: str) -> Markup:
    """The same text, with its addresses, Terraform's keywords and what is in backticks set as code."""
    marked, end = [], 0
    for found in _CODE.finditer(text):
        marked += [escape(text[end : found.start()]), Markup("<code>%s</code>") % breakable(found[1] or found[2])]
        end = found.end()
    return Markup().join([*marked, text[end:]])


def breakable(address: str) -> Markup:
    """A narrow window then breaks it between its parts, and not inside a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[./_])(?!tfstate$|tfplan$)(?=\w)|(?=\[)", address))


def from_repository_top(text: str, root_folder: str) -> str:
    """A report names files from its root module, which does not say which `main.tf` of a repository is meant."""

    def placed(file: re.Match[str]) -> str:
        is_placed = file[0].startswith(f"{root_folder}/")
        return file[0] if is_placed else posixpath.normpath(posixpath.join(root_folder, file[0]))

    return _FILE_WITH_LINE.sub(placed, text)


def sentence(text: str) -> str:
    """A name at its start, such as a file's, keeps its case."""
    first = text.partition(" ")[0]
    start = first.capitalize() if first.isalpha() and first.islower() and first != "tfknot" else first
    return start + text.removeprefix(first) + ("" if text.endswith((".", "?")) else ".")


def short_address(address: str) -> str:
    """`provider["registry.terraform.io/hashicorp/aws"].eu` becomes `aws.eu`."""
    return _PROVIDER.sub(r"\1", address)


def node_kind(node: str) -> str:
    if re.search(r"\((destroy|clean up|deposed)[^()]*\)$", node):
        return "destroy"
    return "provider" if re.search(r"(^|\.)provider[\[.]", node) else "other"


_ALL = (amount, breakable, compact, counted, duration, day, sentence, short_address, node_kind, number, share, when)
FILTERS = {each.__name__: each for each in _ALL}
