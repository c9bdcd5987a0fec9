"""The findings of workspaces and of their proposed plans, and how far each has been announced."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from sqlalchemy import Connection, Index, bindparam, case, delete, func, select, update

from tfknot.report import SEVERITIES, Severity
from tfknot_workers.db import workspaces
from tfknot_workers.db.statements import Condition, Query, Rows, as_records, count_by, select_fields

OWN = ""
"""The scope of a workspace's own findings. Each proposal's plans have another."""


FindingKey = tuple[str, str, str]
"""A workspace's id, a scope and a finding's id."""


class OfFinding(Struct, frozen=True):
    """A record about one finding of a workspace or of one of its proposals."""

    workspace_id: str
    scope: str
    finding_id: str

    @property
    def key(self) -> FindingKey:
        return self.workspace_id, self.scope, self.finding_id


class StoredFinding(OfFinding, frozen=True, kw_only=True):
    """A finding on record, with what has been announced of it."""

    plan_id: str | None = None
    rule: str
    severity: Severity
    opened_at: float
    ended_at: float | None = None
    origin: str = ""
    """The apply or plan that brought it, as a sentence."""
    silenced: bool
    notice: str | None = None
    """How it is still to be announced; see notices.py."""
    noticed_at: float = 0
    ending: str | None = None
    """Why it ended, as a sentence."""
    held_until: float | None = None
    """An apply may still be running."""
    told: Severity | None = None
    """The highest severity that has been sent."""
    evidence: list[str] = []
    """What it was found with; see alerts/tracking.py."""
    module_sources: list[str] = []
    document: bytes = b""


_rows = Rows(
    "findings",
    StoredFinding,
    Index("findings_by_notice", "notice"),
    Index("findings_open", "ended_at", "silenced", "workspace_id", "scope", "severity"),
    key=("workspace_id", "scope", "finding_id"),
)
table, _F, _W = _rows.table, _rows.table.c, workspaces.table.c
OPEN = _F.ended_at.is_(None)
SEVERITY_RANK = case({severity: n for n, severity in enumerate(SEVERITIES)}, value=_F.severity)
save = _rows.save


class LocatedFinding(StoredFinding, frozen=True, kw_only=True):
    """A stored finding with the source and the key of its workspace."""

    source: str
    workspace: str
    """Its key."""


class Silenceable(OfFinding, frozen=True):
    """What a silence is matched against."""

    source: str
    workspace: str
    rule: str
    module_sources: Sequence[str] = ()
    silenced: bool = False


class FindingCount(Struct, frozen=True, kw_only=True):
    """How many findings of one severity a workspace or a proposal has."""

    workspace_id: str
    scope: str
    severity: Severity
    count: int


def located(*conditions: Condition, record: type[Struct] = LocatedFinding) -> Query:
    """Findings with the source and the key of their workspace."""
    query = select_fields(record, table).add_columns(_W.source, _W.key.label("workspace")).where(*conditions)
    return query.join_from(table, workspaces.table, _F.workspace_id == _W.id)


def unfinished(connection: Connection, workspace_ids: Collection[str]) -> list[StoredFinding]:
    """Those that are open, or whose end is still to be announced."""
    return _rows.load(connection, _F.workspace_id.in_(workspace_ids), OPEN | _F.notice.is_not(None))


def worst_own(connection: Connection, workspace_ids: Collection[str], rules: Collection[str]) -> dict[str, Severity]:
    """For each workspace, the highest severity among its own open findings of these rules."""
    if not workspace_ids:
        return {}
    which = (_F.workspace_id.in_(workspace_ids), _F.scope == OWN, _F.rule.in_(rules), OPEN)
    query = select(_F.workspace_id, func.max(SEVERITY_RANK)).where(*which).group_by(_F.workspace_id)
    return {workspace_id: SEVERITIES[rank] for workspace_id, rank in connection.execute(query)}


def workspaces_with_open(connection: Connection, rules: Collection[str]) -> set[str]:
    return set(connection.scalars(select(_F.workspace_id).where(_F.rule.in_(rules), OPEN)))


def open_by_plan(connection: Connection) -> dict[str, str]:
    """The workspace of each plan that has open findings."""
    return dict(connection.execute(select(_F.plan_id, _F.workspace_id).where(_F.plan_id.is_not(None), OPEN)).all())


def counts(connection: Connection) -> list[FindingCount]:
    """Of those that are open and not silenced."""
    group = (_F.workspace_id, _F.scope, _F.severity)
    query = select(*group, func.count().label("count")).where(OPEN, ~_F.silenced).group_by(*group)
    return as_records(connection, FindingCount, query)


def count_by_rule(connection: Connection) -> dict[str, int]:
    """Of those that are open and not silenced."""
    return count_by(connection, _F.rule, OPEN, ~_F.silenced)


def silenceable(connection: Connection) -> list[Silenceable]:
    return as_records(connection, Silenceable, located(OPEN, record=Silenceable))


def update_each(connection: Connection, changes: Mapping[FindingKey, Mapping[str, object]]) -> None:
    """Set the same columns of many findings."""
    this = (_F.workspace_id == bindparam("w"), _F.scope == bindparam("s"), _F.finding_id == bindparam("f"))
    if rows := [dict(zip("wsf", key, strict=True), **values) for key, values in changes.items()]:
        connection.execute(update(table).where(*this), rows)


def forget_evidence(connection: Connection, workspace_id: str, plan_id: str | None = None, since: float = 0) -> None:
    """Lets any later report end the findings of this plan or, with none, the workspace's own that opened `since`."""
    which = (_F.workspace_id == workspace_id, _F.plan_id == plan_id, _F.opened_at >= since)
    connection.execute(update(table).where(*which).values(evidence=[]))


def correct_origin(connection: Connection, workspace_id: str, finding_id: str, origin: str) -> None:
    """Only while nobody has heard of the finding."""
    this = (_F.workspace_id == workspace_id, _F.scope == OWN, _F.finding_id == finding_id)
    connection.execute(update(table).where(*this, _F.notice.is_not(None), _F.told.is_(None)).values(origin=origin))


def purge(connection: Connection, ended_before: float) -> None:
    connection.execute(delete(table).where(_F.ended_at < ended_before))
