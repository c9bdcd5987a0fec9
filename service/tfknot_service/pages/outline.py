"""Sorts a report's findings by how they bear on the question that was asked."""

from dataclasses import dataclass, field

from tfknot.report import Finding, Report
from tfknot.report.history import CHANGE_ID
from tfknot.rules.registry import ids_in

# The other rules warn of later changes, or describe the workspace.
_JUDGE_THE_CHANGE = ids_in("change", "fleet")


@dataclass
class FindingOutline:
    """A report's findings, in the groups that its page shows."""

    own: list[Finding] = field(default_factory=list)
    """What goes wrong with the change itself or, where there is none, with the file."""
    later: list[Finding] = field(default_factory=list)
    """Risks for later changes, which this one brings."""
    pre_existing: list[Finding] = field(default_factory=list)
    """There with or without it."""
    others: list[Finding] = field(default_factory=list)
    """Not about the change, and with nothing to show whether it brings them."""


def outline(report: Report) -> FindingOutline:
    parts = FindingOutline()
    for finding in report.findings:
        if finding.introduced is False:
            parts.pre_existing.append(finding)
        elif not report.change or finding.rule in _JUDGE_THE_CHANGE or finding.id == CHANGE_ID:
            parts.own.append(finding)
        else:
            (parts.later if finding.introduced else parts.others).append(finding)
    return parts
