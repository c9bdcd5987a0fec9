"""Upgrades that were tried, and what each would do to each workspace."""

from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import (
    Boolean,
    Connection,
    Double,
    Index,
    LargeBinary,
    Table,
    case,
    delete,
    func,
    insert,
    select,
    update,
)

from tfknot.readers.upgrade import Upgrade, UpgradeKind
from tfknot.report import OUTCOMES, Outcome
from tfknot_workers.db import workspaces
from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import Condition, Query, as_records, column_values, load_one, select_fields, upsert

table = Table(
    "upgrades",
    metadata,
    primary_key(),
    *map(required, ("kind", "source", "target")),
    required("created_at", Double),
    required("is_release", Boolean),
    required("is_announced", Boolean),
)
results = Table(
    "upgrade_results",
    metadata,
    primary_key(),
    required("upgrade_id"),
    required("workspace_id"),
    optional("outcome"),
    optional("cause"),
    optional("report", LargeBinary),
    Index("upgrade_results_by_upgrade", "upgrade_id"),
)
_U, _R, _W = table.c, results.c, workspaces.table.c


class UpgradeRow(Struct, frozen=True, kw_only=True):
    """An upgrade that is tried on every workspace that it concerns."""

    id: str
    kind: UpgradeKind
    source: str
    target: str
    created_at: float
    is_release: bool = False
    """`watch_releases` started it, and the digest tells of it once."""
    is_announced: bool = False

    @property
    def upgrade(self) -> Upgrade:
        return Upgrade(self.kind, self.source, self.target)


class ResultRow(Struct, frozen=True, kw_only=True):
    """What an upgrade would do to one workspace. It has no outcome until its job has run."""

    id: str
    upgrade_id: str
    workspace_id: str
    outcome: Outcome | None = None
    cause: str | None = None
    """Why the outcome is not `no-change` or `changes`, in one sentence."""
    report: bytes | None = None
    workspace: str = ""
    """Its key. It is not stored here."""


def add(connection: Connection, upgrade: UpgradeRow, pending: Collection[ResultRow]) -> None:
    connection.execute(insert(table), column_values(upgrade, table))
    upsert(connection, results, [column_values(row, results) for row in pending])


def get(connection: Connection, upgrade_id: str) -> UpgradeRow | None:
    return load_one(connection, UpgradeRow, table, _U.id == upgrade_id)


def latest(connection: Connection, limit: int, offset: int = 0) -> list[UpgradeRow]:
    query = select_fields(UpgradeRow, table).order_by(_U.created_at.desc(), _U.id).limit(limit).offset(offset)
    return as_records(connection, UpgradeRow, query)


def unannounced(connection: Connection) -> list[UpgradeRow]:
    """The releases that have been tried on all of their workspaces."""
    is_finished = _U.id.not_in(select(_R.upgrade_id).where(_R.outcome.is_(None)))
    query = select_fields(UpgradeRow, table).where(_U.is_release, ~_U.is_announced, is_finished)
    return as_records(connection, UpgradeRow, query.order_by(_U.source, _U.created_at))


def mark_announced(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(update(table).where(_U.id.in_(ids)).values(is_announced=True))


def result(connection: Connection, result_id: str) -> ResultRow | None:
    return load_one(connection, ResultRow, results, _R.id == result_id)


def results_of(connection: Connection, upgrade_id: str, limit: int | None = None, offset: int = 0) -> list[ResultRow]:
    """The worst first, without their reports."""
    rank = case({outcome: n for n, outcome in enumerate(OUTCOMES)}, value=_R.outcome, else_=len(OUTCOMES))
    query: Query = select(_R.id, _R.upgrade_id, _R.workspace_id, _R.outcome, _R.cause, _W.key.label("workspace"))
    query = query.join_from(results, workspaces.table, _R.workspace_id == _W.id)
    query = query.where(_R.upgrade_id == upgrade_id).order_by(rank, _W.key, _R.id)
    return as_records(connection, ResultRow, query.limit(limit).offset(offset))


def count_outcomes(connection: Connection, ids: Collection[str]) -> dict[str, Counter[Outcome | None]]:
    counts: dict[str, Counter[Outcome | None]] = defaultdict(Counter)
    query = select(_R.upgrade_id, _R.outcome, func.count()).where(_R.upgrade_id.in_(ids))
    for upgrade_id, outcome, count in connection.execute(query.group_by(_R.upgrade_id, _R.outcome)):
        counts[upgrade_id][outcome] = count
    return counts


def finish(connection: Connection, result_id: str, outcome: Outcome, cause: str | None, report: bytes | None) -> None:
    connection.execute(update(results).where(_R.id == result_id).values(outcome=outcome, cause=cause, report=report))


def remove_result(connection: Connection, result_id: str) -> None:
    connection.execute(delete(results).where(_R.id == result_id))


def purge(connection: Connection, created_before: float) -> None:
    """Each module's latest release stays, so that it is not tried again."""
    newer = table.alias()
    has_newer = select(newer.c.id).where(newer.c.is_release, newer.c.source == _U.source)
    is_old: Condition = (_U.created_at < created_before) & (
        ~_U.is_release | has_newer.where(newer.c.created_at > _U.created_at).exists()
    )
    connection.execute(delete(table).where(is_old))
    connection.execute(delete(results).where(_R.upgrade_id.not_in(select(_U.id))))
