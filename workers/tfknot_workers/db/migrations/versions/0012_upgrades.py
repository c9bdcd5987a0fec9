"""The versions of modules and providers that workspaces use, and upgrades that were tried on them."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def _required(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "version_uses",
        *_required("workspace_id", "kind", "source", "version", "package"),
        sa.PrimaryKeyConstraint("workspace_id", "kind", "source", "version"),
    )
    op.create_table(
        "upgrades",
        *_required("id", "kind", "source", "target"),
        sa.Column("created_at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_release", "is_announced")),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "upgrade_results",
        *_required("id", "upgrade_id", "workspace_id"),
        *(sa.Column(name, sa.Text()) for name in ("outcome", "cause")),
        sa.Column("report", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("upgrade_results_by_upgrade", "upgrade_results", ["upgrade_id"])
