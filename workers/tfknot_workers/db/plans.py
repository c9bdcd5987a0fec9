"""Plans, from the sources and from uploads."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, get_args

from msgspec import Struct
from sqlalchemy import Connection, Index, delete, func, or_, select

from tfknot.grouping import grouped
from tfknot.report import OUTCOMES, Outcome, Report
from tfknot_workers.db.objects import ListedObject
from tfknot_workers.db.schema import optional
from tfknot_workers.db.statements import Condition, Rows, column_values, count_by, in_chunks, update_each, upsert
from tfknot_workers.db.views import PlanStatus
from tfknot_workers.db.workspaces import KeptConfiguration


class PlanRow(Struct, frozen=True, kw_only=True):
    """A stored plan, without its report."""

    id: str
    source: str | None
    """None for an upload, and for the prediction of a branch."""
    repository: str | None = None
    """Set for the prediction of a branch, which is made again when the state changes."""
    predicted: bool | None = None
    key: str
    proposal: str
    """A pull request's number, where known."""
    commit_id: str | None = None
    """The commit that it was made of, where known."""
    planned_at: float
    deleted_at: float | None = None

    # What the plan and its key say about its state.
    bucket: str | None = None
    state_source: str | None = None
    state_key: str | None = None
    lineage: str | None = None
    serial: int | None = None

    # What it holds.
    digest: str | None = None
    is_binary: bool = False
    changes: bool = False
    outcome: Outcome | None = None
    """None for a plan that cannot be read, or that 0.1.0 or 0.2.0 stored."""
    has_configuration: bool = False
    shape_before: str | None = None
    shape_after: str | None = None
    """A hash of the addresses that it would leave. None where no state could show that it was applied."""
    thresholds: str | None = None
    removals: str | None = None
    """JSON: what it would take from other workspaces."""

    # What has become of it.
    workspace_id: str | None = None
    status: PlanStatus = "unmatched"
    reason: str | None = None


_rows = Rows(
    "plans",
    PlanRow,
    optional("report", bytes),
    optional("configuration", bytes),
    Index("plans_by_workspace", "workspace_id"),
    Index("plans_by_state_key", "state_key"),
    Index("plans_by_lineage", "lineage"),
    computed=["has_configuration"],
)
table, _P = _rows.table, _rows.table.c
_LIVE = _P.deleted_at.is_(None)
update = _rows.update


class AnalysedPlan(NamedTuple):
    """A plan with its report, ready to be stored."""

    plan: PlanRow
    report: bytes
    configuration: bytes | None
    actions: bytes | None = None
    """`PlanActions` as JSON, where the plan can be scored."""


def _load(connection: Connection, *conditions: Condition) -> list[PlanRow]:
    has_configuration = _P.configuration.is_not(None).label("has_configuration")
    return _rows.fetch(connection, _rows.select(*conditions).add_columns(has_configuration))


def get(connection: Connection, plan_id: str) -> PlanRow | None:
    return next(iter(_load(connection, _P.id == plan_id)), None)


def by_workspace(connection: Connection, workspace_ids: Collection[str]) -> dict[str, list[PlanRow]]:
    """Deleted plans too: Atlantis removes a plan as soon as it is applied, which is when it matters most."""
    plans = _load(connection, _P.workspace_id.in_(workspace_ids)) if workspace_ids else ()
    return dict(grouped((plan.workspace_id or "", plan) for plan in plans))


def proposed_for(connection: Connection, workspace_ids: Collection[str]) -> list[PlanRow]:
    chunks = (_P.workspace_id.in_(chunk) for chunk in in_chunks(sorted(workspace_ids)))
    return [plan for chunk in chunks for plan in _load(connection, chunk, _LIVE) if plan.status == "proposed"]


def unmatched(connection: Connection, state_keys: Collection[str], lineages: Collection[str]) -> list[PlanRow]:
    alike = or_(_P.state_key.in_(state_keys), _P.lineage.in_(lineages))
    return _load(connection, alike, _P.status == "unmatched", _LIVE)


