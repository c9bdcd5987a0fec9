"""Links between workspaces, the SSM parameters that they manage, and what a plan takes from other workspaces."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _required(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def upgrade() -> None:
    op.add_column("plans", sa.Column("removals", sa.Text()))
    op.create_table(
        "links",
        *_required("id", "consumer_id", "consumer", "address", "kind", "target", "target_root", "status", "names"),
        *(sa.Column(name, sa.Text()) for name in ("producer_id", "producer", "checked")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_certain", "in_cycle")),
        sa.Column("version", sa.Integer()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("links_by_consumer", "links", ["consumer_id"])
    op.create_index("links_by_producer", "links", ["producer_id"])
    op.create_index("links_by_target", "links", ["target"])
    op.create_table(
        "parameters",
        *_required("workspace_id", "arn", "address"),
        sa.Column("version", sa.Integer()),
        sa.PrimaryKeyConstraint("workspace_id", "arn"),
    )
    op.create_index("parameters_by_arn", "parameters", ["arn"])
