"""What each analysis rests on, and how it came out. Earlier analyses have neither."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("analyses", sa.Column("outcome", sa.Text()))
    op.add_column("analyses", sa.Column("basis", sa.Text()))
    op.create_index("analyses_by_time", "analyses", ["created_at"])
