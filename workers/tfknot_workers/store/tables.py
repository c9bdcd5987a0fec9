"""The schema. Every change needs a migration. Times are seconds since the epoch."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class SafeText(TypeDecorator[str]):
    """PostgreSQL refuses NUL, and neither database takes a lone surrogate; files and URLs can hold both."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


def _key(name: str = "id") -> Column[str]:
    return Column(name, SafeText, primary_key=True)


def _serial_key() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _required(name: str, kind: Any = SafeText, default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def _optional(name: str, kind: Any = SafeText) -> Column[Any]:
    return Column(name, kind)


COUNTS = ("resources", "instances", "edges", "cross_provider_edges", "cross_alias_edges")
MEASURES = ("edges", "cross_alias_edges", "worst_case_seconds")

metadata = MetaData()

leases = Table("leases", metadata, _key("name"), _required("holder"), _required("expires_at", Double))

# Counters, and the times at which daily chores last ran.
tallies = Table("tallies", metadata, _key("name"), _key("label"), _required("value", Double))

sources = Table(
    "sources",
    metadata,
    _key("name"),
    _required("fingerprint"),  # of the settings that its reports depend on
    _required("polled_at", Double),
    _optional("poll_seconds", Double),
    _optional("succeeded_at", Double),
    _optional("first_listed_at", Double),
    _optional("summarised_at", Double),
    _optional("error"),
    _optional("for_workers"),  # JSON; see sharing.py
)

# Everything that the last listing showed, so that nothing is downloaded twice.
objects = Table(
    "objects",
    metadata,
    _key(),
    _required("source"),
    _required("key"),
    _required("token"),
    _required("size", BigInteger),
    _required("modified_at", Double),
    _optional("kind"),  # state, plan or other; null until known
    _optional("error"),
    _required("encrypted", Boolean, False),
    Index("objects_by_source", "source"),
)

jobs = Table(
    "jobs",
    metadata,
    _key(),
    _required("kind"),
    _required("subject"),
    _required("source"),
    _required("size", BigInteger),
    _required("priority", Integer),
    _required("quiet", Boolean),  # its findings go to a summary
    _optional("due_at", Double),  # while claimed, when the claim lapses; null once set aside
    _optional("claim"),
    _required("again", Boolean, False),  # owed once more since it was claimed
    _required("attempts", Integer, 0),  # claims that never reported back
    _required("failures", Integer, 0),  # times that the source failed
    _optional("error"),
    Index("jobs_in_order", "priority", "due_at"),
    Index("jobs_by_claim", "claim"),
)

workspaces = Table(
    "workspaces",
    metadata,
    _key(),
    _required("source"),
    _required("key"),
    _required("name"),
    _optional("error"),
    _optional("deleted_at", Double),
    _optional("lineage"),
    _optional("serial", BigInteger),
    _optional("version_id"),
    _optional("digest"),
    _optional("shape"),  # a hash of its instances' addresses
    _optional("engine"),
    *(_optional(name, BigInteger) for name in COUNTS),
    _optional("worst_case_seconds", Double),
    _required("pressure", Double, 0),  # the largest share of a budget in use
    *(_optional(f"{measure}_pass_at", Double) for measure in MEASURES),
    _optional("changed_at", Double),
    _optional("analysed_at", Double),
    _optional("history_through"),  # the version from which all older ones have been dealt with
    _optional("configuration_digest"),
    _optional("configuration_at", Double),
    # Large values come last, where SQLite need not read past them.
    _optional("growth", LargeBinary),
    _optional("report", LargeBinary),
    _optional("artifact", LargeBinary),
    _optional("configuration", LargeBinary),
    Index("workspaces_by_key", "key"),
    Index("workspaces_by_lineage", "lineage"),
)

snapshots = Table(
    "snapshots",
    metadata,
    _serial_key(),
    _required("workspace_id"),
    _required("taken_at", Double),
    _optional("version_id"),
    _required("digest"),
    _optional("lineage"),
    _optional("serial", BigInteger),
    _required("engine"),
    *(_required(name, BigInteger) for name in COUNTS),
    _required("worst_case_seconds", Double),
    _required("blocks", LargeBinary),
    Index("snapshots_in_order", "workspace_id", "taken_at"),
    Index("snapshots_once", "workspace_id", "version_id", unique=True),
    sqlite_autoincrement=True,
)

plans = Table(
    "plans",
    metadata,
    _key(),
    _optional("source"),  # null for an upload
    _required("key"),
    _required("status"),
    _optional("reason"),
    _optional("workspace_id"),
    _required("proposal"),  # a pull request's number, where known
    _required("planned_at", Double),
    _optional("deleted_at", Double),
    _optional("digest"),
    _required("is_binary", Boolean, False),
    _optional("bucket"),
    _optional("state_source"),
    _optional("state_key"),
    _optional("lineage"),
    _optional("serial", BigInteger),
    _optional("shape_before"),
    _optional("shape_after"),  # null where it cannot be applied
    _required("changes", Boolean, False),
    _optional("thresholds"),
    _optional("report", LargeBinary),
    _optional("configuration", LargeBinary),
    Index("plans_by_workspace", "workspace_id"),
    Index("plans_by_state_key", "state_key"),
    Index("plans_by_lineage", "lineage"),
)

findings = Table(
    "findings",
    metadata,
    _key("workspace_id"),
    _key("scope"),  # empty for the workspace's own; see matching.scope for a plan's
    _key("finding_id"),
    _optional("plan_id"),
    _required("rule"),
    _required("severity"),
    _required("opened_at", Double),
    _optional("ended_at", Double),
    _required("origin"),
    _required("silenced", Boolean),
    _optional("notice"),  # what is still to be told: "alert", "digest", or "summary:" and a source
    _optional("held_until", Double),  # an apply may still be running
    _optional("told"),  # the highest severity that has been told
    _required("threads"),  # JSON: for each destination that was told, the thread
    _required("document", LargeBinary),
    Index("findings_by_notice", "notice"),
    Index("findings_open", "ended_at", "silenced", "workspace_id", "scope", "severity"),
)

silences = Table(
    "silences",
    metadata,
    _key(),
    _required("workspace"),
    _required("source"),
    _optional("workspace_id"),
    _optional("rule"),
    _optional("finding_id"),
    _required("reason"),
    _required("created_at", Double),
    _required("ends_at", Double),
)

outbox = Table(
    "outbox",
    metadata,
    _serial_key(),
    _required("destination"),
    _required("thread"),
    _required("created_at", Double),
    _required("due_at", Double, 0),
    _required("attempts", Integer, 0),
    _required("refused", Boolean, False),
    _optional("error"),
    _optional("sent_at", Double),
    _optional("channel"),
    _optional("ts"),
    _required("message", LargeBinary),
    Index("outbox_unsent", "sent_at", "destination", "id"),
    Index("outbox_by_thread", "thread"),
    sqlite_autoincrement=True,
)

analyses = Table(
    "analyses",
    metadata,
    _key(),
    _required("status"),
    _optional("workspace_id"),
    _required("awaits_read", Boolean, False),
    _required("created_at", Double),
    _optional("finished_at", Double),
    _optional("error"),
    _optional("proposal"),
    _required("request", LargeBinary),
    _optional("report", LargeBinary),
    _optional("artifact", LargeBinary),
    Index("analyses_waiting", "awaits_read", "workspace_id"),
)
