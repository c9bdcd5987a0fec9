"""An organization in HCP Terraform or Terraform Enterprise. A key is a workspace's name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec
import requests
from msgspec import Struct
from pydantic import SecretStr
from urllib3 import Retry

from tfknot.errors import InputError
from tfknot_connectors import web
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.base import Download, GoneError, Listed, ObjectVersion, SourceError, refusal
from tfknot_connectors.backends.source import SourceSettings, StateSource
from tfknot_connectors.errors import RemoteError
from tfknot_connectors.fields import secret_or_variable
from tfknot_connectors.logins import login_tokens, token_variable

T = TypeVar("T")

_READ_STATES = '"Read state versions"'
_READ_WORKSPACES = '"View all workspaces", or read access to each'
_RETRY = Retry(
    3,
    status_forcelist=(429, 502, 503, 504),
    backoff_factor=0.5,
    respect_retry_after_header=False,
    raise_on_status=False,
)


class HcpTerraformSettings(SourceSettings):
    """The settings of a source in HCP Terraform or Terraform Enterprise."""

    root_pattern = r"tfe://[\w.-]+(?::\d+)?/[\w-]+"
    url_advice = "must name a host and an organization, as in tfe://app.terraform.io/acme; `include` picks workspaces"
    takes_prefix = False
    hides_what_is_denied = True

    token: SecretStr | None = None

    def open(self) -> StateSource:
        return Organization(self)

    @classmethod
    def from_backend(cls, root: str, backend: BackendSettings) -> dict[str, Any]:
        """TFE_TOKEN names no host, so it is not sent to one that only a backend block names."""
        host = root.split("/")[2]
        token = backend.text("token") or _login_token(host)
        if not token and host not in ("app.terraform.io", os.environ.get("TFE_HOSTNAME")):
            raise _no_token(host)
        return {"token": token}

    def split_workspace(self, key: str) -> tuple[str, str]:
        return key, key


class _Attributes(Struct, rename="kebab"):
    """Only those that tfknot uses, of a workspace or a state version, so that no other can spoil an answer."""

    name: str = ""
    locked: bool | None = None
    permissions: dict[str, Any] | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    latest_change_at: datetime | None = None
    status: str | None = None
    hosted_state_download_url: str | None = None


class _Relationship(Struct):
    data: "_Resource | None" = None


class _Relationships(Struct, rename="kebab"):
    current_state_version: _Relationship | None = None


class _Resource(Struct):
    """A workspace or a state version."""

    id: str
    attributes: _Attributes = msgspec.field(default_factory=_Attributes)
    relationships: _Relationships = msgspec.field(default_factory=_Relationships)

    @property
    def current_version(self) -> str | None:
        current = self.relationships.current_state_version
        return current.data.id if current and current.data else None

    @property
    def hides_states(self) -> bool:
        return (self.attributes.permissions or {}).get("can-read-state-versions") is False

    @property
    def download_url(self) -> str | None:
        """None while a version is being uploaded, and once it was discarded or its data deleted."""
        return self.attributes.hosted_state_download_url if self.attributes.status in (None, "finalized") else None


class _One(Struct):
    data: _Resource


class _Page(Struct):
    data: list[dict[str, Any]]
    meta: dict[str, Any] = {}


class _NotFoundError(SourceError):
    """The API answers 404 both for what is not there and for what the token may not see."""


class Organization(StateSource):
    """Reads the states of one organization's workspaces."""

    settings: HcpTerraformSettings
    holds_only_states = True

    def __init__(self, settings: HcpTerraformSettings) -> None:
        super().__init__(settings)
        self._host, self._name = settings.root.split("/")[2:]
        self._api = f"{(settings.endpoint_url or _address(self._host)).rstrip('/')}/api/v2"
        self._organization = f"{self._api}/organizations/{self._name}"
        self._client = web.HttpClient(_RETRY)
        self._listed: dict[str, list[Listed]] = {}

    @cached_property
    def _token(self) -> str:
        own = secret_or_variable(self.settings.token)
        if not (token := own or _login_token(self._host) or secret_or_variable(None, "TFE_TOKEN")):
            raise _no_token(self._host)
        return token

    def _headers(self, url: str) -> dict[str, str]:
        """A state comes from a storage service, whose address is its own proof. That service gets no token."""
        is_own = web.is_same_origin(url, self._api) or web.is_same_origin(url, f"https://{self._host}")
        return {"Authorization": f"Bearer {self._token}"} if is_own else {}

    @contextmanager
    def _opened(self, url: str, permission: str) -> Iterator[requests.Response]:
        try:
            with self._client.opened(url, self._headers) as answer:
                if answer.status_code != 200:
                    error = refusal(answer.status_code, permission, self.settings.root)
                    raise _NotFoundError(str(error)) if answer.status_code == 404 else error
                yield answer
        except RemoteError as error:
            raise SourceError(str(error)) from None

    def _get(self, url: str, permission: str, kind: type[T]) -> T:
        with self._opened(url, permission) as answer:
            try:
                return msgspec.json.decode(answer.content, type=kind)
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise SourceError(f"{self._host} does not answer as HCP Terraform does") from None

    def _items(self, url: str, permission: str, query: dict[str, str]) -> Iterator[dict[str, Any]]:
        for number in count(1):
            paged = urlencode(query | {"page[number]": number, "page[size]": 100})
            page = self._get(f"{url}?{paged}", permission, _Page)
            yield from page.data
            if not page.data or not page.meta.get("pagination", {}).get("next-page"):
                return

    def listing(self) -> Iterator[list[Listed]]:
        found = {}
        for item in self._items(f"{self._organization}/workspaces", _READ_WORKSPACES, {}):
            if isinstance(name := (item.get("attributes") or {}).get("name"), str):
                try:
                    found[name] = _listed(name, msgspec.convert(item, _Resource))
                except msgspec.ValidationError:
                    # Its download then fails, which shows on this workspace alone.
                    found[name] = [Listed(name, "unreadable", 0, 0)]
        # Pages go by number, so a deletion during the listing moves another workspace onto a page already read.
        for name in self._listed.keys() - found.keys():
            try:
                found[name] = _listed(name, self._workspace(name))
            except GoneError:
                continue
            except (SourceError, InputError):
                found[name] = self._listed[name]
        self._listed = found
        yield [listed for own in found.values() for listed in own]

    def _workspace(self, name: str) -> _Resource:
        try:
            return self._get(f"{self._organization}/workspaces/{quote(name, safe='')}", _READ_WORKSPACES, _One).data
        except _NotFoundError:
            # A token that may not see the organization is no missing state.
            self._get(self._organization, _READ_WORKSPACES, _One)
            raise GoneError from None

    def _current_version(self, name: str) -> _Resource:
        workspace, denied = self._workspace(name), refusal(403, _READ_STATES, f"{self.settings.root}/{name}")
        if workspace.hides_states:
            raise denied
        try:
            return self._get(f"{self._api}/workspaces/{workspace.id}/current-state-version", _READ_STATES, _One).data
        except _NotFoundError:
            raise (denied if workspace.current_version else GoneError) from None

    def _older_version(self, version_id: str) -> _Resource:
        try:
            version = self._get(f"{self._api}/state-versions/{version_id}", _READ_STATES, _One).data
        except _NotFoundError:
            raise GoneError from None
        if not version.download_url:
            raise GoneError
        return version

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        version = self._older_version(version_id) if version_id else self._current_version(key)
        if not version.download_url:
            raise SourceError(f"the state of {self.settings.root}/{key} is still being saved, or its data was deleted")
        with self._opened(version.download_url, _READ_STATES) as answer:
            written_at = version.attributes.created_at.timestamp() if version.attributes.created_at else 0
            yield Download(*web.stream_of(answer), written_at, version.id)

    def versions(self, key: str) -> Iterator[ObjectVersion]:
        query = {"filter[organization][name]": self._name, "filter[workspace][name]": key}
        for item in self._items(f"{self._api}/state-versions", _READ_STATES, query):
            try:
                version = msgspec.convert(item, _Resource)
            except msgspec.ValidationError:
                continue
            if version.download_url and version.attributes.created_at:
                yield ObjectVersion(version.id, version.attributes.created_at.timestamp())

    def close(self) -> None:
        self._client.close()


def _listed(name: str, workspace: _Resource) -> list[Listed]:
    """One that was never applied is left out. One that the token may not read stays, so that the failure shows."""
    changed = workspace.attributes.latest_change_at or workspace.attributes.updated_at
    if workspace.hides_states:
        token = workspace.current_version or "denied"
    elif workspace.relationships.current_state_version and not workspace.current_version:
        return []
    else:
        token = workspace.current_version or str(changed)
    return Listed(name, token, 0, changed.timestamp() if changed else 0).with_lock(workspace.attributes.locked)


def _address(host: str) -> str:
    """TFE_ADDRESS, the variable of HashiCorp's SDKs, can give this host's scheme."""
    address = os.environ.get("TFE_ADDRESS", "")
    return address if urlsplit(address).netloc == host else f"https://{host}"


def _login_token(host: str) -> str | None:
    return login_tokens(os.environ).get(host.lower().removesuffix(":443"))


def _no_token(host: str) -> SourceError:
    return SourceError(
        f"no token for {host}: run `terraform login`, or set {token_variable(host)}. tfknot runs no credentials_helper"
    )
