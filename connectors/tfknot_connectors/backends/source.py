"""A source of states and plans, and the settings that all sources share. A store's own are in its file in `stores`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from tfknot.model import StateLocator
from tfknot.options import Keys
from tfknot_connectors.backends.base import (
    HEAD_BYTES,
    LOCK_ENDING,
    Content,
    Download,
    Listed,
    ObjectVersion,
    check_start,
)
from tfknot_connectors.fields import Patterns, Section, WebUrl, holds, matches, one_or_many
from tfknot_connectors.placeholders import PLACEHOLDER

if TYPE_CHECKING:
    from tfknot_connectors.backends.aws import AwsAccess
    from tfknot_connectors.backends.backend_settings import BackendSettings

_NEVER_WATCHED = re.compile(r"(\.tfstate(\.\d+)?\.backup|\.lock\.info|/)$")


class PlanKey(Section):
    """Ties plans that do not name their state to a workspace."""

    plan: str
    state: str
    source: str | None = None

    @model_validator(mode="after")
    def _placeholders_agree(self) -> Self:
        if unknown := set(PLACEHOLDER.findall(self.state)) - set(PLACEHOLDER.findall(self.plan)):
            raise ValueError(f"state uses {{{min(unknown)}}}, which plan does not have")
        return self


class SourceSettings(Section):
    """A source's URL is a root, such as a bucket, and then a prefix. A key is what follows the root."""

    root_pattern: ClassVar[str] = r"[a-z][a-z0-9+]*://[\w.-]+"
    url_advice: ClassVar[str] = "must name a bucket, as in scheme://bucket/prefix"
    takes_prefix: ClassVar[bool] = True
    hides_what_is_denied: ClassVar[bool] = False
    """A state that the credentials may not see looks like one that is not there."""

    url: str
    name: str = Field(default_factory=lambda fields: fields.get("url", ""), min_length=1)
    include: Patterns = ()
    exclude: Patterns = ()
    endpoint_url: WebUrl | None = None
    backfill_versions: int = Field(default=50, ge=0)
    plan_keys: tuple[PlanKey, ...] = ()
    passphrases: Annotated[tuple[SecretStr, ...], BeforeValidator(one_or_many)] = ()

    # OpenTofu can encrypt with AWS KMS in any store, so every source takes the way into AWS.
    kms: bool = False
    region: str | None = None
    profile: str | None = None
    role_arn: Annotated[str, Field(pattern=r"^arn:[\w-]+:iam:.*:role/.+")] | None = None
    external_id: str | None = None

    @abstractmethod
    def open(self) -> "StateSource":
        """Makes no request yet, and does not fail."""

    def open_as(self, backend: "BackendSettings") -> "StateSource":
        """For a store whose backend can say more of the server and the identity than a source's settings can."""
        return self.open()

    @classmethod
    def from_backend(cls, root: str, backend: "BackendSettings") -> dict[str, Any]:
        """The settings that reach a state as a backend block with these arguments would."""
        return {}

    @classmethod
    def split_object_url(cls, url: str) -> tuple[str, str]:
        """The URL of a source that holds this one object, and the object's key there."""
        root = re.match(rf"({cls.root_pattern})/", url)
        return (root[1], url[root.end() :]) if root else (url, "")

    @classmethod
    def clean_url(cls, url: str) -> str:
        if not re.fullmatch(cls.root_pattern + ("(/.*)?" if cls.takes_prefix else "/?"), url):
            raise ValueError(cls.url_advice)
        return url.rstrip("/")

    @field_validator("url")
    @classmethod
    def _valid_url(cls, url: str) -> str:
        return cls.clean_url(url)

    @field_validator("endpoint_url")
    @classmethod
    def _holds_no_secret(cls, url: str | None) -> str | None:
        """It is stored for the workers, and the SDKs quote it in their errors."""
        if url and re.search(r"^\w+://[^/]*@|\?", url):
            raise ValueError("must have no user, password or query: give a token or key in the store's own setting")
        return url

    @property
    def root(self) -> str:
        return self.split_object_url(self.url)[0] if self.takes_prefix else self.url

    @property
    def prefix(self) -> str:
        return self.split_object_url(self.url)[1] if self.takes_prefix else ""

    @property
    def event_queue(self) -> str | None:
        """Where this source hears of changes between polls. Sources may share one."""
        return None

    @property
    def listing_prefix(self) -> str:
        """A prefix is a folder, unless it names one state."""
        return self.prefix if not self.prefix or self.prefix.endswith(".tfstate") else f"{self.prefix}/"

    def split_workspace(self, key: str) -> tuple[str, str]:
        """The Terraform workspace's name, and the key without it."""
        return "default", key

    def relative(self, key: str) -> str:
        return self.split_workspace(key)[1].removeprefix(f"{self.prefix}/")

    def includes(self, key: str) -> bool:
        if not self.include and not self.exclude:
            return True
        spellings = {key, self.relative(key)}
        included = not self.include or any(matches(spelling, self.include) for spelling in spellings)
        return included and not any(matches(spelling, self.exclude) for spelling in spellings)

    def key_of(self, locator: StateLocator) -> str | None:
        """The key that this state has here, if it exists. None if it lies outside this source."""
        spellings = (locator.key, self.split_workspace(locator.key)[1])
        inside = locator.root == self.root and any(key.startswith(self.listing_prefix) for key in spellings)
        return locator.key if inside else None

    def aws_access(self, **endpoints: str | None) -> "AwsAccess":
        # botocore is slow to import, and most stores do without it.
        from tfknot_connectors.backends.aws import AwsAccess, IamRole

        roles = [IamRole(self.role_arn, {"ExternalId": self.external_id})] if self.role_arn else []
        return AwsAccess(self.region, endpoints=endpoints, roles=roles, session_variables={"profile": self.profile})

    def decryption_keys(self) -> Keys:
        """The ways to open what OpenTofu encrypted."""
        passphrases = tuple(passphrase.get_secret_value() for passphrase in self.passphrases)
        if not self.kms:
            return Keys(passphrases=passphrases)
        from tfknot_connectors.backends.aws import AwsClient, kms_decrypt

        return Keys(passphrases=passphrases, kms_decrypt=partial(kms_decrypt, AwsClient(self.aws_access(), "kms")))

    def without_secrets(self) -> dict[str, Any]:
        fields = type(self).model_fields
        secrets = {name for name, field in fields.items() if holds(field.annotation, SecretStr)} | {"external_id"}
        return self.model_dump(mode="json", exclude=secrets)


