"""Compares a workspace's findings with those on record, and decides what is to be told."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from tfknot.report import SEVERITIES, Finding
from tfknot_workers.alerts import announcing, silences
from tfknot_workers.context import Context
from tfknot_workers.store import queries, tables
from tfknot_workers.store.database import upsert

OWN = ""
"""The scope of a workspace's own findings. Each proposal's plans have another."""

_RAISED_MID_APPLY = ("stale-dependency", "cycle-risk")


class Target(NamedTuple):
    id: str
    source: str
    key: str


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

    def __init__(self, context: Context, connection: Connection, workspace_ids: Collection[str]) -> None:
        self._context = context
        self._connection = connection
        self._now = context.now()
        self._silences = queries.silences_in_force(connection, self._now)
        self._changed: dict[tuple[str, str, str], dict[str, Any]] = {}
        self._ends: defaultdict[str, list[SimpleNamespace]] = defaultdict(list)
        self._open: defaultdict[str, defaultdict[str, dict[str, dict[str, Any]]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        columns = tables.findings.c
        query = select(tables.findings).where(columns.workspace_id.in_(workspace_ids), columns.ended_at.is_(None))
        for row in connection.execute(query):
            self._open[row.workspace_id][row.scope][row.finding_id] = row._asdict()

    def standing(self, workspace_id: str) -> dict[str, str]:
        """The severity of each of the workspace's own open findings."""
        return {finding_id: row["severity"] for finding_id, row in self._open[workspace_id][OWN].items()}

    def plans(self, workspace_id: str) -> dict[str, str]:
        """For each proposal's scope that has open findings, the plan that they came from."""
        scopes = self._open[workspace_id].items()
        return {scope: row["plan_id"] for scope, rows in scopes if scope != OWN for row in rows.values()}

    def sync(
        self, target: Target, scope: str, findings: Iterable[Finding], cause: Cause, plan_id: str | None = None
    ) -> None:
        ignored = self._context.settings.policy(target.source, target.key).ignore_rules
        current = {finding.id: finding for finding in findings if finding.rule not in ignored}
        rows = self._open[target.id][scope]
        gone = [rows.pop(finding_id) for finding_id in list(rows) if finding_id not in current]
        new = [finding for finding in current.values() if finding.id not in rows]
        for row in gone:
            untold = row["rule"] in ignored or self._goes_on(row, new)
            self._end(target, row, None if untold else cause.ending, cause.notice)
        for finding in current.values():
            before = rows.get(finding.id)
            row = (before or self._opened(target, scope, finding)) | {
                "plan_id": plan_id,
                "severity": finding.severity,
                "document": msgspec.json.encode(finding),
            }
            if not before or before["severity"] != finding.severity:
                row["notice"] = _notice(finding, row["told"], cause)
                row["origin"] = cause.origin if row["notice"] else row["origin"]
            if not before and finding.rule in _RAISED_MID_APPLY:
                row["held_until"] = cause.unsettled_until
            if row != before:
                rows[finding.id] = self._changed[target.id, scope, finding.id] = row

    def end_all(self, target: Target, because: str | None) -> None:
        """With no reason, nobody is told."""
        for rows in self._open.pop(target.id, {}).values():
            for row in rows.values():
                self._end(target, row, because)

    def flush(self) -> None:
        upsert(self._connection, tables.findings, list(self._changed.values()))
        for because, rows in self._ends.items():
            announcing.announce_ends(self._context, self._connection, rows, because)
        if any(row["notice"] == announcing.ALERT for row in self._changed.values()):
            announcing.announce_alerts(self._context, self._connection)
        self._changed.clear()
        self._ends.clear()

    def _opened(self, target: Target, scope: str, finding: Finding) -> dict[str, Any]:
        silenced = silences.any_holds(self._silences, *target, finding.rule, finding.id)
        return dict.fromkeys(tables.findings.c.keys()) | {
            "workspace_id": target.id,
            "scope": scope,
            "finding_id": finding.id,
            "rule": finding.rule,
            "opened_at": self._now,
            "silenced": silenced,
            "threads": "{}",
        }

    def _goes_on(self, row: dict[str, Any], new: Iterable[Finding]) -> bool:
        """It is not resolved if it has passed from a plan to the workspace, or if more growth has taken its place."""
        if row["scope"] == OWN:
            return row["rule"] == "growth" and any(finding.rule == "growth" for finding in new)
        own = self.standing(row["workspace_id"]).get(row["finding_id"])
        return own is not None and SEVERITIES.index(own) >= SEVERITIES.index(row["severity"])

    def _end(self, target: Target, row: dict[str, Any], because: str | None, notice: str | None = None) -> None:
        ended = row | {"ended_at": self._now, "notice": None}
        self._changed[target.id, row["scope"], row["finding_id"]] = ended
        if not because or row["told"] in (None, "info") or row["silenced"]:
            return
        if notice in (None, announcing.DIGEST):
            self._ends[because].append(SimpleNamespace(**ended, source=target.source, key=target.key))
        else:
            ended["notice"] = notice


def _notice(finding: Finding, told: Any, cause: Cause) -> str | None:
    if told and SEVERITIES.index(finding.severity) <= SEVERITIES.index(told):
        return None
    return cause.notice or (announcing.DIGEST if finding.severity == "info" else announcing.ALERT)
