"""The outcome of each plan, for lists, metrics and commit statuses. Plans that are stored already have none."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("plans", sa.Column("outcome", sa.Text()))
