"""SARIF 2.1.0, as GitHub's code scanning takes it."""

import hashlib
import json
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from tfknot.render.common import fix_sentence, ignored_lines
from tfknot.render.document import printable
from tfknot.report import OUTCOMES, Finding, Location, Outcome, Report
from tfknot.rules.registry import RULES_BY_ID
from tfknot.rules.rule import Rule

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "warning": "warning", "info": "note"}

Json = dict[str, Any]


class ReportSite(NamedTuple):
    """What a report does not know of its surroundings."""

    folder: str = "."
    """The root module, relative to the top of its repository."""
    service_url: str = ""
    """A tfknot service, which has a page for each rule."""
    only_file: str = ""
    """Takes every location where the configuration is assembled elsewhere, as a Terragrunt unit's is."""


_ALONE = ReportSite()


def as_sarif(report: Report, site: ReportSite = _ALONE) -> str:
    return as_sarif_of_many([(report, site)], site)


def as_sarif_of_many(reports: Sequence[tuple[Report, ReportSite]], site: ReportSite, unseen: Sequence[str] = ()) -> str:
    """One run for all, since GitHub takes only 20 in a file. `unseen` names the workspaces that have no report."""
    # Imported here because it would slow every start of the command line.
    from importlib.metadata import version

    results: dict[object, Json] = {}
    for report, own_site in reports:
        for finding in report.findings:
            result = _result(finding, own_site)
            # A line of a shared module gets one annotation, however many root modules call it.
            results.setdefault((finding.id, repr(result["locations"])), result)
    notifications = [{"level": "warning", "message": _message(f"Not seen: {text}")} for text in unseen]
    notifications += [item for report, _ in reports for item in _notifications(report)]
    # GitHub reads an empty list of results as a pass, and closes the open alerts, unless the run says that it failed.
    succeeded = bool(results) or not (unseen or any(gap.hides_change for report, _ in reports for gap in report.gaps))
    outcomes: list[Outcome] = [report.change.outcome for report, _ in reports if report.change]
    outcomes += ["unknown"] if unseen else []
    run = {
        "properties": {"outcome": min(outcomes, key=OUTCOMES.index)} if outcomes else {},
        "tool": {
            "driver": {
                "name": "tfknot",
                "version": version("tfknot"),
                "rules": [_rule(rule, site) for rule in RULES_BY_ID.values()],
            }
        },
        # GitHub keeps one analysis for each category, so the root modules of one repository need their own.
        "automationDetails": {"id": posixpath.normpath(f"tfknot/{site.folder}") + "/"},
        "invocations": [{"executionSuccessful": succeeded, "toolExecutionNotifications": notifications}],
        "results": list(results.values()),
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule, site: ReportSite) -> Json:
    page = f"{site.service_url.rstrip('/')}/rules/{rule.id}" if site.service_url else ""
    guidance = (
        f"The rule is described at {page or f'docs/rules/{rule.id}.md in the tfknot repository'}. To accept a finding, "
        f"put `# tfknot:ignore {rule.id} REASON` above its block."
    )
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": f"{rule.title}."},
        "help": {"text": guidance, "markdown": guidance},
        "properties": {"tags": ["terraform", "reliability"]},
    } | ({"helpUri": page} if page else {})


def _result(finding: Finding, site: ReportSite) -> Json:
    first, *others = finding.locations or (None,)
    # The id outlives moved lines and changed counts, which a hash of the line would not.
    fingerprint = hashlib.sha256(f"{site.folder}\0{finding.id}".encode(errors="replace")).hexdigest()[:16]
    baseline = {} if finding.introduced is None else {"baselineState": "new" if finding.introduced else "unchanged"}
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": _message(*_explanation(finding)),
        "locations": [_location(first, site)],
        "relatedLocations": [{"id": number, **_location(item, site)} for number, item in enumerate(others, 1)],
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1", "findingId/v1": finding.id},
        **baseline,
    }


def _explanation(finding: Finding) -> Iterator[str]:
    yield finding.summary
    if finding.why:
        yield from ("", finding.why)
    if links := finding.loop or finding.chain:
        yield from ("", "The cycle:" if finding.loop else "The chain:")
        yield from (f"{number}. {link.explanation}" for number, link in enumerate(links, 1))
    if finding.assumes:
        yield from ("", f"Assumes: {finding.assumes}")
    if finding.fixes:
        yield from ("", "What to change:")
    for number, fix in enumerate(finding.fixes, 1):
        yield f"{number}. {fix_sentence(fix)}"
        yield from (f"   {line}" for line in (*fix.code, *fix.commands))


def _location(location: Location | None, site: ReportSite) -> Json:
    """GitHub refuses a result with no location, so one about blocks that have no source goes to the folder."""
    file = site.only_file or (location.file if location else ".")
    physical = {
        "artifactLocation": {
            "uri": quote(posixpath.normpath(posixpath.join(site.folder, file)), errors="replace"),
            "uriBaseId": "%SRCROOT%",
        },
        "region": {"startLine": max(location.line, 1) if location and not site.only_file else 1},
    }
    return {"physicalLocation": physical} | ({"message": _message(location.address)} if location else {})


def _notifications(report: Report) -> Iterator[Json]:
    """GitHub would open an alert for a result that is marked as suppressed, so ignored findings stand here."""
    for gap in report.gaps:
        yield {"level": "warning" if gap.hides_change else "note", "message": _message(f"Not seen: {gap.message}")}
    for text in (*(f"Ignored: {line}" for line in ignored_lines(report.ignored)), *report.notes):
        yield {"level": "note", "message": _message(text)}


def _message(*lines: str) -> Json:
    """SARIF reads `[text](target)` as a link and `{0}` as a placeholder."""
    text = "\n".join(map(printable, lines))
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}
