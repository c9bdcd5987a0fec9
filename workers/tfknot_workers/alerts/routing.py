"""Turns findings into an event for each receiver that they are routed to, and puts those in the outbox."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import structs

from tfknot_workers import db, upgrades
from tfknot_workers.alerts import events
from tfknot_workers.alerts.events import Event, EventFinding, Findings, Scan
from tfknot_workers.context import Context
from tfknot_workers.db import queries
from tfknot_workers.db.announcements import Announcement
from tfknot_workers.db.findings import LocatedFinding
from tfknot_workers.db.notices import SILENT_END
from tfknot_workers.db.views import moment
from tfknot_workers.settings import Settings
from tfknot_workers.settings.alerts import DEFAULT_RECEIVER


@dataclass
class _Share:
    """What one receiver hears."""

    still_open: list[LocatedFinding] = field(default_factory=list)
    ended: list[LocatedFinding] = field(default_factory=list)
    heard_in: list[Announcement] = field(default_factory=list)
    releases: tuple[events.TriedRelease, ...] = ()


def receivers_for(settings: Settings, finding: LocatedFinding) -> list[str]:
    """The first route that matches takes the finding, unless it says `continue`. The default comes last."""
    found: list[str] = []
    for route in settings.routes:
        if route.takes(finding.source, finding.workspace, finding.rule, finding.severity):
            found += route.receiver_names
            if not route.keep_matching:
                break
    else:
        found.append(DEFAULT_RECEIVER)
    return list(dict.fromkeys(found))


class Announcer:
    """Works in the caller's transaction, so a finding is marked as sent only together with its events."""

    def __init__(self, context: Context, connection: db.Connection) -> None:
        self._settings = context.settings
        self._connection = connection
        self._now = context.now()

    def announce(self, findings: Sequence[LocatedFinding], *, scan: Scan | None = None, digest: bool = False) -> None:
        """At most one message for each receiver."""
        still_open = [finding for finding in findings if finding.ended_at is None]
        ended = [finding for finding in findings if finding.ended_at is not None]
        heard = db.announcements.of_findings(self._connection, [finding.key for finding in ended])
        shares: defaultdict[str, _Share] = defaultdict(_Share)
        if scan and scan.first and (scan.workspaces or scan.unreadable_objects):
            shares[DEFAULT_RECEIVER] = _Share()
        if digest and (releases := self._take_releases()):
            shares[DEFAULT_RECEIVER].releases = releases
        for finding in still_open:
            for receiver in receivers_for(self._settings, finding):
                shares[receiver].still_open.append(finding)
        # Whoever heard of a finding hears of its end, also when a rise in severity took another route.
        for finding in (finding for finding in ended if finding.notice != SILENT_END):
            for receiver in dict.fromkeys(each.receiver for each in heard[finding.key]):
                shares[receiver].ended.append(finding)
                shares[receiver].heard_in += [each for each in heard[finding.key] if each.receiver == receiver]
        for receiver, share in shares.items():
            own_scan = scan and structs.replace(scan, findings_elsewhere=len(still_open) - len(share.still_open))
            thread = self._post(receiver, self._event(share, own_scan, digest))
            told = [Announcement(*each.key, receiver, thread, each.severity, self._now) for each in share.still_open]
            db.announcements.add(self._connection, told)
        db.findings.update_each(
            self._connection, {each.key: {"notice": None, "told": each.severity} for each in findings}
        )
        db.announcements.remove(self._connection, list(heard))
        self._close_incidents([each for announcements in heard.values() for each in announcements])

    def _take_releases(self) -> tuple[events.TriedRelease, ...]:
        runs = upgrades.with_progress(self._connection, db.upgrades.unannounced(self._connection))
        db.upgrades.update(self._connection, *(run.id for run in runs), is_announced=True)
        pages = f"{self._settings.base_url}/modules/upgrades"
        return tuple(
            events.TriedRelease(source=run.source, summary=run.summary, url=f"{pages}/{run.id}") for run in runs
        )

    def _event(self, share: _Share, scan: Scan | None, digest: bool) -> Event:
        still_open, ended = (Findings.of(map(self._for_event, each)) for each in (share.still_open, share.ended))
        one_subject = len({(each.workspace_id, each.scope) for each in (*share.still_open, *share.ended)}) == 1
        if digest:
            return events.Digest(findings=still_open, releases=share.releases)
        if share.ended and not share.still_open and not (scan and scan.first):
            thread = max(share.heard_in, key=lambda each: each.created_at).thread if one_subject else ""
            return events.Resolved(thread=thread, resolved=ended)
        if scan or share.ended or not one_subject:
            return events.Summary(findings=still_open, resolved=ended, scan=scan)
        if any(finding.told in (None, "info") for finding in share.still_open):
            return events.Opened(findings=still_open)
        return events.Rose(findings=still_open)

    def _for_event(self, finding: LocatedFinding) -> EventFinding:
        url = f"{self._settings.base_url}/workspaces/{finding.workspace_id}/findings/{finding.finding_id}"
        url += f"?plan={finding.plan_id}" if finding.plan_id else ""
        return EventFinding(**structs.asdict(queries.as_tracked(finding)), url=url, ending=finding.ending)

    def _post(self, receiver: str, event: Event) -> str:
        """Returns the event's thread. One that names none starts its own."""
        event_id, now, base_url = uuid.uuid4().hex, moment(self._now), self._settings.base_url
        event = structs.replace(event, id=event_id, thread=event.thread or event_id, created_at=now, base_url=base_url)
        concerns_incident = isinstance(event, events.Closed) or events.severity_of(event) in ("warning", "critical")
        if concerns_incident or not self._keeps_incidents(receiver):
            db.outbox.add(self._connection, receiver, event.thread, events.encode(event), self._now)
        return event.thread

    def _keeps_incidents(self, receiver: str) -> bool:
        return any(each.name == receiver and each.keeps_incidents for each in self._settings.receivers)

    def _close_incidents(self, over: Sequence[Announcement]) -> None:
        threads = dict.fromkeys((each.receiver, each.thread) for each in over if each.severity != "info")
        for receiver, thread in (each for each in threads if self._keeps_incidents(each[0])):
            if not db.announcements.has_open_alert(self._connection, receiver, thread):
                self._post(receiver, events.Closed(thread=thread))
