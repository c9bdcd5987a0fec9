"""What any job can come to. Each kind of job adds its own results. None of them holds an attribute value."""

from msgspec import Struct


class JobOutcome(Struct):
    """What a job came to."""

    @property
    def result(self) -> "JobOutcome":
        """What there is to record."""
        return self


class Crashed(JobOutcome):
    """The job is tried again at once, alone."""

    cause: str


class Failure(JobOutcome):
    """A job did not succeed, for a cause that users are shown."""

    cause: str


class Unreadable(Failure):
    """The input is at fault, so trying again would not help."""

    encrypted: bool = False


class Postponed(Failure):
    """A store or a host is away. The job is tried again after a pause, and what it has found so far counts."""

    so_far: JobOutcome | None = None

    @property
    def result(self) -> JobOutcome:
        return self.so_far or self


class SetAside(Failure):
    """It crashed too often, and waits until its object changes."""


class NothingToDo(JobOutcome):
    """The job's subject is gone."""
