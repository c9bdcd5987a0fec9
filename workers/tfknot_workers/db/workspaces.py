"""One row for each state object, with its latest good reading."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct, structs
from sqlalchemy import Connection, Index, delete, or_, select

from tfknot.cost.rates import MODEL_VERSION
from tfknot.report.history import MEASURES, Growth, TimeEvidence
from tfknot_workers.db.schema import optional, required
from tfknot_workers.db.statements import (
    Rows,
    as_records,
    column_values,
    load,
    load_among,
    select_fields,
    update_each,
    upsert,
)

COUNTS = ("resources", "instances", "edges", "cross_provider_edges", "cross_alias_edges")

FROM_GIT = "git:"
"""Starts the digest of a kept configuration that came from a repository."""


class WorkspaceName(Struct, frozen=True):
    """A workspace's id, source and key."""

    id: str
    source: str
    key: str


class Size(Struct, frozen=True, kw_only=True):
    """The figures that a workspace and each of its snapshots take from a report."""

    engine: str
    resources: int
    instances: int
    edges: int
    cross_provider_edges: int
    cross_alias_edges: int
    worst_case_seconds: float
    plan_seconds: float | None
    plan_seconds_from_state: bool
    """No configuration was at hand, so the figure cannot be compared with one that had it."""
    refreshed_objects: int | None = None
    refresh_seconds: float | None = None


class KeptConfiguration(NamedTuple):
    """The configuration that is kept for a workspace, in its stored form."""

    digest: str
    """Of the plan that it came from."""
    planned_at: float
    data: bytes


class WorkspaceRow(WorkspaceName, frozen=True, kw_only=True):
    """One that has been read at least once. The subclasses add the large columns."""

    deleted_at: float | None
    lineage: str | None
    serial: int | None
    version_id: str | None
    digest: str
    shape: str
    """A hash of its instances' addresses."""
    changed_at: float
    history_through: str | None
    """The version from which all older ones have been dealt with."""
    configuration_digest: str | None
    configuration_at: float | None
    error: str | None = None

    @property
    def is_configured_from_git(self) -> bool:
        return (self.configuration_digest or "").startswith(FROM_GIT)


class WithConfiguration(WorkspaceRow, frozen=True, kw_only=True):
    """A workspace's row with its kept configuration."""

    configuration: bytes | None

    @property
    def kept(self) -> KeptConfiguration | None:
        if not self.configuration:
            return None
        return KeptConfiguration(self.configuration_digest or "", self.configuration_at or 0, self.configuration)


class WithState(WithConfiguration, frozen=True, kw_only=True):
    """A workspace's row with its stored state."""

    artifact: bytes


class WithReport(WorkspaceRow, frozen=True, kw_only=True):
    """A workspace's row with its report and its measures."""

    edges: int
    cross_alias_edges: int
    worst_case_seconds: float
    plan_seconds: float | None
    report: bytes
    growth: bytes | None


class NewSnapshot(Struct, frozen=True, kw_only=True):
    """One version of a state, ready to be added to its workspace's history."""

    workspace_id: str
    taken_at: float
    version_id: str | None
    digest: str
    lineage: str | None
    serial: int | None
    size: Size
    evidence: TimeEvidence
    cost_model: int = MODEL_VERSION
    blocks: bytes


class StateReading(WorkspaceName, frozen=True):
    """What a state's reading stores. `name` is what `terraform workspace list` calls it."""

    name: str
    snapshot: NewSnapshot
    shape: str
    report: bytes
    artifact: bytes
    kept: KeptConfiguration | None


class Gauges(WorkspaceName, frozen=True, kw_only=True):
    """What the metrics show. The figures are None until the workspace has been read."""

    error: str | None
    instances: int | None
    edges: int | None
    cross_provider_edges: int | None
    cross_alias_edges: int | None
    worst_case_seconds: float | None
    plan_seconds: float | None
    refreshed_objects: int | None
    refresh_seconds: float | None
    changed_at: float | None
    edges_pass_at: float | None
    cross_alias_edges_pass_at: float | None
    worst_case_seconds_pass_at: float | None
    plan_seconds_pass_at: float | None


_rows = Rows(
    "workspaces",
    Gauges,
    required("name"),
    *map(optional, ("lineage", "version_id", "digest", "shape", "engine", "history_through", "configuration_digest")),
    *(optional(name, int) for name in ("serial", "resources")),
    *(optional(name, float) for name in ("deleted_at", "analysed_at", "configuration_at")),
    optional("plan_seconds_from_state", bool),
    required("pressure", float, 0),  # the largest share of a budget in use
    # The migrations put the large values last, where SQLite need not read past them.
    *(optional(name, bytes) for name in ("growth", "report", "artifact", "configuration")),
    Index("workspaces_by_key", "key"),
    Index("workspaces_by_lineage", "lineage"),
    Index("workspaces_by_source", "source", "deleted_at"),
)
table, _W = _rows.table, _rows.table.c
LIVE = _W.deleted_at.is_(None)
_WAS_READ = _W.digest.is_not(None)
update = _rows.update


