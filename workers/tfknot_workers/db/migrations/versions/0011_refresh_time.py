"""The objects that a plan refreshes, and the time that takes. A workspace has neither until it is analysed again."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for table in ("workspaces", "snapshots"):
        op.add_column(table, sa.Column("refreshed_objects", sa.BigInteger()))
        op.add_column(table, sa.Column("refresh_seconds", sa.Double()))
