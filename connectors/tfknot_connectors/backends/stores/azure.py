"""An Azure Blob Storage container, or a prefix in one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.storage.blob import BlobProperties, ContainerClient, ExponentialRetry
from pydantic import SecretStr

from tfknot.errors import EncryptedError, InputError
from tfknot.options import MIB
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.base import Download, GoneError, Listed, ObjectVersion, SourceError, refusal
from tfknot_connectors.backends.source import SourceSettings, StateSource
from tfknot_connectors.fields import secret_or_variable

_ROLE = "Storage Blob Data Reader (a SAS token needs read and list)"
_CLOUDS = {"usgovernment": "usgovcloudapi.net", "china": "chinacloudapi.cn"}
_SIGN_IN_HOSTS = {"usgovcloudapi.net": "login.microsoftonline.us", "chinacloudapi.cn": "login.chinacloudapi.cn"}
# An account without versioning has the backend's snapshots. Locking changes a blob's ETag, so only the content's
# hash is the same for a state and for the snapshot that is later taken of it.
_BY_HASH = "md5:"


class AzureSettings(SourceSettings):
    """The settings of a source in Azure Blob Storage."""

    root_pattern = r"az://[a-z0-9]+/[a-z0-9$-]+"
    url_advice = "must name an account and a container in lower case, as in az://account/container/prefix"

    access_key: SecretStr | None = None
    sas_token: SecretStr | None = None

    def open(self) -> StateSource:
        return self.open_as(BackendSettings())

    def open_as(self, backend: BackendSettings) -> StateSource:
        return Container(self, backend)

    @classmethod
    def from_backend(cls, root: str, backend: BackendSettings) -> dict[str, Any]:
        backend.refuse("metadata_host", "ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST")
        backend.refuse("endpoint", "ARM_ENDPOINT")
        backend.refuse("lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT")
        environment = (backend.text("environment", "ARM_ENVIRONMENT") or "public").lower()
        if not (cloud := _CLOUDS.get(environment)) and environment not in ("public", "global"):
            backend.refuse("environment", "ARM_ENVIRONMENT")
        endpoint = cloud and f"https://{root.split('/')[2]}.blob.core.{cloud}"
        return {
            "access_key": backend.text("access_key"),
            "sas_token": backend.text("sas_token"),
            "endpoint_url": endpoint,
        }

    def split_workspace(self, key: str) -> tuple[str, str]:
        base, _, workspace = key.rpartition("env:")
        return (workspace, base) if base and workspace and "/" not in workspace else ("default", key)


class Container(StateSource):
    """Reads the objects of one Azure storage container."""

    settings: AzureSettings
    downloads_in_threads = True

    def __init__(self, settings: AzureSettings, backend: BackendSettings) -> None:
        super().__init__(settings)
        self._backend = backend
        self._client: ContainerClient | None = None
        self._last_history: tuple[str, dict[str, BlobProperties]] = ("", {})

    @contextmanager
    def _calling(self) -> Iterator[ContainerClient]:
        try:
            self._client = self._client or _connect(self.settings, self._backend)
            yield self._client
        except AzureError as error:
            raise _translated(error, self.settings.root) from None

    def listing(self) -> Iterator[list[Listed]]:
        with self._calling() as container:
            for page in container.list_blobs(name_starts_with=self.settings.listing_prefix or None).by_page():
                yield [listed for blob in page for listed in _listed(blob)]

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        snapshot, version = None, version_id
        if version_id and version_id.startswith(_BY_HASH):
            snapshot, version = self._snapshot(key, version_id), None
        with self._calling() as container:
            stream = container.get_blob_client(key, snapshot=snapshot).download_blob(version_id=version)
            written = stream.properties.last_modified.timestamp()
            version_id = version_id or _version_id(stream.properties)
            yield Download(lambda count: stream.read(-1 if count is None else count), stream.size, written, version_id)

    def _snapshot(self, key: str, version_id: str) -> str | None:
        """None is the blob itself."""
        listed_key, history = self._last_history
        blob = history.get(version_id) if listed_key == key else None
        if not (blob and blob.snapshot) and not (blob := self._history(key).get(version_id)):
            raise GoneError
        return blob.snapshot

    def versions(self, key: str) -> Iterator[ObjectVersion]:
        for version_id, blob in self._history(key).items():
            yield ObjectVersion(version_id, blob.last_modified.timestamp())

    def _history(self, key: str) -> dict[str, BlobProperties]:
        """Newest first."""
        with self._calling() as container:
            # An account with a hierarchical namespace refuses to list versions, so the blob is asked first.
            versioned = container.get_blob_client(key).get_blob_properties().version_id
            blobs = container.list_blobs(name_starts_with=key, include=["versions" if versioned else "snapshots"])
            own = list(takewhile(lambda blob: blob.name == key, blobs))
        # Ids of versions and snapshots are timestamps. The blob itself has neither, and is the newest.
        own.sort(key=lambda blob: blob.version_id or blob.snapshot or "now", reverse=True)
        history: dict[str, BlobProperties] = {}
        for blob in own:
            if version_id := _version_id(blob):
                history.setdefault(version_id, blob)
        self._last_history = key, history
        return history

    def close(self) -> None:
        if self._client:
            self._client.close()


def _content_hash(blob: BlobProperties) -> str | None:
    md5 = blob.content_settings.content_md5
    return _BY_HASH + md5.hex() if md5 else None


def _version_id(blob: BlobProperties) -> str | None:
    return blob.version_id or _content_hash(blob)


def _listed(blob: BlobProperties) -> list[Listed]:
    listed = Listed(blob.name, _content_hash(blob) or blob.etag, blob.size, blob.last_modified.timestamp())
    return listed.with_lock(blob.lease.status == "locked")


def _connect(settings: AzureSettings, backend: BackendSettings) -> ContainerClient:
    account, container = settings.root.split("/")[2:]
    options: dict[str, Any] = {
        # The SDK's first pause is 15 seconds, and its first request takes 32 MiB of a blob that may be no state.
        "retry_policy": ExponentialRetry(initial_backoff=0, increment_base=1, retry_total=2, random_jitter_range=1),
        "max_single_get_size": 4 * MIB,
        "connection_timeout": 5,
        "read_timeout": 30,
    }
    connection = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").strip()
    has_own = settings.access_key or settings.sas_token or settings.endpoint_url
    try:
        if not has_own and f"AccountName={account}" in connection.split(";"):
            return ContainerClient.from_connection_string(connection, container, **options)
        endpoint = settings.endpoint_url or f"https://{account}.blob.core.windows.net"
        return ContainerClient(endpoint, container, _credential(settings, account, backend), **options)
    except ValueError:
        raise SourceError("the Azure connection string, endpoint_url or credentials are not valid") from None


def _credential(settings: AzureSettings, account: str, backend: BackendSettings) -> Any:
    """The source's own settings, then the backend's variables, then an identity."""
    key = None if settings.sas_token else secret_or_variable(settings.access_key, "ARM_ACCESS_KEY")
    if key:
        return {"account_name": account, "account_key": key}
    if token := secret_or_variable(settings.sas_token, "ARM_SAS_TOKEN"):
        return token
    from tfknot_connectors.backends.azure_identity import identity_of

    cloud = (settings.endpoint_url or "").rstrip("/").rpartition(".blob.core.")[2]
    return identity_of(backend, _SIGN_IN_HOSTS.get(cloud))


def _translated(error: AzureError, root: str) -> Exception:
    status = error.status_code if isinstance(error, HttpResponseError) else None
    match getattr(error, "error_code", None):
        case "BlobNotFound":
            return GoneError()
        case "BlobArchived" | "BlobBeingRehydrated":
            return InputError("the blob is archived: rehydrate it first")
        case "BlobUsesCustomerSpecifiedEncryption":
            return EncryptedError("it is encrypted with a customer-provided key, which tfknot cannot send to Azure")
        case "AuthenticationFailed":
            status = 401
    if isinstance(error, ClientAuthenticationError) and not status:
        return SourceError("no usable Azure credentials: use a workload identity, or a valid access_key or sas_token")
    return refusal(status, _ROLE, root)
