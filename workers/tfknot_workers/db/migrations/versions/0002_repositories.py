"""Repositories, their root modules and branches, and the plans that are predicted from them."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _required(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def _optional(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text()) for name in names]


def upgrade() -> None:
    op.add_column("plans", sa.Column("repository", sa.Text()))
    op.add_column("plans", sa.Column("predicted", sa.Boolean()))
    op.create_table(
        "repositories",
        *_required("name"),
        sa.Column("polled_at", sa.Double(), nullable=False),
        sa.Column("succeeded_at", sa.Double()),
        *_optional("error", "ref", "commit_id", "fingerprint", "surveyed_commit", "survey_error"),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "roots",
        *_required("id", "repository", "folder"),
        *_optional("problem"),
        sa.Column("outline", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("roots_by_repository", "roots", ["repository"])
    op.create_table(
        "ties",
        *_required("id", "repository", "folder", "placeholders", "commit_id", "fingerprint"),
        *_optional("error"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ties_by_repository", "ties", ["repository"])
    op.create_table(
        "branches",
        *_required("id", "repository", "proposal", "ref", "commit_id"),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("is_default", "compared", "dormant")),
        *_optional("error", "status_sent", "status_error"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("branches_by_repository", "branches", ["repository"])
    op.create_table(
        "predictions",
        *_required("id", "branch_id", "workspace_id", "fingerprint"),
        sa.Column("done", sa.Boolean(), nullable=False),
        *_optional("base_commit", "severity", "error"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("predictions_by_branch", "predictions", ["branch_id"])
    op.create_index("predictions_by_workspace", "predictions", ["workspace_id"])
