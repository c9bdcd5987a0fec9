"""A Google Cloud Storage bucket, or a prefix in one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests
from google.api_core import exceptions
from google.auth import default, impersonated_credentials
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError
from google.cloud.storage import Blob, Bucket, Client
from google.cloud.storage.exceptions import DataCorruption
from google.cloud.storage.retry import DEFAULT_RETRY
from google.oauth2 import credentials as tokens
from google.oauth2 import service_account
from pydantic import SecretStr
from urllib3.exceptions import HTTPError

from tfknot.errors import EncryptedError
from tfknot.text import to_text
from tfknot_connectors.backends.backend_settings import BackendSettings, with_scheme
from tfknot_connectors.backends.base import (
    LOCK_ENDING,
    Download,
    GoneError,
    Listed,
    ObjectVersion,
    SourceError,
    refusal,
)
from tfknot_connectors.backends.source import SourceSettings, StateSource
from tfknot_connectors.fields import EncryptionKey, key_bytes, secret_or_variable

# The SDK would go on retrying for two minutes.
_PATIENCE: dict[str, Any] = {"retry": DEFAULT_RETRY.with_timeout(5), "timeout": (5, 30)}
_LISTED_FIELDS = "items(name,generation,size,timeCreated),nextPageToken"
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GcsSettings(SourceSettings):
    """The settings of a source in Google Cloud Storage."""

    url_advice = "must name a bucket, as in gs://bucket/prefix"

    credentials: SecretStr | None = None
    access_token: SecretStr | None = None
    impersonate_service_account: str | None = None
    impersonate_service_account_delegates: tuple[str, ...] = ()
    encryption_key: EncryptionKey | None = None

    def open(self) -> StateSource:
        return GcsBucket(self)

    @classmethod
    def from_backend(cls, root: str, backend: BackendSettings) -> dict[str, Any]:
        if backend.text("universe_domain", "GOOGLE_BACKEND_UNIVERSE_DOMAIN") != "googleapis.com":
            backend.refuse("universe_domain", "GOOGLE_BACKEND_UNIVERSE_DOMAIN")
        endpoint = backend.text(
            "storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"
        )
        # Each of these two is the key itself, or the path of its file.
        account_key = backend.text("credentials", "GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS")
        if account_key and not account_key.startswith("{"):
            account_key = str(backend.path(account_key))
        state_key = backend.text("encryption_key", "GOOGLE_ENCRYPTION_KEY")
        if state_key and not key_bytes(state_key):
            state_key = to_text(backend.file("encryption_key", "GOOGLE_ENCRYPTION_KEY") or b"")
        return {
            "endpoint_url": endpoint and with_scheme(endpoint.partition("/storage/v1")[0]),
            "access_token": backend.text("access_token"),
            "credentials": account_key,
            "encryption_key": state_key,
            "impersonate_service_account": backend.text("impersonate_service_account"),
            "impersonate_service_account_delegates": backend.texts("impersonate_service_account_delegates"),
        }

    def split_workspace(self, key: str) -> tuple[str, str]:
        name = key.rpartition("/")[2]
        is_state = name.endswith(".tfstate") and name != "terraform.tfstate"
        return name.removesuffix(".tfstate") if is_state else "default", key


class GcsBucket(StateSource):
    """Reads the objects of one Google Cloud Storage bucket."""

    settings: GcsSettings
    downloads_in_threads = True
    _client: Client | None = None

    @contextmanager
    def _calling(self, permission: str) -> Iterator[Bucket]:
        root = self.settings.root
        try:
            if not self._client:
                options = {"api_endpoint": self.settings.endpoint_url}
                self._client = Client(project=None, credentials=_credentials(self.settings), client_options=options)
            yield self._client.bucket(root.removeprefix("gs://"))
        except exceptions.GoogleAPICallError as error:
            raise refusal(error.code, permission, root) from None
        except DefaultCredentialsError:
            raise SourceError(
                "no Google credentials: set GOOGLE_APPLICATION_CREDENTIALS, or use a workload identity"
            ) from None
        except GoogleAuthError:
            raise SourceError(
                "the Google credentials are wrong or have expired, or may not impersonate the account"
            ) from None
        except (exceptions.RetryError, requests.RequestException, HTTPError, DataCorruption):
            raise refusal(None, permission, root) from None

    def listing(self) -> Iterator[list[Listed]]:
        with self._calling("storage.objects.list") as bucket:
            blobs = bucket.list_blobs(prefix=self.settings.listing_prefix, fields=_LISTED_FIELDS, **_PATIENCE)
            for page in blobs.pages:
                yield [Listed(_key(blob), str(blob.generation), blob.size, _written(blob)) for blob in page]

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        with self._calling("storage.objects.get") as bucket:
            blob = bucket.get_blob(key, generation=int(version_id) if version_id else None, **_PATIENCE)
            if not blob:
                # A missing bucket looks the same, and must not pass for a workspace that was never applied.
                with suppress(exceptions.Forbidden):
                    list(bucket.list_blobs(prefix=key, max_results=1, **_PATIENCE))
                raise GoneError
            if encrypted := "customerEncryption" in blob._properties:
                blob.encryption_key = self._encryption_key()
            try:
                yield Download(_Ranges(blob).read, blob.size, _written(blob), str(blob.generation))
            except exceptions.NotFound:
                raise GoneError from None
            except exceptions.BadRequest:
                if encrypted:
                    raise EncryptedError("it is encrypted with another key than the source's encryption_key") from None
                raise

    def _encryption_key(self) -> bytes:
        key = secret_or_variable(self.settings.encryption_key, "GOOGLE_ENCRYPTION_KEY")
        if not key or not (raw := key_bytes(key)):
            raise EncryptedError(
                "it is encrypted with a customer-supplied key: set the source's encryption_key or "
                "GOOGLE_ENCRYPTION_KEY, to 32 bytes in base64"
            )
        return raw

    def versions(self, key: str) -> Iterator[ObjectVersion]:
        with self._calling("storage.objects.list") as bucket:
            blobs = bucket.list_blobs(prefix=key, versions=True, fields=_LISTED_FIELDS, **_PATIENCE)
            own = [blob for blob in blobs if blob.name == key]
        for blob in sorted(own, key=lambda blob: (_written(blob), blob.generation), reverse=True):
            yield ObjectVersion(str(blob.generation), _written(blob))

    def close(self) -> None:
        if self._client:
            self._client.close()


class _Ranges:
    """Reads a blob in parts. Each request names the generation, so the parts belong together."""

    def __init__(self, blob: Blob) -> None:
        self._blob = blob
        self._position = 0

    def read(self, count: int | None) -> bytes:
        if self._position >= self._blob.size:
            return b""
        end = None if count is None else self._position + count - 1
        start = self._position if self._position or count else None
        data: bytes = self._blob.download_as_bytes(start=start, end=end, raw_download=True, **_PATIENCE)
        self._position += len(data)
        return data


def _key(blob: Blob) -> str:
    """The backend locks `prod.tfstate` with `prod.tflock`."""
    name: str = blob.name
    return name.removesuffix(LOCK_ENDING) + ".tfstate" + LOCK_ENDING if name.endswith(LOCK_ENDING) else name


def _written(blob: Blob) -> float:
    return float(blob.time_created.timestamp())


def _credentials(settings: GcsSettings) -> Any:
    """In the backend's own order."""
    if os.environ.get("STORAGE_EMULATOR_HOST") and not settings.endpoint_url:
        return AnonymousCredentials()
    found: Any
    if token := secret_or_variable(settings.access_token, "GOOGLE_OAUTH_ACCESS_TOKEN"):
        found = tokens.Credentials(token)
    elif key := secret_or_variable(settings.credentials, "GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"):
        found = _service_account(key)
    elif os.environ.get("STORAGE_EMULATOR_HOST"):
        found = AnonymousCredentials()
    else:
        found, _ = default(_SCOPES)
    account = (
        settings.impersonate_service_account
        or os.environ.get("GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT")
        or os.environ.get("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT")
    )
    delegates = list(settings.impersonate_service_account_delegates)
    return impersonated_credentials.Credentials(found, account, _SCOPES, delegates) if account else found


def _service_account(key_or_path: str) -> Any:
    try:
        key = key_or_path if key_or_path.startswith("{") else Path(key_or_path).expanduser().read_bytes()
        return service_account.Credentials.from_service_account_info(json.loads(key), scopes=_SCOPES)
    except (OSError, ValueError, AttributeError):
        raise SourceError(
            "`credentials` or GOOGLE_CREDENTIALS must be a service account's JSON key, or its path; "
            "name any other kind of file in GOOGLE_APPLICATION_CREDENTIALS"
        ) from None
