"""For one commit and one state of a workspace: its prediction, its real plan, and how the two agree."""

from msgspec import Struct
from sqlalchemy import Connection, Index, delete

from tfknot_workers.db.statements import Rows


class ScoreRow(Struct, frozen=True, kw_only=True):
    """It holds the plan that came first until the other comes, and from then on only their comparison, as JSON."""

    id: str
    workspace_id: str
    commit_id: str
    updated_at: float
    prediction: bytes | None = None
    real_plan: bytes | None = None
    comparison: bytes | None = None


_rows = Rows("scores", ScoreRow, Index("scores_by_time", "updated_at"))
table, _S = _rows.table, _rows.table.c
get, save = _rows.get, _rows.save


def latest_compared(connection: Connection, limit: int) -> list[ScoreRow]:
    query = _rows.select(_S.comparison.is_not(None)).order_by(_S.updated_at.desc(), _S.id)
    return _rows.fetch(connection, query.limit(limit))


def purge(connection: Connection, before: float) -> None:
    connection.execute(delete(table).where(_S.updated_at < before))
