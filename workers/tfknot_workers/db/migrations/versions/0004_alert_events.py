"""The outbox holds typed events, threads get a table, and findings record what they rest on."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _wrap_messages_as_events()
    _move_threads()
    op.create_table(
        "alert_groups",
        sa.Column("cause", sa.Text, primary_key=True),
        sa.Column("subjects", sa.JSON, nullable=False),
        sa.Column("messages", sa.Integer, nullable=False),
        sa.Column("sent_at", sa.Double, nullable=False),
        sa.Column("noticed_at", sa.Double, nullable=False),
    )
    op.add_column("silences", sa.Column("module_source", sa.Text))
    with op.batch_alter_table("findings") as findings:
        findings.drop_column("threads")
        findings.add_column(sa.Column("noticed_at", sa.Double, nullable=False, server_default="0"))
        findings.add_column(sa.Column("ending", sa.Text))
        findings.add_column(sa.Column("evidence", sa.JSON, nullable=False, server_default="[]"))
        findings.add_column(sa.Column("module_sources", sa.JSON, nullable=False, server_default="[]"))
    op.execute("UPDATE findings SET noticed_at = opened_at")
    op.execute(
        """UPDATE findings SET evidence = '["whole state", "whole configuration"]'"""
        " WHERE plan_id IN (SELECT id FROM plans WHERE is_binary)"
    )


def _wrap_messages_as_events() -> None:
    """What is stored are Slack's blocks. They become events of their own type, so undelivered ones are still sent."""
    op.execute("ALTER TABLE outbox RENAME COLUMN destination TO receiver")
    op.execute("ALTER TABLE outbox RENAME COLUMN message TO event")
    connection = op.get_bind()
    outbox = sa.table("outbox", sa.column("id"), sa.column("thread"), sa.column("event", sa.LargeBinary))
    for row in connection.execute(sa.select(outbox)).all():
        message = json.loads(row.event)
        event = {"type": "prerendered", "id": f"outbox-{row.id}", "thread": row.thread}
        event |= {"text": message["text"], "blocks": message["blocks"]}
        connection.execute(sa.update(outbox).where(outbox.c.id == row.id).values(event=json.dumps(event).encode()))


def _move_threads() -> None:
    announcements = op.create_table(
        "announcements",
        *(
            sa.Column(name, sa.Text, primary_key=True)
            for name in ("workspace_id", "scope", "finding_id", "receiver", "thread")
        ),
        sa.Column("severity", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_index("announcements_by_thread", "announcements", ["thread"])
    told = op.get_bind().execute(
        sa.text(
            "SELECT workspace_id, scope, finding_id, told AS severity, opened_at AS created_at, threads FROM findings"
            " WHERE told IS NOT NULL AND (ended_at IS NULL OR notice IS NOT NULL)"
        )
    )
    rows = []
    for finding in map(dict, told.mappings().all()):
        threads = json.loads(finding.pop("threads"))
        rows += [finding | {"receiver": receiver, "thread": thread} for receiver, thread in threads.items()]
    op.bulk_insert(announcements, rows)
