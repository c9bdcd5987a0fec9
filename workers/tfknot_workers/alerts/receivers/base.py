"""What all receivers have in common. No error or log may hold a URL or a token."""

from typing import Protocol

from tfknot_workers.alerts.events import Event
from tfknot_workers.db.outbox import Posted

TIMEOUT_SECONDS = 60
"""Generous, since a message whose answer is not waited for may well have arrived, and would be sent twice."""


class DeliveryError(Exception):
    """A receiver did not take an event."""

    def __init__(self, cause: str, *, refused: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.refused = refused
        """Trying again will not help until someone mends a setting."""
        self.retry_after = retry_after


class Receiver(Protocol):
    """Somewhere that alerts go, such as a Slack channel."""

    def send(self, event: Event, parent: Posted | None) -> Posted:
        """Raises DeliveryError. `parent` is what this method returned for the first event of the same thread."""

    def check(self) -> str:
        """For `tfknot check`. Says what worked, or raises DeliveryError."""


def is_refusal(status: int) -> bool:
    return status < 500 and status not in (408, 429)
