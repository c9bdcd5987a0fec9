"""Upgrades that were tried, and what each would do to each workspace."""

from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import Connection, Index, case, delete, func, select

from tfknot.readers.upgrade import Upgrade, UpgradeKind
from tfknot.report import OUTCOMES, Outcome
from tfknot_workers.db import workspaces
from tfknot_workers.db.statements import Query, Rows, as_records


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


_upgrades = Rows("upgrades", UpgradeRow)
_results = Rows("upgrade_results", ResultRow, Index("upgrade_results_by_upgrade", "upgrade_id"), computed=["workspace"])
table, results = _upgrades.table, _results.table
_U, _R, _W = table.c, results.c, workspaces.table.c
get, save, update = _upgrades.get, _upgrades.save, _upgrades.update
result, save_results, update_result, remove_result = _results.get, _results.save, _results.update, _results.remove


def latest(connection: Connection, limit: int, offset: int = 0) -> list[UpgradeRow]:
    return _upgrades.fetch(
        connection, _upgrades.select().order_by(_U.created_at.desc(), _U.id).limit(limit).offset(offset)
    )


def unannounced(connection: Connection) -> list[UpgradeRow]:
    """The releases that have been tried on all of their workspaces."""
    is_finished = _U.id.not_in(select(_R.upgrade_id).where(_R.outcome.is_(None)))
    query = _upgrades.select(_U.is_release, ~_U.is_announced, is_finished)
    return _upgrades.fetch(connection, query.order_by(_U.source, _U.created_at))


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


def purge(connection: Connection, created_before: float) -> None:
    """Each module's latest release stays, so that it is not tried again."""
    newer = table.alias()
    is_later_release = (newer.c.is_release, newer.c.source == _U.source, newer.c.created_at > _U.created_at)
    has_newer = select(newer.c.id).where(*is_later_release).exists()
    connection.execute(delete(table).where(_U.created_at < created_before, ~_U.is_release | has_newer))
    connection.execute(delete(results).where(_R.upgrade_id.not_in(select(_U.id))))
