"""What a branch changes outside the files that a prediction reads."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("predictions", sa.Column("gap", sa.Text()))
