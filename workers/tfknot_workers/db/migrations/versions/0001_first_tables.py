"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "analyses",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("workspace_id", sa.Text()),
        sa.Column("awaits_read", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.Column("proposal", sa.Text()),
        sa.Column("request", sa.LargeBinary(), nullable=False),
        sa.Column("report", sa.LargeBinary()),
        sa.Column("artifact", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("analyses_waiting", "analyses", ["awaits_read", "workspace_id"])
    op.create_table(
        "findings",
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("finding_id", sa.Text(), nullable=False),
        sa.Column("plan_id", sa.Text()),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("silenced", sa.Boolean(), nullable=False),
        sa.Column("notice", sa.Text()),
        sa.Column("held_until", sa.Double()),
        sa.Column("told", sa.Text()),
        sa.Column("threads", sa.Text(), nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "scope", "finding_id"),
    )
    op.create_index("findings_by_notice", "findings", ["notice"])
    op.create_index("findings_open", "findings", ["ended_at", "silenced", "workspace_id", "scope", "severity"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("quiet", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("claim", sa.Text()),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("jobs_by_claim", "jobs", ["claim"])
    op.create_index("jobs_in_order", "jobs", ["priority", "due_at"])
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "objects",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("modified_at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("encrypted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("objects_by_source", "objects", ["source"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("refused", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("sent_at", sa.Double()),
        sa.Column("channel", sa.Text()),
        sa.Column("ts", sa.Text()),
        sa.Column("message", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_thread", "outbox", ["thread"])
    op.create_index("outbox_unsent", "outbox", ["sent_at", "destination", "id"])
    op.create_table(
        "plans",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text()),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("workspace_id", sa.Text()),
        sa.Column("proposal", sa.Text(), nullable=False),
        sa.Column("planned_at", sa.Double(), nullable=False),
        sa.Column("deleted_at", sa.Double()),
        sa.Column("digest", sa.Text()),
        sa.Column("is_binary", sa.Boolean(), nullable=False),
        sa.Column("bucket", sa.Text()),
        sa.Column("state_source", sa.Text()),
        sa.Column("state_key", sa.Text()),
        sa.Column("lineage", sa.Text()),
        sa.Column("serial", sa.BigInteger()),
        sa.Column("shape_before", sa.Text()),
        sa.Column("shape_after", sa.Text()),
        sa.Column("changes", sa.Boolean(), nullable=False),
        sa.Column("thresholds", sa.Text()),
        sa.Column("report", sa.LargeBinary()),
        sa.Column("configuration", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("plans_by_lineage", "plans", ["lineage"])
    op.create_index("plans_by_state_key", "plans", ["state_key"])
    op.create_index("plans_by_workspace", "plans", ["workspace_id"])
    op.create_table(
        "silences",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("workspace", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("workspace_id", sa.Text()),
        sa.Column("rule", sa.Text()),
        sa.Column("finding_id", sa.Text()),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ends_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "snapshots",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("taken_at", sa.Double(), nullable=False),
        sa.Column("version_id", sa.Text()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("lineage", sa.Text()),
        sa.Column("serial", sa.BigInteger()),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("resources", sa.BigInteger(), nullable=False),
        sa.Column("instances", sa.BigInteger(), nullable=False),
        sa.Column("edges", sa.BigInteger(), nullable=False),
        sa.Column("cross_provider_edges", sa.BigInteger(), nullable=False),
        sa.Column("cross_alias_edges", sa.BigInteger(), nullable=False),
        sa.Column("worst_case_seconds", sa.Double(), nullable=False),
        sa.Column("blocks", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("snapshots_in_order", "snapshots", ["workspace_id", "taken_at"])
    op.create_index("snapshots_once", "snapshots", ["workspace_id", "version_id"], unique=True)
    op.create_table(
        "sources",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("polled_at", sa.Double(), nullable=False),
        sa.Column("poll_seconds", sa.Double()),
        sa.Column("succeeded_at", sa.Double()),
        sa.Column("first_listed_at", sa.Double()),
        sa.Column("summarised_at", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.Column("for_workers", sa.Text()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", "label"),
    )
    op.create_table(
        "workspaces",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("deleted_at", sa.Double()),
        sa.Column("lineage", sa.Text()),
        sa.Column("serial", sa.BigInteger()),
        sa.Column("version_id", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("shape", sa.Text()),
        sa.Column("engine", sa.Text()),
        sa.Column("resources", sa.BigInteger()),
        sa.Column("instances", sa.BigInteger()),
        sa.Column("edges", sa.BigInteger()),
        sa.Column("cross_provider_edges", sa.BigInteger()),
        sa.Column("cross_alias_edges", sa.BigInteger()),
        sa.Column("worst_case_seconds", sa.Double()),
        sa.Column("pressure", sa.Double(), nullable=False),
        sa.Column("edges_pass_at", sa.Double()),
        sa.Column("cross_alias_edges_pass_at", sa.Double()),
        sa.Column("worst_case_seconds_pass_at", sa.Double()),
        sa.Column("changed_at", sa.Double()),
        sa.Column("analysed_at", sa.Double()),
        sa.Column("history_through", sa.Text()),
        sa.Column("configuration_digest", sa.Text()),
        sa.Column("configuration_at", sa.Double()),
        sa.Column("growth", sa.LargeBinary()),
        sa.Column("report", sa.LargeBinary()),
        sa.Column("artifact", sa.LargeBinary()),
        sa.Column("configuration", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("workspaces_by_key", "workspaces", ["key"])
    op.create_index("workspaces_by_lineage", "workspaces", ["lineage"])
