"""Which receiver heard of which finding, and in which thread. A row stays until the finding's end is dealt with."""

from collections.abc import Iterable, Sequence

from msgspec import structs
from sqlalchemy import Connection, Index, bindparam, delete

from tfknot.report import Severity
from tfknot_workers.db.findings import FindingKey, OfFinding
from tfknot_workers.db.statements import Rows, any_row


class Announcement(OfFinding, frozen=True):
    """The record that one receiver was told of one finding."""

    receiver: str
    thread: str
    severity: Severity
    created_at: float


_KEY = ("workspace_id", "scope", "finding_id", "receiver", "thread")
_rows = Rows("announcements", Announcement, Index("announcements_by_thread", "thread"), key=_KEY)
table, _A = _rows.table, _rows.table.c
add = _rows.save


def of_findings(connection: Connection, keys: Iterable[FindingKey]) -> dict[FindingKey, list[Announcement]]:
    found: dict[FindingKey, list[Announcement]] = {key: [] for key in keys}
    for each in _rows.among(connection, "workspace_id", {workspace_id for workspace_id, _, _ in found}):
        if each.key in found:
            found[each.key].append(each)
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
    return any_row(connection, table, _A.thread == thread, _A.receiver == receiver, _A.severity != "info")