AnyWorkspaceRow = TypeVar("AnyWorkspaceRow", bound=WorkspaceRow)


def by_id(connection: Connection, ids: Collection[str], record: type[AnyWorkspaceRow]) -> dict[str, AnyWorkspaceRow]:
    """Deleted ones too."""
    return {each.id: each for each in load_among(connection, record, _W.id, ids, _WAS_READ)}


def get(connection: Connection, workspace_id: str, record: type[AnyWorkspaceRow]) -> AnyWorkspaceRow | None:
    return next(iter(load(connection, record, table, _W.id == workspace_id, _WAS_READ, LIVE)), None)


def names(connection: Connection, ids: Collection[str]) -> list[WorkspaceName]:
    """Of those that are not deleted, readable or not."""
    return load_among(connection, WorkspaceName, _W.id, ids, LIVE)


def all_names(connection: Connection) -> list[WorkspaceName]:
    """Of those that have been read and are not deleted."""
    return load(connection, WorkspaceName, table, LIVE, _WAS_READ)


def first_names(connection: Connection, limit: int) -> list[WorkspaceName]:
    """The same, in the order of their keys."""
    query = select_fields(WorkspaceName, table).where(LIVE, _WAS_READ).order_by(_W.key)
    return as_records(connection, WorkspaceName, query.limit(limit))


def with_key_or_lineage(connection: Connection, keys: Collection[str], lineage: str | None) -> list[WorkspaceRow]:
    alike = or_(_W.key.in_(keys), _W.lineage.in_([lineage] if lineage else []))
    return load(connection, WorkspaceRow, table, alike, LIVE, _WAS_READ)


def gauges(connection: Connection, sources: Collection[str]) -> list[Gauges]:
    return _rows.load(connection, LIVE, _W.source.in_(sources))


def ids_with_forecast(connection: Connection) -> set[str]:
    forecast = or_(*(_W[f"{measure}_pass_at"].is_not(None) for measure in MEASURES))
    return set(connection.scalars(select(_W.id).where(forecast, LIVE)))


def save_readings(connection: Connection, readings: Iterable[StateReading], now: float) -> None:
    rows = [
        column_values(reading, table)
        | column_values(reading.snapshot, table)
        | structs.asdict(reading.snapshot.size)
        | _configuration_columns(reading.kept)
        | {"changed_at": reading.snapshot.taken_at, "analysed_at": now, "error": None, "deleted_at": None}
        for reading in readings
    ]
    upsert(connection, table, rows)


def save_unreadable(connection: Connection, workspace: WorkspaceName, name: str, error: str) -> None:
    """A last good report stays."""
    upsert(connection, table, [structs.asdict(workspace) | {"name": name, "deleted_at": None, "error": error}])


def save_configuration(connection: Connection, workspace_id: str, kept: KeptConfiguration | None) -> None:
    update(connection, workspace_id, **_configuration_columns(kept))


def _configuration_columns(kept: KeptConfiguration | None) -> dict[str, object]:
    digest, planned_at, data = kept or (None, None, None)
    return {"configuration_digest": digest, "configuration_at": planned_at, "configuration": data}


def save_trends(connection: Connection, trends: Mapping[str, tuple[Growth, float]]) -> None:
    """By workspace: how it grows, and the largest share of a budget that it uses."""
    changes: dict[str, dict[str, object]] = {}
    for workspace_id, (growth, budget_used) in trends.items():
        passes = {str(each.measure): each.passes_at.timestamp() for each in growth.forecasts if each.passes_at}
        changes[workspace_id] = {"growth": msgspec.json.encode(growth), "pressure": budget_used}
        changes[workspace_id] |= {f"{measure}_pass_at": passes.get(measure) for measure in MEASURES}
    update_each(connection, table, changes)


def mark_deleted(connection: Connection, ids: Collection[str], now: float) -> None:
    connection.execute(table.update().where(_W.id.in_(ids), LIVE).values(deleted_at=now))


def purge(connection: Connection, deleted_before: float) -> None:
    connection.execute(delete(table).where(_W.deleted_at < deleted_before))


def unpack_growth(data: bytes | None) -> Growth:
    return msgspec.json.decode(data, type=Growth) if data else Growth(findings=(), forecasts=())
