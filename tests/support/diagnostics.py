"""Reads a report's diagnostics by code, so that no test depends on their wording."""


def codes(report, *kinds):
    """Of a report or its JSON document; with `kinds`, of those kinds alone."""
    document = report if isinstance(report, dict) else report.to_dict()
    return [item["code"] for item in document["diagnostics"] if not kinds or item["kind"] in kinds]


def gap_codes(report):
    return codes(report, "rejected", "incomplete")


def diagnostic(report, code):
    (found,) = (item for item in report.diagnostics if item.code == code)
    return found
