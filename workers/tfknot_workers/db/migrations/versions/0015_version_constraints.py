"""The constraint that a workspace gives, beside the version that it uses."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("version_uses", sa.Column("constraints", sa.Text(), nullable=False, server_default=""))
