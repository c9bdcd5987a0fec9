"""An organization in HCP Terraform or Terraform Enterprise. A key is a workspace's name."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr, ValidationError
from pytfe import TFEClient, TFEConfig
from pytfe.errors import NotFound, TFEError
from pytfe.models.state_version import StateVersionListOptions
from pytfe.models.workspace import Workspace

from tfknot_workers.settings.fields import secret_or_variable
from tfknot_workers.settings.sources import SourceSettings
from tfknot_workers.sources.backend_settings import BackendSettings
from tfknot_workers.sources.base import LOCK_ENDING, Download, GoneError, Listed, Source, SourceError, Version, refusal

_READ_STATES = '"Read state versions"'
_READ_WORKSPACES = '"View all workspaces", or read access to each'


class HcpTerraformSettings(SourceSettings):
    root_pattern = r"tfe://[\w.-]+(?::\d+)?/[\w-]+"
    url_advice = "must name a host and an organization, as in tfe://app.terraform.io/acme; `include` picks workspaces"
    takes_prefix = False

    token: SecretStr | None = None

    def open(self) -> Source:
        return Organization(self)

    @classmethod
    def from_backend(cls, root: str, backend: BackendSettings) -> dict[str, Any]:
        """TFE_TOKEN names no host, so it is not sent to one that only a backend block names."""
        host = root.split("/")[2]
        token = backend.get("token") or _engine_token(host)
        if not token and host not in ("app.terraform.io", os.environ.get("TFE_HOSTNAME")):
            raise SourceError(f"no token for {host}: run `terraform login`, or set {_token_variable(host)}")
        return {"token": token}

    def split_workspace(self, key: str) -> tuple[str, str]:
        return key, key


class Organization(Source):
    settings: HcpTerraformSettings
    holds_only_states = True

    def __init__(self, settings: HcpTerraformSettings) -> None:
        super().__init__(settings)
        self._host, self._name = settings.root.split("/")[2:]
        self._listed: set[str] = set()

    @cached_property
    def _client(self) -> TFEClient:
        settings = self.settings
        token = secret_or_variable(settings.token) or _engine_token(self._host) or secret_or_variable(None, "TFE_TOKEN")
        if not token:
            raise SourceError(f"no token for {self._host}: set the source's token, or {_token_variable(self._host)}")
        # With no bundle named, the HTTP library reads SSL_CERT_FILE itself.
        return TFEClient(
            TFEConfig(address=settings.endpoint_url or _address(self._host), token=token, max_retries=3, ca_bundle=None)
        )

    @contextmanager
    def _calling(self, permission: str, resource: str) -> Iterator[TFEClient]:
        try:
            yield self._client
        except TFEError as error:
            raise refusal(error.status, permission, resource) from None
        except (ValidationError, json.JSONDecodeError, KeyError):
            raise SourceError(f"{self._host} does not answer as HCP Terraform does") from None

    def listing(self) -> Iterator[list[Listed]]:
        with self._calling(_READ_WORKSPACES, self.settings.root) as client:
            found = {workspace.name or "": workspace for workspace in client.workspaces.list(self._name)}
        # Pages go by number, so a deletion during the listing moves another workspace onto a page already read.
        for name in self._listed - found.keys():
            with suppress(GoneError):
                found[name] = self._workspace(name)
        self._listed = set(found)
        yield [listed for name, workspace in found.items() for listed in _listed(name, workspace)]

    def _workspace(self, name: str) -> Workspace:
        with self._calling(_READ_WORKSPACES, self.settings.root) as client:
            try:
                return client.workspaces.read(name, organization=self._name)
            except NotFound:
                # The API also answers 404 to a token that may not see the organization. That is no missing state.
                client.organizations.read(self._name)
                raise GoneError from None

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        resource = f"{self.settings.root}/{key}"
        if not version_id:
            workspace = self._workspace(key)
            if _is_denied(workspace):
                raise refusal(403, _READ_STATES, resource)
            if not workspace.current_state_version:
                raise GoneError
            version_id = workspace.current_state_version.id
        with self._calling(_READ_STATES, resource) as client:

            @cache
            def body() -> BytesIO:
                return BytesIO(client.state_versions.download(version_id))

            try:
                version = client.state_versions.read(version_id)
                yield Download(lambda count: body().read(count), version.size, _seconds(version.created_at), version_id)
            except NotFound:
                raise GoneError from None

    def versions(self, key: str) -> Iterator[Version]:
        options = StateVersionListOptions.model_validate({"organization": self._name, "workspace": key})
        with self._calling(_READ_STATES, f"{self.settings.root}/{key}") as client:
            for version in client.state_versions.list(options):
                if version.hosted_state_download_url:
                    yield Version(version.id, _seconds(version.created_at))

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()


def _is_denied(workspace: Workspace) -> bool:
    permissions = workspace.permissions.model_dump(by_alias=True) if workspace.permissions else {}
    return permissions.get("can-read-state-versions") is False


def _listed(name: str, workspace: Workspace) -> Iterator[Listed]:
    """One that was never applied is left out. One that the token may not read stays, so that the failure shows."""
    if not workspace.current_state_version and not _is_denied(workspace):
        return
    token = workspace.current_state_version.id if workspace.current_state_version else "denied"
    listed = Listed(name, token, 0, _seconds(workspace.latest_change_at or workspace.updated_at))
    yield listed
    if workspace.locked:
        yield listed._replace(key=name + LOCK_ENDING)


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0


def _address(host: str) -> str:
    """TFE_ADDRESS, the SDK's own variable, can give this host's scheme."""
    address = os.environ.get("TFE_ADDRESS", "")
    return address if urlsplit(address).netloc == host else f"https://{host}"


def _token_variable(host: str) -> str:
    return "TF_TOKEN_" + host.replace("-", "__").replace(".", "_")


def _engine_token(host: str) -> str | None:
    """Where Terraform itself looks: a variable named after the host, then what `terraform login` saved."""
    if token := secret_or_variable(None, _token_variable(host), "TF_TOKEN_" + host.replace(".", "_")):
        return token
    with suppress(OSError, RuntimeError, ValueError, LookupError, TypeError):
        saved = json.loads(Path("~/.terraform.d/credentials.tfrc.json").expanduser().read_bytes())
        return str(saved["credentials"][host]["token"])
    return None
