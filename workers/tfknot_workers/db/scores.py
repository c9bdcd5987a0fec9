"""For one commit and one state of a workspace: its prediction, its real plan, and how the two agree."""

from msgspec import Struct
from sqlalchemy import Connection, Double, Index, LargeBinary, Table, delete

from tfknot_workers.db.schema import metadata, optional, primary_key, required
from tfknot_workers.db.statements import as_records, column_values, load_one, select_fields, upsert

table = Table(
    "scores",
    metadata,
    primary_key(),
    required("workspace_id"),
    required("commit_id"),
    required("updated_at", Double),
    optional("prediction", LargeBinary),
    optional("real_plan", LargeBinary),
    optional("comparison", LargeBinary),
    Index("scores_by_time", "updated_at"),
)
_S = table.c


class ScoreRow(Struct, frozen=True, kw_only=True):
    """It holds the plan that came first until the other comes, and from then on only their comparison, as JSON."""

    id: str
    workspace_id: str
    commit_id: str
    updated_at: float
    prediction: bytes | None = None
    real_plan: bytes | None = None
    comparison: bytes | None = None


def get(connection: Connection, score_id: str) -> ScoreRow | None:
    return load_one(connection, ScoreRow, table, _S.id == score_id)


def save(connection: Connection, row: ScoreRow) -> None:
    upsert(connection, table, [column_values(row, table)])


def latest_compared(connection: Connection, limit: int) -> list[ScoreRow]:
    query = select_fields(ScoreRow, table).where(_S.comparison.is_not(None))
    return as_records(connection, ScoreRow, query.order_by(_S.updated_at.desc(), _S.id).limit(limit))


def purge(connection: Connection, before: float) -> None:
    connection.execute(delete(table).where(_S.updated_at < before))
