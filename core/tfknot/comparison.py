"""Tells the findings that a change brings from those that stand without it."""

from collections.abc import Iterable

from msgspec.structs import replace

from tfknot.report import Finding, Report


def compared_with(report: Report, standing: Iterable[Finding]) -> Report:
    """Set `introduced` on each finding, and put those first. One that grows more severe counts as introduced."""
    before = {finding.id: finding for finding in standing}
    marked = [
        replace(finding, introduced=finding.id not in before or not before[finding.id].reaches(finding.severity))
        for finding in report.findings
    ]
    return replace(report, findings=tuple(sorted(marked, key=lambda finding: not finding.introduced)))
