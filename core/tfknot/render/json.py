"""A report for programs."""

import msgspec

from tfknot.report import Report


def as_json(report: Report) -> str:
    return msgspec.json.format(report.to_json()).decode() + "\n"
