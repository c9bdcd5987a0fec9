"""What the queries return. The API sends these as they are: add fields, and never change one."""

from datetime import UTC, datetime
from typing import Literal, overload

from msgspec import Struct

from tfknot.report import Finding, Outcome, Report, Severity
from tfknot.report.history import Forecast, TimeEvidence

AnalysisOutcome = Literal["critical", "warning", "info", "unknown", "clear"]
PlanStatus = Literal["proposed", "applied", "superseded", "expired", "unmatched", "unreadable", "withdrawn"]
SourceHealth = Literal["ok", "waiting", "failing", "stale", "unreadable"]


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: float | None) -> datetime | None: ...
def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class WorkspaceSummary(Struct, frozen=True, kw_only=True):
    """One state object. Its numbers are null until it has been read once."""

    id: str
    source: str
    key: str
    name: str
    status: Literal["ok", "unreadable"]
    error: str | None
    lineage: str | None
    serial: int | None
    engine: str | None
    resources: int | None
    instances: int | None
    edges: int | None
    cross_provider_edges: int | None
    cross_alias_edges: int | None
    worst_case_seconds: float | None
    """The costliest replacement alone."""
    plan_seconds: float | None
    """A whole plan with no change."""
    budget_used: float
    """The largest share of a budget in use."""
    passes_budget_at: datetime | None
    changed_at: datetime | None
    analysed_at: datetime | None
    open_findings: dict[Severity, int]
    """Its own and its proposed plans', without the silenced."""


class WorkspaceDetail(WorkspaceSummary, frozen=True, kw_only=True):
    """A workspace with its last good report, which includes its growth findings."""

    report: Report | None
    forecasts: tuple[Forecast, ...]


class Fleet(Struct, frozen=True):
    """One page of the workspaces, and how many there are in all."""

    items: list[WorkspaceSummary]
    total: int


class Snapshot(Struct, frozen=True, kw_only=True):
    """One version of a state."""

    id: int
    taken_at: datetime
    version_id: str | None
    lineage: str | None
    serial: int | None
    engine: str
    resources: int
    instances: int
    edges: int
    cross_provider_edges: int
    cross_alias_edges: int
    worst_case_seconds: float
    plan_seconds: float | None
    """Null in a snapshot that an earlier release took."""
    plan_seconds_from_state: bool | None
    evidence: TimeEvidence | None
    """What the two times were estimated from. Times from different evidence cannot be compared."""


class TrackedFinding(Finding, frozen=True, kw_only=True):
    """A finding of a workspace or, where `plan_id` is set, of one of its proposed plans."""

    workspace_id: str
    source: str
    workspace: str
    plan_id: str | None
    origin: str
    """The apply or plan that brought it."""
    opened_at: datetime
    ended_at: datetime | None
    silenced: bool
    module_sources: tuple[str, ...] = ()
    """Of the modules that hold its addresses, where the configuration is known."""


class PlanSummary(Struct, frozen=True, kw_only=True):
    """A plan from a source, a branch's prediction from a repository or, where both are null, an upload."""

    id: str
    source: str | None
    key: str
    status: PlanStatus
    reason: str | None
    workspace_id: str | None
    proposal: str
    planned_at: datetime
    repository: str | None = None
    predicted: bool | None = None
    outcome: Outcome | None = None


class PlanDetail(PlanSummary, frozen=True, kw_only=True):
    """A plan with its report."""

    report: Report | None


class SourceStatus(Struct, frozen=True, kw_only=True):
    """A source of states, with the result of its last poll."""

    name: str
    status: SourceHealth = "waiting"
    """`waiting`: it has never answered. `stale`: polls have stopped. `unreadable`: none of its objects can be read."""
    polled_at: datetime | None = None
    poll_seconds: float | None = None
    succeeded_at: datetime | None = None
    error: str | None = None
    workspaces: int = 0
    unreadable_objects: int = 0
    owed_jobs: int = 0


class UnreadableObject(Struct, frozen=True, kw_only=True):
    """An object of a source that cannot be read, and why."""

    id: str
    source: str
    key: str
    error: str


class Silence(Struct, frozen=True, kw_only=True):
    """Holds back the alerts of the findings that match all of its fields."""

    id: str
    workspace: str
    source: str
    workspace_id: str | None
    rule: str | None
    finding_id: str | None
    reason: str
    created_at: datetime
    ends_at: datetime
    module_source: str | None = None


class WhatIf(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A change to simulate. With no field set, nothing is simulated."""

    replace: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    update: tuple[str, ...] = ()
    destroy: bool = False
    engine: str | None = None


class Basis(Struct, frozen=True, kw_only=True):
    """What an analysis rests on."""

    files: dict[str, str] = {}
    """By role (`plan`, `state`, `configuration`, `base`, `log`, `prediction`), the name of what was sent, if any."""
    lineage: str | None = None
    serial: int | None = None
    """With `lineage`, of the state that it started from, where that is known."""
    configuration_at: datetime | None = None
    """Set where it used the configuration that the workspace kept from a plan of this time."""
    unread: str | None = None
    """Why the workspace's last readable state stood in for its present one."""
    needs_predict_uploads: bool = False
    """A configuration was not predicted, since the settings keep the state's values from uploads."""
    commit: str | None = None
    """The commit that the sender named for a plan or a prediction."""


class Analysis(Struct, frozen=True, kw_only=True):
    """An analysis that was asked for, with its report once it is done."""

    id: str
    status: Literal["pending", "done", "failed"]
    report: Report | None
    error: str | None
    workspace_id: str | None
    what_if: WhatIf
    created_at: datetime
    finished_at: datetime | None
    basis: Basis = Basis()
    outcome: AnalysisOutcome | None = None
    """The worst that counts against the change. Below a warning, `unknown` unless the report is conclusive."""
