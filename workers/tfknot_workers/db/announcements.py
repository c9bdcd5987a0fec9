"""Which receiver heard of which finding, and in which thread. A row stays until the finding's end is dealt with."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, structs
from sqlalchemy import Connection, Double, Index, Table, bindparam, delete, select

from tfknot.report import Severity
from tfknot_workers.db.schema import metadata, primary_key, required
from tfknot_workers.db.statements import in_chunks, load, upsert

table = Table(
    "announcements",
    metadata,
    primary_key("workspace_id"),
    primary_key("scope"),
    primary_key("finding_id"),
    primary_key("receiver"),
    primary_key("thread"),
    required("severity"),
    required("created_at", Double),
    Index("announcements_by_thread", "thread"),
)
_A = table.c

FindingKey = tuple[str, str, str]
"""A workspace's id, a scope and a finding's id."""


class Announcement(Struct, frozen=True, kw_only=True):
    """The record that one receiver was told of one finding."""

    workspace_id: str
    scope: str
    finding_id: str
    receiver: str
    thread: str
    severity: Severity
    created_at: float


def add(connection: Connection, announcements: Iterable[Announcement]) -> None:
    upsert(connection, table, [structs.asdict(each) for each in announcements])


def of_findings(connection: Connection, keys: Iterable[FindingKey]) -> dict[FindingKey, list[Announcement]]:
    found: dict[FindingKey, list[Announcement]] = {key: [] for key in keys}
    for chunk in in_chunks(sorted({workspace_id for workspace_id, _, _ in found})):
        for each in load(connection, Announcement, table, _A.workspace_id.in_(chunk)):
            if (key := (each.workspace_id, each.scope, each.finding_id)) in found:
                found[key].append(each)
    return found


def remove(connection: Connection, keys: Sequence[FindingKey]) -> None:
    if keys:
        this = (_A.workspace_id == bindparam("w"), _A.scope == bindparam("s"), _A.finding_id == bindparam("f"))
        connection.execute(delete(table).where(*this), [dict(zip("wsf", key, strict=True)) for key in keys])


def move(connection: Connection, old: FindingKey, scope: str) -> None:
    """Whoever heard of the finding now counts as having heard of the same one in `scope`."""
    add(connection, [structs.replace(each, scope=scope) for each in of_findings(connection, [old])[old]])
    remove(connection, [old])


def has_open_alert(connection: Connection, receiver: str, thread: str) -> bool:
    which = (_A.thread == thread, _A.receiver == receiver, _A.severity != "info")
    return connection.scalar(select(_A.thread).where(*which).limit(1)) is not None
