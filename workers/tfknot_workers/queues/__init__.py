"""Starts the workers. They claim jobs from the database, so a queue only says that it is worth looking."""

from typing import Protocol


class Queue(Protocol):
    """Keeps workers running the jobs."""

    def tend(self) -> None:
        """Called a few times a second, and at once when jobs are enqueued."""

    def close(self) -> None: ...
