"""Adds to a plan's report what it would break in the workspaces that read it."""

from msgspec.structs import replace

from tfknot.analysis.ignoring import set_aside
from tfknot.report import SEVERITIES, Report
from tfknot.rules.registry import ids_in, judge_links
from tfknot.rules.rule import FleetSubject

LINK_RULES = ids_in("fleet")


def with_link_findings(report: Report, subject: FleetSubject) -> Report:
    """They replace any that the report already has."""
    findings = [*(each for each in report.findings if each.rule not in LINK_RULES), *judge_links(subject)]
    findings.sort(key=lambda each: (each.introduced is False, -SEVERITIES.index(each.severity)))
    ignored = tuple(each for each in report.ignored if each.finding.rule not in LINK_RULES)
    return set_aside(replace(report, findings=tuple(findings), ignored=ignored))
