"""A workspace's history: one row for each version of its state."""

import zlib
from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec import Struct, structs
from sqlalchemy import Connection, Index, delete, func, select, update

from tfknot.cost.rates import MODEL_VERSION
from tfknot.report import BlockSize
from tfknot.report.history import MEASURES, Point, TimeEvidence
from tfknot_workers.db import workspaces
from tfknot_workers.db.schema import optional, required, serial_key
from tfknot_workers.db.statements import Rows, column_values, insert_or
from tfknot_workers.db.views import moment
from tfknot_workers.db.workspaces import NewSnapshot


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


_rows = Rows(
    "snapshots",
    SnapshotRow,
    serial_key(),
    required("engine"),
    required("resources", int),
    required("cross_provider_edges", int),
    optional("plan_seconds_from_state", bool),
    optional("refreshed_objects", int),
    optional("refresh_seconds", float),
    required("blocks", bytes),
    Index("snapshots_in_order", "workspace_id", "taken_at"),
    Index("snapshots_once", "workspace_id", "version_id", unique=True),
)
table, _S, _W = _rows.table, _rows.table.c, workspaces.table.c
remove = _rows.remove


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
    return _rows.load(connection, _S.workspace_id == workspace_id)


def since(connection: Connection, workspace_ids: Collection[str], start: float) -> list[SnapshotRow]:
    """Oldest first. Each workspace's begin with its last before `start`, which says what held at that time."""
    earlier = table.alias()
    first = select(func.max(earlier.c.taken_at)).where(earlier.c.workspace_id == _W.id, earlier.c.taken_at < start)
    first_at = func.coalesce(first.correlate(workspaces.table).scalar_subquery(), 0)
    query = _rows.select().join_from(workspaces.table, table, _S.workspace_id == _W.id)
    query = query.where(_W.id.in_(workspace_ids), _S.taken_at >= first_at)
    return _rows.fetch(connection, query.order_by(_S.taken_at, _S.serial, _S.id))


def block_sizes(connection: Connection, workspace_id: str, snapshot_id: int) -> dict[str, BlockSize] | None:
    data = connection.scalar(select(_S.blocks).where(_S.workspace_id == workspace_id, _S.id == snapshot_id))
    return unpack_blocks(data) if data else None


def workspaces_with_older(connection: Connection, before: float) -> list[str]:
    return list(connection.scalars(select(_S.workspace_id).distinct().where(_S.taken_at < before)))


def superseded_before(connection: Connection, workspace_ids: Collection[str], before: float) -> list[SnapshotRow]:
    """Oldest first, without each workspace's latest."""
    latest = select(_W.changed_at).where(_W.id == _S.workspace_id).scalar_subquery()
    which = (_S.workspace_id.in_(workspace_ids), _S.taken_at < before, _S.taken_at < latest)
    return _rows.fetch(connection, _rows.select(*which).order_by(_S.taken_at))


def remove_version(connection: Connection, workspace_id: str, version_id: str) -> None:
    connection.execute(delete(table).where(_S.workspace_id == workspace_id, _S.version_id == version_id))


def purge(connection: Connection, deleted_before: float) -> None:
    """Those of workspaces that were deleted long ago."""
    connection.execute(delete(table).where(_S.workspace_id.in_(select(_W.id).where(_W.deleted_at < deleted_before))))


def as_point(snapshot: SnapshotRow) -> Point:
    figures = {name: getattr(snapshot, name) for name in ("serial", "instances", *MEASURES, "evidence", "cost_model")}
    return Point(at=moment(snapshot.taken_at), **figures)


def pack_blocks(sizes: Mapping[str, BlockSize]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(sizes), 1)


def unpack_blocks(data: bytes) -> dict[str, BlockSize]:
    return msgspec.msgpack.decode(zlib.decompress(data), type=dict[str, BlockSize])
