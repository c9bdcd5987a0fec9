"""The stores, by the scheme of their URLs. Each file has a `Source` and its settings; docs/extending.md shows one."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tfknot_connectors.backends.settings import SourceSettings


class Store(NamedTuple):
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


def settings_class(url: str) -> "type[SourceSettings]":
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
