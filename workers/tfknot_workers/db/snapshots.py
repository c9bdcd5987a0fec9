"""A workspace's history: one row for each version of its state."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, structs
from sqlalchemy import Connection, Index, Table, delete, func, select, update

from tfknot.cost.rates import MODEL_VERSION
from tfknot.report import BlockSize
from tfknot.report.history import MEASURES, Point, TimeEvidence
from tfknot_workers.db import workspaces
from tfknot_workers.db.packing import unpack_blocks
from tfknot_workers.db.schema import metadata, optional, required, serial_key
from tfknot_workers.db.statements import as_records, column_values, in_chunks, insert_or, load, select_fields
from tfknot_workers.db.views import moment

table = Table(
    "snapshots",
    metadata,
    serial_key(),
    required("workspace_id"),
    required("taken_at", float),
    optional("version_id"),
    required("digest"),
    optional("lineage"),
    optional("serial", int),
    required("engine"),
    *(required(name, int) for name in workspaces.COUNTS),
    required("worst_case_seconds", float),
    optional("plan_seconds", float),
    optional("plan_seconds_from_state", bool),
    optional("refreshed_objects", int),
    optional("refresh_seconds", float),
    optional("evidence"),
    required("cost_model", int, 0),
    required("blocks", bytes),
    Index("snapshots_in_order", "workspace_id", "taken_at"),
    Index("snapshots_once", "workspace_id", "version_id", unique=True),
    sqlite_autoincrement=True,
)
_S, _W = table.c, workspaces.table.c


class NewSnapshot(Struct, frozen=True, kw_only=True):
    """One version of a state, ready to be added to its workspace's history."""

    workspace_id: str
    taken_at: float
    version_id: str | None
    digest: str
    lineage: str | None
    serial: int | None
    size: workspaces.Size
    evidence: TimeEvidence
    cost_model: int = MODEL_VERSION
    blocks: bytes


class SnapshotRow(Struct, frozen=True, kw_only=True):
    """One version of a state in its workspace's history."""

    id: int
    workspace_id: str
    taken_at: float
    version_id: str | None
    digest: str
    lineage: str | None
    serial: int | None
    instances: int
    edges: int
    cross_alias_edges: int
    worst_case_seconds: float
    plan_seconds: float | None
    evidence: TimeEvidence | None
    cost_model: int


def add(connection: Connection, snapshots: Iterable[NewSnapshot]) -> None:
    """A version that is already stored is left as it is."""
    if rows := [column_values(each, table) | structs.asdict(each.size) for each in snapshots]:
        connection.execute(insert_or(connection, table).on_conflict_do_nothing(), rows)


def revise_latest(
    connection: Connection, workspace: workspaces.WorkspaceRow, size: workspaces.Size, evidence: TimeEvidence
) -> None:
    """After a new analysis of the same state, so that the history ends on the figures of the workspace's report."""
    latest = (_S.workspace_id == workspace.id, _S.digest == workspace.digest, _S.taken_at >= workspace.changed_at)
    values = structs.asdict(size) | {"evidence": evidence, "cost_model": MODEL_VERSION}
    connection.execute(update(table).where(*latest).values(values))


def of_workspace(connection: Connection, workspace_id: str) -> list[SnapshotRow]:
    return load(connection, SnapshotRow, table, _S.workspace_id == workspace_id)


def since(connection: Connection, workspace_ids: Collection[str], start: float) -> list[SnapshotRow]:
    """Oldest first. Each workspace's begin with its last before `start`, which says what held at that time."""
    earlier = table.alias()
    first = select(func.max(earlier.c.taken_at)).where(earlier.c.workspace_id == _W.id, earlier.c.taken_at < start)
    first_at = func.coalesce(first.correlate(workspaces.table).scalar_subquery(), 0)
    query = select_fields(SnapshotRow, table).join_from(workspaces.table, table, _S.workspace_id == _W.id)
    query = query.where(_W.id.in_(workspace_ids), _S.taken_at >= first_at)
    return as_records(connection, SnapshotRow, query.order_by(_S.taken_at, _S.serial, _S.id))


def block_sizes(connection: Connection, workspace_id: str, snapshot_id: int) -> dict[str, BlockSize] | None:
    data = connection.scalar(select(_S.blocks).where(_S.workspace_id == workspace_id, _S.id == snapshot_id))
    return unpack_blocks(data) if data else None


def workspaces_with_older(connection: Connection, before: float) -> list[str]:
    return list(connection.scalars(select(_S.workspace_id).distinct().where(_S.taken_at < before)))


def superseded_before(connection: Connection, workspace_ids: Collection[str], before: float) -> list[SnapshotRow]:
    """Oldest first, without each workspace's latest."""
    latest = select(_W.changed_at).where(_W.id == _S.workspace_id).scalar_subquery()
    which = (_S.workspace_id.in_(workspace_ids), _S.taken_at < before, _S.taken_at < latest)
    return as_records(connection, SnapshotRow, select_fields(SnapshotRow, table).where(*which).order_by(_S.taken_at))


def remove(connection: Connection, ids: Sequence[int]) -> None:
    for chunk in in_chunks(ids):
        connection.execute(delete(table).where(_S.id.in_(chunk)))


def remove_version(connection: Connection, workspace_id: str, version_id: str) -> None:
    connection.execute(delete(table).where(_S.workspace_id == workspace_id, _S.version_id == version_id))


def purge(connection: Connection, deleted_before: float) -> None:
    """Those of workspaces that were deleted long ago."""
    connection.execute(delete(table).where(_S.workspace_id.in_(select(_W.id).where(_W.deleted_at < deleted_before))))


def as_point(snapshot: SnapshotRow) -> Point:
    figures = {name: getattr(snapshot, name) for name in ("serial", "instances", *MEASURES, "evidence", "cost_model")}
    return Point(at=moment(snapshot.taken_at), **figures)
