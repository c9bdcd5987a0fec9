"""Starts upgrades across the fleet, and shows them and the versions in use as the API and the pages do."""

import uuid
from collections import Counter, defaultdict
from datetime import datetime
from typing import Literal

from msgspec import Struct

from tfknot.readers.configuration.versions import version_numbers
from tfknot.readers.upgrade import Upgrade, UpgradeKind
from tfknot.report import Outcome, Report
from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db.database import Database
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.upgrades import ResultRow, UpgradeRow
from tfknot_workers.db.views import moment
from tfknot_workers.errors import FieldError

_WORDS: dict[Outcome, str] = {
    "no-change": "unaffected",
    "changes": "change",
    "destroys": "destroy",
    "fails": "fail",
    "unknown": "unknown",
}


class NewUpgrade(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`source` is a module's or a provider's, or else `terraform` or `opentofu`. `to` is a version or a git ref."""

    kind: UpgradeKind
    source: str
    to: str = ""


class UsingWorkspace(Struct, frozen=True):
    """A workspace that uses a version. `constraints` is what its configuration asks for, if anything."""

    id: str
    key: str
    constraints: str


class VersionInUse(Struct, frozen=True):
    """`version` is a module's release or git ref, or a provider's locked version. It is empty if it is not known."""

    version: str
    workspaces: list[UsingWorkspace]


class ModuleOrProvider(Struct, frozen=True):
    """A module or a provider, with the versions in use, the newest first."""

    kind: Literal["module", "provider"]
    source: str
    versions: list[VersionInUse]


class UpgradeResult(Struct, frozen=True, kw_only=True):
    """What an upgrade would do to one workspace. `outcome` is null until that is predicted."""

    id: str
    key: str
    outcome: Outcome | None
    cause: str | None
    report: Report | None = None
    """Only where this one workspace is asked for."""


class UpgradeRun(Struct, frozen=True, kw_only=True):
    """An upgrade that is being tried, or has been. It is `done` once `finished` reaches `total`."""

    id: str
    kind: UpgradeKind
    source: str
    to: str
    created_at: datetime
    status: Literal["pending", "done"]
    finished: int
    total: int
    outcomes: dict[Outcome, int]
    summary: str
    """Such as `4.2.0: 31 unaffected, 4 destroy, 2 fail`."""
    workspaces: list[UpgradeResult] | None = None
    """The worst first. Only where this one upgrade is asked for."""


def in_use(database: Database) -> list[ModuleOrProvider]:
    with database.read() as connection:
        uses = db.version_uses.current(connection)
    users: dict[tuple[Literal["module", "provider"], str], dict[str, list[UsingWorkspace]]] = defaultdict(dict)
    for use in sorted(uses, key=lambda use: version_numbers(use.version) or (), reverse=True):
        users[use.kind, use.source].setdefault(use.version, []).append(
            UsingWorkspace(use.workspace_id, use.workspace, use.constraints)
        )
    return [ModuleOrProvider(*name, [VersionInUse(*each) for each in users[name].items()]) for name in sorted(users)]


def start(context: Context, asked: NewUpgrade) -> str:
    """Returns its id."""
    upgrade = Upgrade(asked.kind, asked.source.strip(), asked.to.strip())
    target = str(upgrade.engine.version if upgrade.engine else upgrade.to)
    row = UpgradeRow(id=uuid.uuid4().hex, kind=asked.kind, source=upgrade.name, target=target, created_at=context.now())
    with context.database.write() as connection:
        if not (jobs := add(connection, row)):
            raise FieldError("source", f"no workspace of a watched repository uses this {asked.kind}")
        db.jobs.enqueue(connection, jobs)
    context.wake()
    return row.id


def add(connection: db.Connection, row: UpgradeRow) -> list[Job]:
    """Returns a job for each workspace. They wait behind changes, since a fleet can have thousands."""
    upgrade = row.upgrade
    ids = {
        use.workspace_id
        for use in db.version_uses.current(connection)
        if (upgrade.moves_module if use.kind == "module" else upgrade.moves_provider)(use.source)
    }
    if upgrade.kind == "engine":
        ids = set(db.assignments.owners(connection))
    elif ids:
        # What could not be read may use it too.
        ids |= {assignment.id for assignment in db.assignments.failing(connection)}
    names = [name for name in db.workspaces.all_names(connection) if name.id in ids]
    pending = [ResultRow(id=_result_id(row.id, name.id), upgrade_id=row.id, workspace_id=name.id) for name in names]
    db.upgrades.save(connection, [row])
    db.upgrades.save_results(connection, pending)
    priority = Priority.BACKFILL if row.is_release else Priority.SCAN
    return [Job("upgrade", _result_id(row.id, name.id), name.source, priority=priority) for name in names]


def latest(database: Database, limit: int, offset: int = 0) -> list[UpgradeRun]:
    with database.read() as connection:
        return with_progress(connection, db.upgrades.latest(connection, limit, offset))


def with_progress(connection: db.Connection, rows: list[UpgradeRow]) -> list[UpgradeRun]:
    counts = db.upgrades.count_outcomes(connection, [row.id for row in rows])
    return [_run(row, counts[row.id]) for row in rows]


def get(database: Database, upgrade_id: str, limit: int | None = None, offset: int = 0) -> UpgradeRun | None:
    """`limit` and `offset` choose among its workspaces."""
    with database.read() as connection:
        row, counts = db.upgrades.get(connection, upgrade_id), db.upgrades.count_outcomes(connection, [upgrade_id])
        results = db.upgrades.results_of(connection, upgrade_id, limit, offset)
    return _run(row, counts[upgrade_id], [_result(each, each.workspace) for each in results]) if row else None


def result(database: Database, upgrade_id: str, workspace_id: str) -> UpgradeResult | None:
    with database.read() as connection:
        row = db.upgrades.result(connection, _result_id(upgrade_id, workspace_id))
        names = db.workspaces.names(connection, [workspace_id])
    return _result(row, names[0].key) if row and names else None


def _result_id(upgrade_id: str, workspace_id: str) -> str:
    return f"{upgrade_id}/{workspace_id}"


def _result(row: ResultRow, key: str) -> UpgradeResult:
    report = Report.from_json(row.report) if row.report else None
    return UpgradeResult(id=row.workspace_id, key=key, outcome=row.outcome, cause=row.cause, report=report)


def _run(row: UpgradeRow, counts: Counter[Outcome | None], results: list[UpgradeResult] | None = None) -> UpgradeRun:
    outcomes = {outcome: counts[outcome] for outcome in _WORDS if counts[outcome]}
    line = ", ".join(f"{count:,} {_WORDS[outcome]}" for outcome, count in outcomes.items())
    return UpgradeRun(
        id=row.id,
        kind=row.kind,
        source=row.source,
        to=row.target,
        created_at=moment(row.created_at),
        status="pending" if counts[None] else "done",
        finished=sum(outcomes.values()),
        total=counts.total(),
        outcomes=outcomes,
        summary=f"{row.target}: {line or 'no result'}",
        workspaces=results,
    )
