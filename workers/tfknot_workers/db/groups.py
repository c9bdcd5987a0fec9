"""What has been sent for the present wave of alerts, and for each critical cause, while such findings keep coming."""

from collections.abc import Iterable

from msgspec import Struct, structs
from sqlalchemy import JSON, Connection, Double, Integer, Table, delete

from tfknot_workers.db.schema import metadata, primary_key, required
from tfknot_workers.db.statements import load, upsert

table = Table(
    "alert_groups",
    metadata,
    primary_key("cause"),
    required("subjects", JSON),
    required("messages", Integer),
    required("sent_at", Double),
    required("noticed_at", Double),
)


class AlertGroup(Struct, frozen=True, kw_only=True):
    """Recent alerts with a common cause, which later ones may join."""

    cause: str
    subjects: list[str]
    """The last workspaces and plans that got messages of their own, unless a shared one came after."""
    messages: int
    sent_at: float
    noticed_at: float
    """Of the latest finding that was sent."""


def by_cause(connection: Connection) -> dict[str, AlertGroup]:
    return {group.cause: group for group in load(connection, AlertGroup, table)}


def replace_all(connection: Connection, groups: Iterable[AlertGroup]) -> None:
    connection.execute(delete(table))
    upsert(connection, table, [structs.asdict(group) for group in groups])
