"""The commit of each plan, and how predictions agree with real plans."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("plans", sa.Column("commit_id", sa.Text()))
    op.create_table(
        "scores",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("id", "workspace_id", "commit_id")),
        sa.Column("updated_at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.LargeBinary()) for name in ("prediction", "real_plan", "comparison")),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("scores_by_time", "scores", ["updated_at"])
