"""What a source gives and raises: listings, downloads and errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tfknot
from tfknot.errors import LimitError, NotAnArtifactError
from tfknot.options import MIB

LOCK_ENDING = ".tflock"

HEAD_BYTES = 64 * 1024


class SourceError(Exception):
    """The source failed, and may work later. The message says what to mend."""


class DeniedError(SourceError):
    """A permission is missing."""


class OutOfReachError(SourceError):
    """All was listed but `prefix`, which a narrow policy may deny on purpose. It matters if objects were there."""

    def __init__(self, message: str, prefix: str) -> None:
        super().__init__(message)
        self.prefix = prefix


def refusal(status: int | None, permission: str, resource: str) -> SourceError:
    """For an HTTP status, or None where nothing whole came back. A server's own words could quote a credential."""
    if status == 401:
        return SourceError(f"the credentials for {resource} are wrong or have expired")
    if status == 403:
        return DeniedError(f"access denied: allow {permission} on {resource}")
    if status == 404:
        return SourceError(f"{resource} does not exist, or the credentials may not see it")
    if status == 429:
        return SourceError(f"{resource} is throttling requests")
    if status:
        return SourceError(f"{resource} answered with HTTP {status}")
    return SourceError(f"{resource} gave no whole answer: check the address, the network and the server's certificate")


class GoneError(Exception):
    """The object was deleted after it was listed."""


class Listed(NamedTuple):
    """One object in the listing of a source."""

    key: str
    token: str
    """Changes whenever the content may have."""
    size: int
    modified_at: float

    def with_lock(self, is_locked: object) -> list["Listed"]:
        """A lock is listed as the file that the S3 backend would write for it."""
        return [self, self._replace(key=self.key + LOCK_ENDING)] if is_locked else [self]


class ObjectVersion(NamedTuple):
    """One version of an object, in a store that keeps history."""

    id: str
    modified_at: float


@dataclass(frozen=True, repr=False)
class Content:
    """The bytes of an object, with the version that was downloaded."""

    data: bytes
    modified_at: float
    version_id: str | None = None


class Download(NamedTuple):
    """An object that is open for reading."""

    read: Callable[[int | None], bytes]
    """So many bytes, or with None all that are left."""
    size: int | None
    modified_at: float
    version_id: str | None = None

    def read_all(self, max_size: int) -> bytes:
        if self.size is not None:
            if self.size > max_size:
                raise LimitError(
                    f"the object has {self.size / MIB:,.1f} MiB, and the limit is {max_size / MIB:,.1f} MiB"
                )
            return self.read(None)
        data = bytearray()
        while part := self.read(MIB):
            data += part
            if len(data) > max_size:
                raise LimitError(f"the object has more than the limit of {max_size / MIB:,.1f} MiB")
        return bytes(data)


def check_start(data: bytes) -> None:
    if not tfknot.could_be_artifact(data[:HEAD_BYTES]):
        raise NotAnArtifactError("this is not a Terraform state or plan")
