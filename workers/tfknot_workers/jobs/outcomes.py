"""What a job can come to. None of these holds an attribute value."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tfknot.report import Report


class KeptConfiguration(NamedTuple):
    digest: str
    """Of the plan that it came from."""
    planned_at: float
    data: bytes


@dataclass(frozen=True)
class StateRead:
    snapshot: dict[str, Any]
    shape: str
    report: Report
    artifact: bytes
    configuration: KeptConfiguration | None
    has_deposed: bool


@dataclass(frozen=True)
class PlanRead:
    plan: dict[str, Any]


@dataclass(frozen=True)
class Ignored:
    """Neither a state nor a plan."""


@dataclass(frozen=True)
class Unreadable:
    cause: str
    encrypted: bool = False


@dataclass(frozen=True)
class Reassessed:
    digest: str
    configuration_digest: str | None
    report: Report


@dataclass(frozen=True)
class Backfilled:
    snapshots: list[dict[str, Any]]
    first_seen: dict[str, dict[str, Any]]
    """For each finding, the oldest of these snapshots that has it."""
    through: str | None = None
    more: bool = False


@dataclass(frozen=True)
class Answered:
    report: Report
    plan: PlanRead | None


@dataclass(frozen=True)
class NothingToDo:
    """The job's subject is gone."""


@dataclass(frozen=True)
class Postponed:
    cause: str


@dataclass(frozen=True)
class Crashed:
    cause: str


@dataclass(frozen=True)
class SetAside:
    cause: str


Outcome = (
    StateRead
    | PlanRead
    | Ignored
    | Unreadable
    | Reassessed
    | Backfilled
    | Answered
    | NothingToDo
    | Postponed
    | Crashed
    | SetAside
)