class S3LayoutSettings(SourceSettings):
    """For a store whose keys are the S3 backend's or the local backend's. A folder may be a copy of a bucket."""

    workspace_key_prefix: str | None = "env:"

    def aws_access(self, **endpoints: str | None) -> "AwsAccess":
        # An S3-compatible server, such as MinIO, answers STS calls at its own address.
        has_own_sts = self.role_arn and ".amazonaws." not in (self.endpoint_url or "")
        return super().aws_access(**endpoints, sts=self.endpoint_url if has_own_sts else None)

    def split_workspace(self, key: str) -> tuple[str, str]:
        prefix = re.escape((self.workspace_key_prefix or "").strip("/"))
        if prefix and (match := re.fullmatch(rf"(?:.*/)??{prefix}/([^/]+)/(.+)", key, re.DOTALL)):
            return match[1], match[2]
        local = re.search(r"(?:^|/)terraform\.tfstate\.d/([^/]+)/", key)
        return local[1] if local else "default", key


class StateSource(ABC):
    """A store gives `listing` and `download`, and `versions` if it keeps history. They raise SourceError."""

    holds_only_states = False
    downloads_in_threads = False
    """Its listing gives sizes and its client is thread-safe, so a scan may download several objects at once."""

    def __init__(self, settings: SourceSettings) -> None:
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
        return self.settings.decryption_keys()

    def pages(self) -> Iterator[list[Listed]]:
        """The part of the listing that is watched."""
        for page in self.listing():
            yield [item for item in page if is_watched(self.settings, item.key)]

    def get(self, key: str, max_size: int, version_id: str | None = None) -> Content:
        """Reads a large object to its end only if its start could be a state's or a plan's."""
        with self.download(key, version_id) as download:
            head = b""
            if not self.holds_only_states and (download.size or 0) > min(HEAD_BYTES, max_size):
                head = download.read(HEAD_BYTES)
                check_start(head)
            return Content(head + download.read_all(max_size), download.modified_at, download.version_id)


def is_watched(source: SourceSettings, key: str) -> bool:
    """A watched state's lock file is listed too, though never read."""
    key = key.removesuffix(LOCK_ENDING)
    return not _NEVER_WATCHED.search(key) and source.includes(key)
