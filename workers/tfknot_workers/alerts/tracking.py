"""Compares a workspace's findings with those on record, and decides what is to be told."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from types import SimpleNamespace
from typing import NamedTuple

import msgspec
from msgspec import structs

from tfknot.report import SEVERITIES, Finding, Severity
from tfknot.rules.table import RULES_BY_ID
from tfknot_workers import store
from tfknot_workers.alerts import announcing, silences
from tfknot_workers.context import Context
from tfknot_workers.store.findings import OWN, StoredFinding
from tfknot_workers.store.workspaces import WorkspaceName

_WAITS_FOR_APPLY = {rule.id for rule in RULES_BY_ID.values() if rule.waits_for_apply}
_SUCCEEDS_ITSELF = {rule.id for rule in RULES_BY_ID.values() if rule.succeeds_itself}


class Cause(NamedTuple):
    """Why findings are being compared now."""

    origin: str
    """Told with the findings that appear."""
    ending: str
    """Told with those that end."""
    notice: str | None = None
    """Where new findings go instead of an alert. A scan's summary also takes those that end."""
    unsettled_until: float | None = None
    """The state may be from the middle of an apply, whose deposed objects go away by themselves."""


class Tracker:
    """Serves many workspaces with a fixed number of statements. Call `flush` before the transaction ends."""

    def __init__(self, context: Context, connection: store.Connection, workspace_ids: Collection[str]) -> None:
        self._context = context
        self._connection = connection
        self._now = context.now()
        self._silences = store.silences.in_force(connection, self._now)
        self._changed: dict[tuple[str, str, str], StoredFinding] = {}
        self._ends: defaultdict[str, list[SimpleNamespace]] = defaultdict(list)
        self._open: defaultdict[str, defaultdict[str, dict[str, StoredFinding]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for row in store.findings.open_in(connection, workspace_ids):
            self._open[row.workspace_id][row.scope][row.finding_id] = row

    def standing(self, workspace_id: str) -> dict[str, Severity]:
        """The severity of each of the workspace's own open findings."""
        return {finding_id: row.severity for finding_id, row in self._open[workspace_id][OWN].items()}

    def plans(self, workspace_id: str) -> dict[str, str]:
        """For each proposal's scope that has open findings, the plan that they came from."""
        scopes = self._open[workspace_id].items()
        return {scope: row.plan_id or "" for scope, rows in scopes if scope != OWN for row in rows.values()}

    def sync(
        self,
        workspace: WorkspaceName,
        scope: str,
        findings: Iterable[Finding],
        cause: Cause,
        plan_id: str | None = None,
    ) -> None:
        ignored = self._context.settings.policy(workspace.source, workspace.key).ignore_rules
        current = {finding.id: finding for finding in findings if finding.rule not in ignored}
        rows = self._open[workspace.id][scope]
        gone = [rows.pop(finding_id) for finding_id in list(rows) if finding_id not in current]
        new = [finding for finding in current.values() if finding.id not in rows]
        for row in gone:
            untold = row.rule in ignored or self._goes_on(row, new)
            self._end(workspace, row, None if untold else cause.ending, cause.notice)
        for finding in current.values():
            before = rows.get(finding.id)
            row = before or self._opened(workspace, scope, finding, cause)
            row = structs.replace(
                row, plan_id=plan_id, severity=finding.severity, document=msgspec.json.encode(finding)
            )
            if not before or before.severity != finding.severity:
                notice = _notice(finding, row.told, cause)
                row = structs.replace(row, notice=notice, origin=cause.origin if notice else row.origin)
            if row != before:
                rows[finding.id] = self._changed[workspace.id, scope, finding.id] = row

    def end_all(self, workspace: WorkspaceName, because: str | None) -> None:
        """With no reason, nobody is told."""
        for rows in self._open.pop(workspace.id, {}).values():
            for row in rows.values():
                self._end(workspace, row, because)

    def flush(self) -> None:
        store.findings.save(self._connection, self._changed.values())
        for because, rows in self._ends.items():
            announcing.announce_ends(self._context, self._connection, rows, because)
        if any(row.notice == announcing.ALERT for row in self._changed.values()):
            announcing.announce_alerts(self._context, self._connection)
        self._changed.clear()
        self._ends.clear()

    def _opened(self, workspace: WorkspaceName, scope: str, finding: Finding, cause: Cause) -> StoredFinding:
        names = (workspace.id, workspace.source, workspace.key, finding.rule, finding.id)
        return StoredFinding(
            workspace_id=workspace.id,
            scope=scope,
            finding_id=finding.id,
            rule=finding.rule,
            severity=finding.severity,
            opened_at=self._now,
            silenced=silences.any_holds(self._silences, *names),
            held_until=cause.unsettled_until if finding.rule in _WAITS_FOR_APPLY else None,
        )

    def _goes_on(self, row: StoredFinding, new: Iterable[Finding]) -> bool:
        """It is not resolved if it has passed from a plan to the workspace, or if another has taken its place."""
        if row.scope == OWN:
            return row.rule in _SUCCEEDS_ITSELF and any(finding.rule == row.rule for finding in new)
        own = self.standing(row.workspace_id).get(row.finding_id)
        return own is not None and SEVERITIES.index(own) >= SEVERITIES.index(row.severity)

    def _end(
        self, workspace: WorkspaceName, row: StoredFinding, because: str | None, notice: str | None = None
    ) -> None:
        ended = structs.replace(row, ended_at=self._now, notice=None)
        self._changed[workspace.id, row.scope, row.finding_id] = ended
        if not because or row.told in (None, "info") or row.silenced:
            return
        if notice in (None, announcing.DIGEST):
            self._ends[because].append(
                SimpleNamespace(**structs.asdict(ended), source=workspace.source, key=workspace.key)
            )
        else:
            self._changed[workspace.id, row.scope, row.finding_id] = structs.replace(ended, notice=notice)


def _notice(finding: Finding, told: Severity | None, cause: Cause) -> str | None:
    if told and SEVERITIES.index(finding.severity) <= SEVERITIES.index(told):
        return None
    return cause.notice or (announcing.DIGEST if finding.severity == "info" else announcing.ALERT)
