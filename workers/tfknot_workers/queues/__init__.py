"""Who runs the jobs. Workers claim them from the database; a queue only says that it is worth looking."""

from typing import Protocol


class Queue(Protocol):
    def tend(self) -> None:
        """Called a few times a second, and at once when jobs are enqueued."""

    def close(self) -> None: ...
