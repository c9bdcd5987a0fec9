"""What all sources have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import tfknot
from tfknot.errors import LimitError, NotAnArtifactError
from tfknot.options import MIB, Keys

_HEAD_BYTES = 64 * 1024


class SourceError(Exception):
    """The source failed, and may work later. The message says what to mend."""


class DeniedError(SourceError):
    """A permission is missing."""


class OutOfReachError(SourceError):
    """All was listed but `prefix`, which a narrow policy may deny on purpose. It matters if objects were there."""

    def __init__(self, message: str, prefix: str) -> None:
        super().__init__(message)
        self.prefix = prefix


class GoneError(Exception):
    """The object was deleted after it was listed."""


class Listed(NamedTuple):
    key: str
    token: str
    """Changes whenever the content may have."""
    size: int
    modified_at: float


class Version(NamedTuple):
    id: str
    modified_at: float


@dataclass(frozen=True, repr=False)
class Content:
    data: bytes
    modified_at: float
    version_id: str | None = None


class Source(Protocol):
    keys: Keys

    def pages(self) -> Iterator[list[Listed]]:
        """The objects to watch. Raises SourceError, after the pages that it could get, unless it listed them all."""

    def get(self, key: str, max_size: int, version_id: str | None = None) -> Content: ...

    def versions(self, key: str) -> Iterator[Version]:
        """Newest first."""


def read_if_artifact(read: Callable[[int | None], bytes], size: int, max_size: int) -> bytes:
    """Read a large object to its end only if its start could be a state's or a plan's."""
    head = b""
    if size > min(_HEAD_BYTES, max_size):
        head = read(_HEAD_BYTES)
        check_start(head)
        check_size(size, max_size)
    return head + read(None)


def check_start(data: bytes) -> None:
    if not tfknot.could_be_artifact(data[:_HEAD_BYTES]):
        raise NotAnArtifactError("this is not a Terraform state or plan")


def check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise LimitError(f"the object has {size / MIB:,.1f} MiB, and the limit is {max_size / MIB:,.1f} MiB")
