"""The time of a whole plan, for each workspace and snapshot. Earlier snapshots have none."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("workspaces", "snapshots"):
        op.add_column(table, sa.Column("plan_seconds", sa.Double()))
        op.add_column(table, sa.Column("plan_seconds_from_state", sa.Boolean()))
    op.add_column("workspaces", sa.Column("plan_seconds_pass_at", sa.Double()))
