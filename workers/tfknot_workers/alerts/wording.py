"""The words of each event."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfknot.render.common import fix_sentence
from tfknot.report import SEVERITIES
from tfknot.rules.registry import RULES_BY_ID
from tfknot.wording import counted, listed
from tfknot_workers.alerts import events
from tfknot_workers.alerts.events import Event, EventFinding, Findings, Scan
from tfknot_workers.alerts.messages import (
    AlertMessage,
    Code,
    Footnote,
    MessageLine,
    MessageLink,
    Name,
    Paragraph,
    Part,
    Strong,
    one_line,
)

_IN_FULL = 3
_LISTED = 15
_LOOP_STEPS = 8
_NAMED_KEYS = 100


def describe(event: Event) -> AlertMessage:
    if isinstance(event, events.Opened | events.Rose):
        return _alert(event)
    if isinstance(event, events.Resolved):
        return _resolved_in_one(event) if event.resolved.workspaces == 1 else _resolved_in_many(event)
    if isinstance(event, events.Summary):
        return _scan(event, event.scan) if event.scan else _flood(event)
    if isinstance(event, events.Digest):
        return _digest(event)
    return _about_fleet(event, MessageLine((Strong("Resolved"),), "resolved"), "")


def _digest(event: events.Digest) -> AlertMessage:
    news = [f"{counted(event.findings.total, 'new finding')} too minor for an alert"] if event.findings.total else []
    news += [counted(len(event.releases), "new module release")] if event.releases else []
    heading = MessageLine((Strong("Daily digest"), f": {', and '.join(news)}."), "digest")
    shown = event.releases[:_LISTED]
    releases = [
        MessageLine((Name(each.source), " ", Name(each.summary), " ", MessageLink("Details", each.url)))
        for each in shown
    ]
    rest = [Footnote(f"And {more:,} more on the modules page.")] if (more := len(event.releases) - len(shown)) else []
    return _about_fleet(event, heading, "", *releases, *rest, *_listing(event.findings))


def _alert(event: events.Opened | events.Rose) -> AlertMessage:
    """For the findings that one apply or one plan brought."""
    findings = event.findings
    first = findings.items[0]
    level = f"Now {first.severity}" if isinstance(event, events.Rose) else first.severity.capitalize()
    title = RULES_BY_ID[first.rule].title if first.rule in RULES_BY_ID else first.rule
    title += f" and {findings.total - 1} more" if findings.total > 1 else ""
    heading = MessageLine((Strong(f"{level}: {title}"), _where(first), Name(first.workspace)), first.severity)
    in_full = (part for finding in findings.items[:_IN_FULL] for part in _in_full(finding, event.base_url))
    return _about_workspace(event, first, heading, first.summary, *in_full, *_listing(findings, _IN_FULL))


def _in_full(finding: EventFinding, base_url: str) -> Iterator[Part]:
    yield Paragraph(finding.summary)
    if finding.why:
        yield Paragraph(f"Why: {finding.why}")
    if finding.loop:
        steps = [f"{link.source}\n  waits for {link.target}" for link in finding.loop[:_LOOP_STEPS]]
        yield Code((*steps, *_and_more(len(finding.loop) - len(steps))))
    if finding.fixes:
        fix = finding.fixes[0]
        yield Paragraph(f"What to do: {fix_sentence(fix)}")
        yield from (Code(lines, verbatim=True) for lines in (fix.code, fix.commands) if lines)
    about = MessageLink(f"About {finding.rule}", f"{base_url}/rules/{finding.rule}")
    yield Footnote(finding.origin, (MessageLink("Details and silence", finding.url), " · ", about))


def _resolved_in_one(event: events.Resolved) -> AlertMessage:
    findings = event.resolved.items
    rules = sorted({count.rule for count in event.resolved.counts})
    heading = MessageLine(
        (Strong(f"Resolved: {', '.join(rules)}"), _where(findings[0]), Name(findings[0].workspace)), "resolved"
    )
    because = " ".join(_endings(findings)[:_IN_FULL])
    lines = [because, *(f"The finding was: {finding.summary}" for finding in findings[:_IN_FULL])]
    if any(rule in RULES_BY_ID and RULES_BY_ID[rule].changes_with_time for rule in rules):
        lines.append(
            "This does not mean that it has shrunk: a sudden jump is reported for a week, steady growth until it slows."
        )
    return _about_workspace(event, findings[0], heading, because, Paragraph("\n".join(lines)))


def _resolved_in_many(event: events.Resolved) -> AlertMessage:
    heading, overview, keys = _ended(event.resolved)
    return _about_fleet(event, heading, _because(event.resolved), overview, keys)


def _flood(event: events.Summary) -> AlertMessage:
    findings = event.findings
    severity = findings.items[0].severity
    heading = MessageLine((Strong(f"{severity.capitalize()}: {_spread(findings, 'new finding')}"),), severity)
    # Such as the one pull request that brought them all.
    origin, *others = {finding.origin for finding in findings.items}
    overview = f"{_by_rule(findings)}. {'' if others else origin}".strip()
    gist = f"{overview} In {', '.join(_keys(findings))}."
    parts = [Paragraph(overview), *_listing(findings), *_also_resolved(event.resolved)]
    return _about_fleet(event, heading, gist, *parts)


def _scan(event: events.Summary, scan: Scan) -> AlertMessage:
    counts = f"{counted(scan.workspaces, 'workspace')}, {_by_severity(event.findings)}"
    if scan.findings_elsewhere:
        counts += f" for this channel and {scan.findings_elsewhere:,} for others"
    if scan.unreadable_objects:
        counts += f", {counted(scan.unreadable_objects, 'unreadable object')}"
    title = Strong("First scan of" if scan.first else "New findings in")
    heading = MessageLine((title, " ", Name(listed(scan.sources)), f": {counts}."), "summary")
    promise = Footnote("From now on each new finding is announced once.")
    return _about_fleet(event, heading, "", *_listing(event.findings), *_also_resolved(event.resolved), promise)


def _about_workspace(
    event: Event, finding: EventFinding, heading: MessageLine, gist: str, *parts: Part
) -> AlertMessage:
    url = f"{event.base_url}/workspaces/{finding.workspace_id}"
    footer = Footnote(spans=(MessageLink("Open the workspace", url), " in ", Name(finding.source)))
    return AlertMessage(heading, gist, url, (*parts, footer))


def _about_fleet(event: Event, heading: MessageLine, gist: str, *parts: Part) -> AlertMessage:
    url = f"{event.base_url}/"
    return AlertMessage(heading, gist, url, (*parts, Footnote(spans=(MessageLink("Open the fleet", url),))))


def _listing(findings: Findings, start: int = 0) -> Iterator[Part]:
    """Two parts for each finding, and Slack takes 50 in all, so those shown in full count against the list."""
    shown = findings.items[start:_LISTED]
    for finding in shown:
        yield MessageLine(
            (MessageLink(finding.rule, finding.url), _where(finding), Name(finding.workspace)), finding.severity
        )
        yield Footnote(finding.summary)
    if (rest := findings.total - start - len(shown)) > 0:
        yield Footnote(f"And {rest:,} more.")


def _also_resolved(resolved: Findings) -> Sequence[Part]:
    return _ended(resolved) if resolved.total else ()


def _ended(resolved: Findings) -> tuple[MessageLine, Paragraph, Code]:
    heading = MessageLine((Strong(f"Resolved: {_spread(resolved)}"),), "resolved")
    return heading, Paragraph(f"{_by_rule(resolved)}. {_because(resolved)}"), Code(_keys(resolved))


def _because(resolved: Findings) -> str:
    first, *others = _endings(resolved.items)
    return f"For example: {first}" if others else f"For each: {first}"


def _endings(findings: Sequence[EventFinding]) -> list[str]:
    return list(dict.fromkeys(finding.ending or "tfknot no longer finds it." for finding in findings))


def _keys(findings: Findings) -> tuple[str, ...]:
    keys = sorted({finding.workspace_id: one_line(finding.workspace) for finding in findings.items}.values())
    return (*keys[:_NAMED_KEYS], *_and_more(findings.workspaces - len(keys[:_NAMED_KEYS])))


def _and_more(rest: int) -> list[str]:
    return [f"and {rest:,} more"] if rest > 0 else []


def _spread(findings: Findings, noun: str = "finding") -> str:
    where = "in proposed plans for" if all(finding.plan_id for finding in findings.items) else "in"
    return f"{counted(findings.total, noun)} {where} {counted(findings.workspaces, 'workspace')}"


def _by_rule(findings: Findings) -> str:
    return ", ".join(f"{count.findings:,} {count.severity} {count.rule}" for count in findings.counts)


def _by_severity(findings: Findings) -> str:
    counts = Counter[str]()
    for count in findings.counts:
        counts[count.severity] += count.findings
    parts = ", ".join(f"{counts[severity]:,} {severity}" for severity in reversed(SEVERITIES) if counts[severity])
    return f"{counted(findings.total, 'finding')} ({parts})" if findings.total else "no findings"


def _where(finding: EventFinding) -> str:
    return " in a proposed plan for " if finding.plan_id else " in "
