"""What all sources have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import tfknot
from tfknot.errors import LimitError, NotAnArtifactError
from tfknot.model import StateLocator
from tfknot.options import MIB, Keys

if TYPE_CHECKING:
    from tfknot_connectors.backends.settings import SourceSettings

LOCK_ENDING = ".tflock"

_HEAD_BYTES = 64 * 1024
_NEVER_WATCHED = re.compile(r"(\.tfstate(\.\d+)?\.backup|\.lock\.info|/)$")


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
    key: str
    token: str
    """Changes whenever the content may have."""
    size: int
    modified_at: float


class ObjectVersion(NamedTuple):
    id: str
    modified_at: float


@dataclass(frozen=True, repr=False)
class Content:
    data: bytes
    modified_at: float
    version_id: str | None = None


class Download(NamedTuple):
    read: Callable[[int | None], bytes]
    """So many bytes, or with None all that are left."""
    size: int | None
    modified_at: float
    version_id: str | None = None

    def read_all(self, max_size: int) -> bytes:
        if self.size is not None:
            check_size(self.size, max_size)
            return self.read(None)
        data = bytearray()
        while part := self.read(MIB):
            data += part
            if len(data) > max_size:
                raise LimitError(f"the object has more than the limit of {max_size / MIB:,.1f} MiB")
        return bytes(data)


class Source(ABC):
    """A store gives `listing` and `download`, and `versions` if it keeps history. They raise SourceError."""

    holds_only_states = False
    downloads_in_threads = False
    """Its listing gives sizes and its client is thread-safe, so a scan may download several objects at once."""

    def __init__(self, settings: "SourceSettings") -> None:
        self.settings = settings

    @abstractmethod
    def listing(self) -> Iterator[list[Listed]]:
        """Every object under the prefix, in pages. Unless it listed them all, it raises after the pages that it got."""

    @abstractmethod
    def download(self, key: str, version_id: str | None = None) -> AbstractContextManager[Download]:
        """Raises GoneError if there is no such object."""

    def versions(self, key: str) -> Iterator[ObjectVersion]:
        """Newest first, starting with the present one."""
        return iter(())

    def next_events(self) -> AbstractContextManager[list[StateLocator]]:
        """Waits for objects that may have changed, where the settings name an `event_queue`."""
        return nullcontext([])

    def look_up(self, key: str) -> list[Listed]:
        """One object and its lock file, exactly as the listing would give them."""
        return [item for page in self.listing() for item in page if item.key in (key, key + LOCK_ENDING)]

    def advice(self) -> Iterator[str]:
        """What `tfknot check` should say besides. Raises SourceError for a failure."""
        return iter(())

    def close(self) -> None:  # noqa: B027 (most stores hold nothing open)
        """Ends the connections."""

    @cached_property
    def keys(self) -> Keys:
        from tfknot_connectors.backends.keys import keys_for

        return keys_for(self.settings)

    def pages(self) -> Iterator[list[Listed]]:
        """The part of the listing that is watched."""
        for page in self.listing():
            yield [item for item in page if is_watched(self.settings, item.key)]

    def get(self, key: str, max_size: int, version_id: str | None = None) -> Content:
        """Reads a large object to its end only if its start could be a state's or a plan's."""
        with self.download(key, version_id) as download:
            head = b""
            if not self.holds_only_states and (download.size or 0) > min(_HEAD_BYTES, max_size):
                head = download.read(_HEAD_BYTES)
                check_start(head)
            return Content(head + download.read_all(max_size), download.modified_at, download.version_id)


def is_watched(source: "SourceSettings", key: str) -> bool:
    """A watched state's lock file is listed too, though never read."""
    key = key.removesuffix(LOCK_ENDING)
    return not _NEVER_WATCHED.search(key) and source.includes(key)


def check_start(data: bytes) -> None:
    if not tfknot.could_be_artifact(data[:_HEAD_BYTES]):
        raise NotAnArtifactError("this is not a Terraform state or plan")


def check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise LimitError(f"the object has {size / MIB:,.1f} MiB, and the limit is {max_size / MIB:,.1f} MiB")
