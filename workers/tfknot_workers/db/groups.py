"""What has been sent for the present wave of alerts, and for each critical cause, while such findings keep coming."""

from collections.abc import Iterable

from msgspec import Struct
from sqlalchemy import Connection, Integer, delete

from tfknot_workers.db.schema import required
from tfknot_workers.db.statements import Rows


class AlertGroup(Struct, frozen=True, kw_only=True):
    """Recent alerts with a common cause, which later ones may join."""

    cause: str
    subjects: list[str] = []
    """The last workspaces and plans that got messages of their own, unless a shared one came after."""
    messages: int = 0
    sent_at: float = 0
    noticed_at: float = 0
    """Of the latest finding that was sent."""


_rows = Rows("alert_groups", AlertGroup, required("messages", Integer), key=["cause"])


def by_cause(connection: Connection) -> dict[str, AlertGroup]:
    return _rows.load_by(connection, "cause")


def replace_all(connection: Connection, groups: Iterable[AlertGroup]) -> None:
    connection.execute(delete(_rows.table))
    _rows.save(connection, groups)
