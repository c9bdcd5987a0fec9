"""Counting a source's workspaces no longer reads their rows, which hold whole reports."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_index("workspaces_by_source", "workspaces", ["source", "deleted_at"])
