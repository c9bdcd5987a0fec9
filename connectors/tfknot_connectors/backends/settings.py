"""The settings that all sources share. A store's own are in its file, under sources/stores."""

import re
from abc import abstractmethod
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, SecretStr, SerializeAsAny, ValidationInfo, field_validator, model_validator

from tfknot.model import StateLocator
from tfknot_connectors.backends.stores import settings_class
from tfknot_connectors.fields import Patterns, Positive, Section, WebUrl, holds, matches, one_or_many

if TYPE_CHECKING:
    from tfknot_connectors.backends.backend_settings import BackendSettings
    from tfknot_connectors.backends.base import Source

PLACEHOLDER = re.compile(r"\{(\w+)\}")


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
    def open(self) -> "Source":
        """Makes no request yet, and does not fail."""

    def open_as(self, backend: "BackendSettings") -> "Source":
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
    def sts_endpoint(self) -> str | None:
        """Where `role_arn` is assumed, if not in AWS itself."""
        return None

    @property
    def aws_keys(self) -> tuple[str | None, str | None, str | None]:
        """An access key, a secret key and a session token, in place of those that the SDK would find."""
        return None, None, None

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

    def without_secrets(self) -> dict[str, Any]:
        fields = type(self).model_fields
        secrets = {name for name, field in fields.items() if holds(field.annotation, SecretStr)} | {"external_id"}
        return self.model_dump(mode="json", exclude=secrets)


class S3LayoutSettings(SourceSettings):
    """For a store whose keys are the S3 backend's or the local backend's. A folder may be a copy of a bucket."""

    workspace_key_prefix: str | None = "env:"

    @property
    def sts_endpoint(self) -> str | None:
        """An S3-compatible server, such as MinIO, answers STS calls at its own address."""
        return None if ".amazonaws." in (self.endpoint_url or "") else self.endpoint_url

    def split_workspace(self, key: str) -> tuple[str, str]:
        prefix = re.escape((self.workspace_key_prefix or "").strip("/"))
        if prefix and (match := re.fullmatch(rf"(?:.*/)??{prefix}/([^/]+)/(.+)", key, re.DOTALL)):
            return match[1], match[2]
        local = re.search(r"(?:^|/)terraform\.tfstate\.d/([^/]+)/", key)
        return local[1] if local else "default", key


def source_settings(entry: Any) -> SourceSettings:
    """From a URL, or a mapping with one. The URL's scheme chooses the store."""
    if isinstance(entry, SourceSettings):
        return entry
    values = {"url": entry} if isinstance(entry, str) else entry
    url = values.get("url") if isinstance(values, dict) else None
    return settings_class(url if isinstance(url, str) else "").model_validate(values)


class PollingSettings(Section):
    passphrase: SecretStr | None = None
    sources: tuple[Annotated[SerializeAsAny[SourceSettings], BeforeValidator(source_settings)], ...] = ()
    poll_interval: Positive = 60
    settle_seconds: float = Field(default_factory=lambda fields: 10 * fields.get("poll_interval", 0), ge=0)

    @field_validator("sources")
    @classmethod
    def _share_passphrase(cls, sources: tuple[SourceSettings, ...], info: ValidationInfo) -> tuple[SourceSettings, ...]:
        shared = [passphrase] if (passphrase := info.data.get("passphrase")) else []
        return tuple(source.model_copy(update={"passphrases": (*source.passphrases, *shared)}) for source in sources)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for name, count in Counter(source.name for source in self.sources).items():
            if count > 1:
                raise ValueError(f"two sources are named {name!r}: give each its own name")
        return self

    def source(self, name: str) -> SourceSettings | None:
        return next((source for source in self.sources if source.name == name), None)

    def places_of(self, locator: StateLocator) -> list[tuple[str, str]]:
        """The name of each source that would watch this state, with its key there. The state may not exist."""
        keys = ((source, source.key_of(locator)) for source in self.sources)
        return [(source.name, key) for source, key in keys if key and source.includes(key)]
