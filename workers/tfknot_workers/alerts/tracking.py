"""Compares a workspace's findings with those on record, and notes what is to be announced."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec
from msgspec import structs

from tfknot.analysis.ignoring import set_aside
from tfknot.readers.module_sources import sources_holding
from tfknot.report import SEVERITIES, Finding, Report, Severity
from tfknot.rules.registry import RULES_BY_ID
from tfknot_workers import db
from tfknot_workers.alerts import silences
from tfknot_workers.context import Context
from tfknot_workers.db import notices
from tfknot_workers.db.findings import OWN, FindingKey, Silenceable, StoredFinding
from tfknot_workers.db.workspaces import WorkspaceName

_DESPITE = "despite "
_WAITS_FOR_APPLY = {rule.id for rule in RULES_BY_ID.values() if rule.waits_for_apply}
_SUCCEEDS_ITSELF = {rule.id for rule in RULES_BY_ID.values() if rule.succeeds_itself}


class Occasion(NamedTuple):
    """Why findings are being compared now."""

    origin: str
    """Told with the findings that appear."""
    ending: str
    """Told with those that end."""
    notice: str | None = None
    """Where new findings go instead of an alert. A scan's summary also takes those that end."""
    hold_until: float | None = None
    """The state may be from the middle of an apply, whose deposed objects go away by themselves."""


class Tracker:
    """Serves many workspaces with a fixed number of statements. Call `flush` before the transaction ends."""

    def __init__(self, context: Context, connection: db.Connection, workspace_ids: Collection[str]) -> None:
        self._settings = context.settings
        self._connection = connection
        self._now = context.now()
        self._silences = db.silences.in_force(connection, self._now)
        self._changed: dict[FindingKey, StoredFinding] = {}
        self._ending: dict[FindingKey, StoredFinding] = {}
        self._open: dict[str, dict[str, dict[str, StoredFinding]]] = defaultdict(lambda: defaultdict(dict))
        for stored in db.findings.unfinished(connection, workspace_ids):
            if stored.ended_at is None:
                self._open[stored.workspace_id][stored.scope][stored.finding_id] = stored
            else:
                self._ending[stored.key] = stored

    def open_findings(self, workspace_id: str, scope: str = OWN) -> dict[str, Severity]:
        """The severity of each open finding of the scope."""
        return {finding_id: stored.severity for finding_id, stored in self._open[workspace_id][scope].items()}

    def plans(self, workspace_id: str) -> dict[str, str]:
        """For each proposal's scope that has open findings, the plan that they came from."""
        scopes = self._open[workspace_id].items()
        return {scope: stored.plan_id for scope, found in scopes for stored in found.values() if stored.plan_id}

    def sync(
        self,
        workspace: WorkspaceName,
        scope: str,
        findings: Iterable[Finding],
        cause: Occasion,
        plan_id: str | None = None,
        *,
        report: Report | None = None,
        told_elsewhere: Collection[str] = (),
    ) -> None:
        """`report` is where the findings come from. Without one, every other finding of the scope ends.

        The findings whose ids are in `told_elsewhere` are recorded with no alert, as another workspace sends it.
        """
        ignored = self._settings.policy(workspace.source, workspace.key).ignore_rules
        accepted: set[str] = set()
        if report and report.ignores:
            # Growth and links are judged outside the report, so its ignores have not yet met those findings.
            sifted = set_aside(structs.replace(report, findings=tuple(findings)))
            findings, accepted = sifted.findings, {each.finding.id for each in sifted.ignored}
        current = {finding.id: finding for finding in findings if finding.rule not in ignored}
        on_record = self._open[workspace.id][scope]
        new = [finding for finding in current.values() if finding.id not in on_record]
        for stored in [stored for stored in on_record.values() if stored.finding_id not in current]:
            silently = stored.rule in ignored or stored.finding_id in accepted or self._goes_on(stored, new)
            if silently or not _outweighs(stored, report):
                self._end(stored, None if silently else cause.ending, cause.notice)
        for finding in current.values():
            before = on_record.get(finding.id)
            if before and not finding.reaches(before.severity) and _outweighs(before, report):
                continue
            after = _updated(before or self._opened(workspace, scope, finding, cause), finding, plan_id, report)
            if finding.id in told_elsewhere:
                after = structs.replace(after, notice=None)
            elif not before or before.severity != finding.severity or not (before.told or before.notice):
                after = self._with_notice(after, cause)
            after = structs.replace(after, silenced=self._is_silenced(workspace, after))
            if after != before:
                on_record[finding.id] = self._changed[after.key] = after

    def take_over(self, workspace_id: str, scope: str) -> None:
        """Each finding of `scope` continues the alert of the same one in any proposal, which ends with no message."""
        heirs = self._open[workspace_id][scope]
        proposals = [found for other, found in self._open[workspace_id].items() if other not in (OWN, scope)]
        for stored in [stored for found in proposals for stored in found.values()]:
            heir = heirs.get(stored.finding_id)
            if not heir or SEVERITIES.index(heir.severity) < SEVERITIES.index(stored.severity):
                continue
            self._end(structs.replace(stored, told=None), None)
            if stored.told:
                db.announcements.move(self._connection, stored.key, scope)
                told = max(stored.told, heir.told or "info", key=SEVERITIES.index)
                has_risen = SEVERITIES.index(heir.severity) > SEVERITIES.index(told)
                heir = structs.replace(heir, told=told, notice=heir.notice if has_risen else None)
                heirs[heir.finding_id] = self._changed[heir.key] = heir

    def forget_evidence(self, workspace_id: str, plan_ids: Collection[str]) -> None:
        """Lets any later report end the findings of these plans."""
        for found in self._open[workspace_id].values():
            for stored in [stored for stored in found.values() if stored.plan_id in plan_ids and stored.evidence]:
                found[stored.finding_id] = self._changed[stored.key] = structs.replace(stored, evidence=[])

    def end_all(self, workspace: WorkspaceName, because: str | None) -> None:
        """With no reason, nobody is told."""
        for stored in [stored for found in self._open[workspace.id].values() for stored in found.values()]:
            self._end(stored, because)

    def flush(self) -> None:
        db.findings.save(self._connection, self._changed.values())
        self._changed.clear()

    def _opened(self, workspace: WorkspaceName, scope: str, finding: Finding, cause: Occasion) -> StoredFinding:
        key = (workspace.id, scope, finding.id)
        if ending := self._ending.pop(key, None):
            # It is back before its end was announced, so for the receivers it never went away.
            return structs.replace(ending, ended_at=None, ending=None)
        return StoredFinding(
            *key,
            rule=finding.rule,
            severity=finding.severity,
            opened_at=self._now,
            silenced=False,
            held_until=cause.hold_until if scope != OWN or finding.rule in _WAITS_FOR_APPLY else None,
        )

    def _with_notice(self, stored: StoredFinding, cause: Occasion) -> StoredFinding:
        if stored.told and SEVERITIES.index(stored.severity) <= SEVERITIES.index(stored.told):
            return structs.replace(stored, notice=None)
        is_minor = stored.severity == "info" and not notices.is_summary(cause.notice)
        notice = notices.DIGEST if is_minor else cause.notice or notices.ALERT
        return structs.replace(stored, notice=notice, noticed_at=self._now, origin=cause.origin)

    def _is_silenced(self, workspace: WorkspaceName, stored: StoredFinding) -> bool:
        finding = Silenceable(*stored.key, workspace.source, workspace.key, stored.rule, stored.module_sources)
        return any(silences.holds(silence, finding) for silence in self._silences)

    def _goes_on(self, stored: StoredFinding, new: Iterable[Finding]) -> bool:
        """It is not resolved if it has passed from a plan to the workspace, or if another has taken its place."""
        successors = [finding for finding in new if finding.rule == stored.rule and stored.rule in _SUCCEEDS_ITSELF]
        if not stored.plan_id:
            return bool(successors)
        if any(finding.reaches(stored.severity) for finding in successors):
            return True
        own = self.open_findings(stored.workspace_id).get(stored.finding_id)
        return own is not None and SEVERITIES.index(own) >= SEVERITIES.index(stored.severity)

    def _end(self, stored: StoredFinding, because: str | None, notice: str | None = None) -> None:
        if stored.told is None:
            notice = None
        elif not because or stored.told == "info" or stored.silenced:
            notice = notices.SILENT_END
        elif notices.is_summary(notice):
            because = "The settings or tfknot's version changed."
        else:
            notice = notices.ALERT
        del self._open[stored.workspace_id][stored.scope][stored.finding_id]
        self._changed[stored.key] = self._ending[stored.key] = structs.replace(
            stored,
            ended_at=self._now,
            ending=because,
            notice=notice,
            noticed_at=self._now,
            held_until=None,
            # A silence holds back alerts, not the closing of an incident.
            silenced=stored.silenced and not notice,
        )


