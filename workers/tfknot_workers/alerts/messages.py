"""The words of each Slack message. Everything that came from a user's files is escaped and cut to Slack's limits."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tfknot.report import SEVERITIES
from tfknot.rules.table import RULES_BY_ID
from tfknot.wording import counted
from tfknot_workers.store.views import SourceStatus, TrackedFinding

Message = dict[str, Any]
Block = dict[str, Any]

_TITLES = {rule.id: rule.title for rule in RULES_BY_ID.values()}
_ICONS = {"info": ":information_source:", "warning": ":warning:", "critical": ":rotating_light:"}
_IN_FULL = 3
_LISTED = 15
_LOOP_STEPS = 8


def alert(findings: Sequence[TrackedFinding], base_url: str, *, worse: bool) -> Message:
    """For the findings that one apply or one plan brought."""
    findings = _worst_first(findings)
    first = findings[0]
    title = _TITLES.get(first.rule, first.rule) + (f" and {len(findings) - 1} more" if findings[1:] else "")
    where = _where(first)
    level = f"{'Now ' if worse else ''}{first.severity}".capitalize()
    blocks = [_markup(f"{_ICONS[first.severity]} *{level}: {title}* {where} {_code(first.workspace)}")]
    for finding in findings[:_IN_FULL]:
        blocks += _in_full(finding, base_url)
    blocks += _listing(findings[_IN_FULL:], base_url)
    blocks.append(_footer(f"{_link(_workspace_url(first, base_url), 'Open the workspace')} in {_code(first.source)}"))
    summary = f"{level}: {title} {where} {first.workspace}. {first.summary}"
    return _message(summary, _workspace_url(first, base_url), blocks)


def _in_full(finding: TrackedFinding, base_url: str) -> list[Block]:
    blocks = [_plain(finding.summary)]
    if finding.why:
        blocks.append(_plain(f"Why: {finding.why}"))
    if finding.loop:
        steps = [f"{link.source}\n  waits for {link.target}" for link in finding.loop[:_LOOP_STEPS]]
        rest = len(finding.loop) - len(steps)
        blocks.append(_listing_of_code(steps + [f"and {rest} more"] * (rest > 0)))
    if finding.fixes:
        fix = finding.fixes[0]
        blocks.append(_plain(f"What to do: {fix.summary} {fix.effect}"))
        # Half a command could do harm; the page has them whole.
        if fix.commands and len(_escape("\n".join(fix.commands), 10_000)) < 2500 and "`" not in "".join(fix.commands):
            blocks.append(_listing_of_code(fix.commands))
    links = _link(_finding_url(finding, base_url), "Details and silence")
    links += " · " + _link(f"{base_url}/rules/{finding.rule}", f"About {finding.rule}")
    origin = {"type": "plain_text", "text": _escape(finding.origin, 1000), "emoji": False}
    return [*blocks, {"type": "context", "elements": [origin, _markup(links)["text"]]}]


def ended(findings: Sequence[TrackedFinding], base_url: str, because: str) -> Message:
    first = findings[0]
    titles = ", ".join(sorted({finding.rule for finding in findings}))
    url = _workspace_url(first, base_url)
    lines = [because, *(f"It was: {finding.summary}" for finding in findings[:_IN_FULL])]
    if any(finding.rule == "growth" for finding in findings):
        lines.append("A jump stands for a week and a trend until it slows, so the workspace may be no smaller.")
    blocks = [
        _markup(f":white_check_mark: *Resolved: {titles}* {_where(first)} {_code(first.workspace)}"),
        _plain("\n".join(lines)),
        _footer(f"{_link(url, 'Open the workspace')} in {_code(first.source)}"),
    ]
    return _message(f"Resolved: {titles} {_where(first)} {first.workspace}. {because}", url, blocks)


def many_ended(findings: Sequence[TrackedFinding], base_url: str, because: str) -> Message:
    keys = sorted({finding.workspace for finding in findings})
    title = f"Resolved: {counted(len(findings), 'finding')} in {counted(len(keys), 'workspace')}"
    blocks = [
        _markup(f":white_check_mark: *{title}*"),
        _plain(f"For each: {because}"),
        _listing_of_code(keys),
        _footer(_link(f"{base_url}/", "Open the fleet")),
    ]
    return _message(f"{title}. For each: {because}", f"{base_url}/", blocks)


def summary(
    source: SourceStatus, findings: Sequence[TrackedFinding], base_url: str, *, first: bool, total: int
) -> Message:
    """`total` includes the findings that routes took elsewhere."""
    counts = f"{counted(source.workspaces, 'workspace')}, {_by_severity(findings)}"
    if total > len(findings):
        counts += f" for this channel and {total - len(findings):,} for others"
    if source.unreadable_objects:
        counts += f", {counted(source.unreadable_objects, 'unreadable object')}"
    title = "First scan of" if first else "New findings in"
    blocks = [
        _markup(f":mag: *{title}* {_code(source.name)}: {counts}."),
        *_listing(findings, base_url),
        _footer(f"From now on each new finding is told once. {_link(base_url + '/', 'Open the fleet')}"),
    ]
    return _message(f"{title} {source.name}: {counts}.", f"{base_url}/", blocks)


def digest(findings: Sequence[TrackedFinding], base_url: str) -> Message:
    counts = f"{counted(len(findings), 'new finding')} that raised no alert"
    blocks = [
        _markup(f":newspaper: *Daily digest*: {counts}."),
        *_listing(findings, base_url),
        _footer(_link(f"{base_url}/", "Open the fleet")),
    ]
    return _message(f"Daily digest: {counts}.", f"{base_url}/", blocks)


def as_text(message: Message) -> str:
    """Roughly as Slack would show it, for a terminal."""
    parts = (part for block in message["blocks"] for part in block.get("elements") or [block["text"]])
    text = "\n".join(_unmarked(part["text"]) if part["type"] == "mrkdwn" else part["text"] for part in parts)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _unmarked(text: str) -> str:
    return re.sub(r"^:\w+: |[*`]", "", re.sub(r"<([^|>]+)\|([^>]+)>", r"\2 (\1)", text))


def _listing(findings: Sequence[TrackedFinding], base_url: str) -> list[Block]:
    blocks = []
    for finding in _worst_first(findings)[:_LISTED]:
        link = _link(_finding_url(finding, base_url), finding.rule)
        blocks += [_markup(f"{_ICONS[finding.severity]} {link} {_where(finding)} {_code(finding.workspace)}")]
        blocks += [{"type": "context", "elements": [_plain(finding.summary, 600)["text"]]}]
    return blocks + [_footer(f"And {len(findings) - _LISTED:,} more.")] * (len(findings) > _LISTED)


def _where(finding: TrackedFinding) -> str:
    return "in a proposed plan for" if finding.plan_id else "in"


def _worst_first(findings: Sequence[TrackedFinding]) -> list[TrackedFinding]:
    return sorted(findings, key=lambda f: (-SEVERITIES.index(f.severity), f.workspace, f.rule == "growth", f.id))


def _by_severity(findings: Sequence[TrackedFinding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = ", ".join(f"{counts[severity]:,} {severity}" for severity in reversed(SEVERITIES) if counts[severity])
    return f"{counted(len(findings), 'finding')} ({parts})" if findings else "no findings"


def _workspace_url(finding: TrackedFinding, base_url: str) -> str:
    return f"{base_url}/workspaces/{finding.workspace_id}"


def _finding_url(finding: TrackedFinding, base_url: str) -> str:
    url = f"{_workspace_url(finding, base_url)}/findings/{finding.id}"
    return f"{url}?plan={finding.plan_id}" if finding.plan_id else url


def _message(text: str, url: str, blocks: list[Block]) -> Message:
    return {"text": f"{_escape(text, 2500)} {url}", "blocks": blocks, "mrkdwn": False, "unfurl_links": False}


def _escape(text: str, limit: int) -> str:
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text if len(text) <= limit else re.sub(r"&\w*$", "", text[: limit - 1]) + "…"


def _code(text: str) -> str:
    return "`" + _escape(text.replace("`", "'").replace("\n", " "), 500) + "`"


def _link(url: str, label: str) -> str:
    return f"<{_escape(url, 1000)}|{label}>"


def _plain(text: str, limit: int = 2900) -> Block:
    return {"type": "section", "text": {"type": "plain_text", "text": _escape(text, limit), "emoji": False}}


def _markup(text: str) -> Block:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _listing_of_code(lines: Sequence[str]) -> Block:
    return _markup("```" + _escape("\n".join(lines).replace("`", "'"), 2900) + "```")


def _footer(text: str) -> Block:
    return {"type": "context", "elements": [_markup(text)["text"]]}
