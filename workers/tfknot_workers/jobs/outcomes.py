"""What any job can come to. Each kind of job adds its own results. None of them holds an attribute value."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JobOutcome:
    """What a job came to."""


@dataclass(frozen=True)
class NothingToDo(JobOutcome):
    """The job's subject is gone."""


@dataclass(frozen=True)
class Failure(JobOutcome):
    """A job did not succeed."""

    cause: str


@dataclass(frozen=True)
class Unreadable(Failure):
    """The input is at fault, so trying again would not help."""

    encrypted: bool = False


@dataclass(frozen=True)
class Postponed(Failure):
    """The source failed. The job is tried again after a pause."""


@dataclass(frozen=True)
class Crashed(Failure):
    """The job is tried again at once, alone."""


@dataclass(frozen=True)
class SetAside(Failure):
    """It crashed too often, and waits until its object changes."""