def _outweighs(stored: StoredFinding, report: Report | None) -> bool:
    """Whether the finding was made with evidence that the report lacks. Weaker evidence never ends a finding."""
    if report is None or not stored.evidence:
        return False
    seen, found_with = _evidence(report, stored), set(stored.evidence)
    is_lost = any(not each.startswith(_DESPITE) for each in found_with - seen)
    return is_lost or any(each.startswith(_DESPITE) for each in seen - found_with)


def _updated(stored: StoredFinding, finding: Finding, plan_id: str | None, report: Report | None) -> StoredFinding:
    stored = structs.replace(stored, plan_id=plan_id, severity=finding.severity, document=msgspec.json.encode(finding))
    if report is None:
        return stored
    # Evidence that shows the finding can also show that it is gone, however weak it is.
    sources = sources_holding(finding.addresses, report.module_sources)
    return structs.replace(stored, evidence=sorted(_evidence(report, stored)), module_sources=sources)


def _evidence(report: Report, stored: StoredFinding) -> set[str]:
    """What the report saw, such as "configuration" and, unless it came from plan JSON, also "whole configuration"."""
    kinds, rule, is_plan = set[str](report.evidence), RULES_BY_ID.get(stored.rule), bool(stored.plan_id)
    if not is_plan and rule and rule.about_size:
        # The state decides how large a workspace is.
        kinds.discard("configuration")
    seen = kinds | {f"whole {kind}" for kind in kinds.difference(report.partial_evidence)}
    # Few predictions are whole, so a proposal's also remember what they missed. Its findings end with it in any case.
    return seen | {f"{_DESPITE}{gap.kind} {gap.name}" for gap in report.gaps if is_plan and gap.hides_change}