def report(connection: Connection, plan_id: str) -> Report:
    return Report.from_json(connection.execute(select(_P.report).where(_P.id == plan_id)).scalar_one())


def configuration(connection: Connection, plan: PlanRow) -> KeptConfiguration | None:
    """None if the object has been overwritten since `plan` was loaded."""
    data = connection.scalar(select(_P.configuration).where(_P.id == plan.id, _P.digest == plan.digest))
    return KeptConfiguration(plan.digest, plan.planned_at, data) if data and plan.digest else None


def count_by_status(connection: Connection) -> dict[PlanStatus, int]:
    return dict.fromkeys(get_args(PlanStatus), 0) | count_by(connection, _P.status, _LIVE)


def count_proposed_by_outcome(connection: Connection) -> dict[Outcome, int]:
    outcome = func.coalesce(_P.outcome, "unknown").label("known_outcome")
    return dict.fromkeys(OUTCOMES, 0) | count_by(connection, outcome, _P.status == "proposed", _LIVE)


def outcomes(connection: Connection, ids: Collection[str]) -> dict[str, Outcome | None]:
    return dict(connection.execute(select(_P.id, _P.outcome).where(_P.id.in_(ids))).all())


def workspaces_with_proposed(connection: Connection) -> set[str]:
    which = (_P.status == "proposed", _P.workspace_id.is_not(None), _LIVE)
    return set(connection.scalars(select(_P.workspace_id).where(*which)))


def save(connection: Connection, analysed: AnalysedPlan) -> None:
    content = {"report": analysed.report, "configuration": analysed.configuration}
    upsert(connection, table, [column_values(analysed.plan, table) | content])


def save_statuses(connection: Connection, plans: Iterable[PlanRow]) -> None:
    """Which workspace each belongs to, which serial it is held against, and its status."""
    names = ("workspace_id", "serial", "status", "reason")
    update_each(connection, table, {plan.id: {name: getattr(plan, name) for name in names} for plan in plans})


def save_unreadable(connection: Connection, listed: ListedObject, proposal: str, error: str) -> None:
    place = {"id": listed.id, "source": listed.source, "key": listed.key, "proposal": proposal}
    status = {"status": "unreadable", "reason": error, "planned_at": listed.modified_at, "deleted_at": None}
    upsert(connection, table, [place | status | {"report": None, "configuration": None, "outcome": None}])


def detach_from(connection: Connection, workspace_ids: Collection[str], reason: str) -> None:
    statement = table.update().where(_P.workspace_id.in_(workspace_ids), _P.status.not_in(("unreadable", "withdrawn")))
    connection.execute(statement.values(workspace_id=None, status="unmatched", reason=reason))


def mark_deleted(connection: Connection, ids: Collection[str], now: float) -> set[str]:
    """Returns the ids of their workspaces."""
    which = (_P.id.in_(ids), _LIVE)
    owners = set(connection.scalars(select(_P.workspace_id).where(*which, _P.workspace_id.is_not(None))))
    connection.execute(table.update().where(*which).values(deleted_at=now))
    return owners


def end_predictions(connection: Connection, ids: Collection[str], reason: str, now: float) -> set[str]:
    """Returns the ids of their workspaces. Each becomes its proposal's last word, so that its other plans end too."""
    ended = {"status": "superseded", "reason": reason, "planned_at": now}
    connection.execute(table.update().where(_P.id.in_(ids), _LIVE).values(ended))
    return mark_deleted(connection, ids, now)


def purge(connection: Connection, deleted_before: float, uploaded_before: float) -> None:
    old_upload = _P.source.is_(None) & (_P.status != "proposed") & (_P.planned_at < uploaded_before)
    connection.execute(delete(table).where((_P.deleted_at < deleted_before) | old_upload))
