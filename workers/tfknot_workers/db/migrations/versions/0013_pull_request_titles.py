"""A pull request's title, branch and address. The next poll fills them."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for name in ("title", "head_branch", "url"):
        op.add_column("branches", sa.Column(name, sa.Text()))
