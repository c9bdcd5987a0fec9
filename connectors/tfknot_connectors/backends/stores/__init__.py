"""The stores, by the scheme of their URLs. Each file has a `StateSource` and its settings."""

import pkgutil
from collections import Counter
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, SecretStr, SerializeAsAny, ValidationInfo, field_validator, model_validator

from tfknot.model import StateLocator
from tfknot_connectors.backends.source import SourceSettings
from tfknot_connectors.fields import Positive, Section


class Store(NamedTuple):
    """A kind of state store, and where its code is."""

    settings: str
    """As `file:Class`. The file is imported when a URL names it, since SDKs are slow to import, or not installed."""
    extra: str = ""
    """The extra of tfknot that installs its SDK."""


STORES = {
    "": Store("folder:FolderSettings"),
    "s3": Store("s3:S3Settings"),
    "gs": Store("gcs:GcsSettings", extra="gcs"),
    "az": Store("azure:AzureSettings", extra="azure"),
    "tfe": Store("hcp_terraform:HcpTerraformSettings"),
    "gitlab": Store("gitlab:GitLabSettings"),
}


def settings_class(url: str) -> type[SourceSettings]:
    """Raises ValueError. The URL is not repeated, as it can hold a password or a signature."""
    scheme = url.partition("://")[0] if "://" in url else ""
    if scheme not in STORES or url.startswith("://"):
        schemes = ", ".join(f"{scheme}://" for scheme in STORES if scheme)
        raise ValueError(f"must be a local path, or start with one of {schemes}")
    store = STORES[scheme]
    try:
        found: type[SourceSettings] = pkgutil.resolve_name(f"{__name__}.{store.settings}")
    except ImportError:
        if not store.extra:
            raise
        raise ValueError(f"{scheme}:// needs its SDK: pip install 'tfknot[{store.extra}]'") from None
    return found


def source_settings(entry: Any) -> SourceSettings:
    """From a URL, or a mapping with one. The URL's scheme chooses the store."""
    if isinstance(entry, SourceSettings):
        return entry
    values = {"url": entry} if isinstance(entry, str) else entry
    url = values.get("url") if isinstance(values, dict) else None
    return settings_class(url if isinstance(url, str) else "").model_validate(values)


class PollingSettings(Section):
    """The sources to watch, and how often they are listed."""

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
