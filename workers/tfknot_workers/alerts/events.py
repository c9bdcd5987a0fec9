"""What receivers are told. The outbox stores these and the webhook sends them: add fields, and never change one."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct, structs

from tfknot.render.document import printable
from tfknot.report import SEVERITIES, Severity
from tfknot.rules.registry import RULES_BY_ID
from tfknot_workers.db.views import TrackedFinding

_MOST_FINDINGS = 500
_MOST_WITH_DETAILS = 20
_NO_DETAILS: dict[str, Any] = {"why": "", "addresses": (), "fixes": ()}
_NO_DETAILS |= dict.fromkeys(("loop", "scenario", "chain"), msgspec.UNSET)


class EventFinding(TrackedFinding, frozen=True, kw_only=True):
    """A finding as an event carries it, with the address of its page."""

    url: str
    ending: str | None = None
    """Why it ended."""


def _place(finding: EventFinding) -> tuple[str, bool, str]:
    """Within a workspace, what is wrong now comes before a trend."""
    is_trend = finding.rule in RULES_BY_ID and RULES_BY_ID[finding.rule].changes_with_time
    return finding.workspace, is_trend, finding.id


class Count(Struct, frozen=True):
    """How many findings have one rule and severity."""

    rule: str
    severity: Severity
    findings: int


class Findings(Struct, frozen=True, kw_only=True):
    """The worst first. A long list is cut, but its figures count all."""

    items: tuple[EventFinding, ...] = ()
    total: int = 0
    workspaces: int = 0
    counts: tuple[Count, ...] = ()

    @classmethod
    def of(cls, findings: Iterable[EventFinding]) -> "Findings":
        given = list(findings)
        counts = Counter((finding.rule, finding.severity) for finding in given)
        # A rare finding comes before a common one, so that a flood does not hide it.
        given.sort(key=lambda f: (-SEVERITIES.index(f.severity), counts[f.rule, f.severity], *_place(f)))
        brief = (structs.replace(finding, **_NO_DETAILS) for finding in given[_MOST_WITH_DETAILS:_MOST_FINDINGS])
        in_order = dict.fromkeys((finding.rule, finding.severity) for finding in given)
        return cls(
            items=(*given[:_MOST_WITH_DETAILS], *brief),
            total=len(given),
            workspaces=len({finding.workspace_id for finding in given}),
            counts=tuple(Count(rule, severity, counts[rule, severity]) for rule, severity in in_order),
        )


class Scan(Struct, frozen=True, kw_only=True):
    """A reading of whole sources: their first, or one after the settings or tfknot's version changed."""

    sources: tuple[str, ...]
    first: bool
    workspaces: int
    unreadable_objects: int
    findings_elsewhere: int = 0
    """Those that routes took to other receivers only."""


class TriedRelease(Struct, frozen=True, kw_only=True):
    """A new release of a module, which was tried on the workspaces that use it."""

    source: str
    summary: str
    """Such as `4.2.0: 31 unaffected, 4 destroy, 2 fail`."""
    url: str


class _Event(Struct, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    id: str = ""
    """The same on each attempt to deliver it."""
    thread: str = ""
    """Shared by an alert and by what later becomes of it."""
    created_at: datetime | None = None
    base_url: str = ""


class Opened(_Event, frozen=True, kw_only=True):
    """New findings of one workspace, or of one of its plans."""

    findings: Findings


class Rose(_Event, frozen=True, kw_only=True):
    """Findings of one workspace or plan that are more severe than was told."""

    findings: Findings


class Resolved(_Event, frozen=True, kw_only=True):
    """Findings that were announced have ended."""

    resolved: Findings


class Summary(_Event, frozen=True, kw_only=True):
    """What a scan found, or what came and went in many workspaces at once."""

    findings: Findings
    resolved: Findings = Findings()
    scan: Scan | None = None


class Digest(_Event, frozen=True, kw_only=True):
    """The daily list of new findings that are too minor for an alert, and of new releases of modules."""

    findings: Findings
    releases: tuple[TriedRelease, ...] = ()


class Closed(_Event, frozen=True, kw_only=True):
    """No warning or critical finding of the thread stands any more. Only for receivers that keep incidents."""


Event: TypeAlias = Opened | Rose | Resolved | Summary | Digest | Closed


def severity_of(event: Event) -> Severity | None:
    """That of the worst finding that it raises."""
    if isinstance(event, Opened | Rose | Summary) and event.findings.items:
        return event.findings.items[0].severity
    return None


def encode(event: Event) -> bytes:
    return msgspec.json.encode(event)


def decode(data: bytes) -> Event:
    """Every event passes here, so no receiver gets an escape code or a direction override from a user's file."""
    event: Event = msgspec.convert(_spelled_out(msgspec.json.decode(data)), Event)
    return event


def _spelled_out(value: object) -> object:
    if isinstance(value, str):
        return "\n".join(printable(line) for line in value.split("\n"))
    if isinstance(value, list):
        return [_spelled_out(item) for item in value]
    if isinstance(value, dict):
        return {name: _spelled_out(item) for name, item in value.items()}
    return value
