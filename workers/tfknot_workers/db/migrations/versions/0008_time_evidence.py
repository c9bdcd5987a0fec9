"""What each snapshot's times were estimated from, and by which version of the cost model."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("snapshots", sa.Column("evidence", sa.Text()))
    op.add_column("snapshots", sa.Column("cost_model", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE snapshots SET cost_model = 1,"
        " evidence = CASE WHEN plan_seconds_from_state THEN 'state' ELSE 'configuration' END"
        " WHERE plan_seconds IS NOT NULL"
    )
    # A configuration that came after its state changed the workspace's figure, but not its latest snapshot's.
    workspace = (
        "FROM workspaces w WHERE w.id = snapshots.workspace_id AND w.digest = snapshots.digest"
        " AND w.changed_at <= snapshots.taken_at"
    )
    op.execute(
        f"UPDATE snapshots SET worst_case_seconds = (SELECT w.worst_case_seconds {workspace})"
        f" WHERE EXISTS (SELECT 1 {workspace})"
    )
