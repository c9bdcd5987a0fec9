"""One row for each state object, with its latest good reading."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct, structs
from sqlalchemy import BigInteger, Boolean, Connection, Double, Index, LargeBinary, Table, delete, or_, select, update

from tfknot.report import Report
from tfknot.report.history import MEASURES, Growth
from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import as_records, column_values, load, load_one, select_fields, update_each, upsert

COUNTS = ("resources", "instances", "edges", "cross_provider_edges", "cross_alias_edges")

FROM_GIT = "git:"
"""Starts the digest of a kept configuration that came from a repository."""

table = Table(
    "workspaces",
    metadata,
    primary_key(),
    required("source"),
    required("key"),
    required("name"),
    optional("error"),
    optional("deleted_at", Double),
    optional("lineage"),
    optional("serial", BigInteger),
    optional("version_id"),
    optional("digest"),
    optional("shape"),
    optional("engine"),
    *(optional(name, BigInteger) for name in COUNTS),
    optional("worst_case_seconds", Double),
    optional("plan_seconds", Double),
    optional("plan_seconds_from_state", Boolean),
    optional("refreshed_objects", BigInteger),
    optional("refresh_seconds", Double),
    required("pressure", Double, 0),  # the largest share of a budget in use
    *(optional(f"{measure}_pass_at", Double) for measure in MEASURES),
    optional("changed_at", Double),
    optional("analysed_at", Double),
    optional("history_through"),
    optional("configuration_digest"),
    optional("configuration_at", Double),
    # Large values come last, where SQLite need not read past them.
    optional("growth", LargeBinary),
    optional("report", LargeBinary),
    optional("artifact", LargeBinary),
    optional("configuration", LargeBinary),
    Index("workspaces_by_key", "key"),
    Index("workspaces_by_lineage", "lineage"),
    Index("workspaces_by_source", "source", "deleted_at"),
)
_W = table.c
LIVE = _W.deleted_at.is_(None)
_WAS_READ = _W.digest.is_not(None)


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


class StateReading(WorkspaceName, frozen=True, kw_only=True):
    """What a state's reading stores."""

    name: str
    lineage: str | None
    serial: int | None
    version_id: str | None
    digest: str
    shape: str
    size: Size
    changed_at: float
    analysed_at: float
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


class TrendRow(NamedTuple):
    """How a workspace grows, and how much of its budget it uses."""

    growth: Growth
    budget_used: float


AnyWorkspaceRow = TypeVar("AnyWorkspaceRow", bound=WorkspaceRow)


def by_id(connection: Connection, ids: Collection[str], record: type[AnyWorkspaceRow]) -> dict[str, AnyWorkspaceRow]:
    """Deleted ones too."""
    return {each.id: each for each in load(connection, record, table, _W.id.in_(ids), _WAS_READ)}


def get(connection: Connection, workspace_id: str, record: type[AnyWorkspaceRow]) -> AnyWorkspaceRow | None:
    return load_one(connection, record, table, _W.id == workspace_id, _WAS_READ, LIVE)


def names(connection: Connection, ids: Collection[str]) -> list[WorkspaceName]:
    """Of those that are not deleted, readable or not."""
    return load(connection, WorkspaceName, table, _W.id.in_(ids), LIVE)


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
    return load(connection, Gauges, table, LIVE, _W.source.in_(sources))


def ids_with_forecast(connection: Connection) -> set[str]:
    forecast = or_(*(_W[f"{measure}_pass_at"].is_not(None) for measure in MEASURES))
    return set(connection.scalars(select(_W.id).where(forecast, LIVE)))


def save_readings(connection: Connection, readings: Iterable[StateReading]) -> None:
    rows = [
        column_values(reading, table)
        | structs.asdict(reading.size)
        | _configuration_columns(reading.kept)
        | {"error": None, "deleted_at": None}
        for reading in readings
    ]
    upsert(connection, table, rows)


def save_unreadable(connection: Connection, workspace: WorkspaceName, name: str, error: str) -> None:
    """A last good report stays."""
    upsert(connection, table, [structs.asdict(workspace) | {"name": name, "deleted_at": None, "error": error}])


def save_report(connection: Connection, workspace_id: str, report: Report, size: Size, now: float) -> None:
    values = structs.asdict(size) | {"report": report.to_json(), "analysed_at": now}
    update_each(connection, table, {workspace_id: values})


def save_error(connection: Connection, workspace_id: str, error: str) -> None:
    update_each(connection, table, {workspace_id: {"error": error}})


def save_history_through(connection: Connection, workspace_id: str, version_id: str) -> None:
    update_each(connection, table, {workspace_id: {"history_through": version_id}})


def save_configuration(connection: Connection, workspace_id: str, kept: KeptConfiguration | None) -> None:
    update_each(connection, table, {workspace_id: _configuration_columns(kept)})


def _configuration_columns(kept: KeptConfiguration | None) -> dict[str, object]:
    digest, planned_at, data = kept or (None, None, None)
    return {"configuration_digest": digest, "configuration_at": planned_at, "configuration": data}


def save_trends(connection: Connection, trends: Mapping[str, TrendRow]) -> None:
    update_each(connection, table, {workspace_id: _trend_columns(trend) for workspace_id, trend in trends.items()})


def _trend_columns(trend: TrendRow) -> dict[str, object]:
    passes = {str(each.measure): each.passes_at.timestamp() for each in trend.growth.forecasts if each.passes_at}
    return {
        "growth": msgspec.json.encode(trend.growth),
        "pressure": trend.budget_used,
        **{f"{measure}_pass_at": passes.get(measure) for measure in MEASURES},
    }


def mark_deleted(connection: Connection, ids: Collection[str], now: float) -> None:
    connection.execute(update(table).where(_W.id.in_(ids), LIVE).values(deleted_at=now))


def purge(connection: Connection, deleted_before: float) -> None:
    connection.execute(delete(table).where(_W.deleted_at < deleted_before))
