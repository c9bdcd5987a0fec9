"""The states that GitLab keeps for one project. A key is a state's name."""

import base64
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import requests
from pydantic import SecretStr
from urllib3 import Retry

from tfknot.model import StateLocator
from tfknot_connectors import web
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.base import Download, GoneError, Listed, ObjectVersion, SourceError, refusal
from tfknot_connectors.backends.source import SourceSettings, StateSource
from tfknot_connectors.errors import RemoteError
from tfknot_connectors.fields import PositiveInt, secret_or_variable

_PERMISSION = "the Developer role with the scope read_api"
_RETRY = Retry(
    2, status_forcelist=(502, 504), raise_on_status=False, allowed_methods=None, respect_retry_after_header=False
)
_STATE = "id name lockedAt deletedAt latestVersion { serial createdAt }"
_PAGE = "pageInfo { hasNextPage endCursor }"
_STATES = f"""query($path: ID!, $after: String) {{ project(fullPath: $path) {{
    terraformStates(first: 100, after: $after) {{ nodes {{ {_STATE} }} {_PAGE} }} }} }}"""
_ONE_STATE = f"""query($path: ID!, $name: String!) {{ project(fullPath: $path) {{
    terraformState(name: $name) {{ {_STATE} }} }} }}"""
_VERSIONS = f"""query($path: ID!, $name: String!, $after: String) {{ project(fullPath: $path) {{
    terraformState(name: $name) {{ versions(first: 100, after: $after) {{
    nodes {{ serial createdAt }} {_PAGE} }} }} }} }}"""


class GitLabSettings(SourceSettings):
    """The settings of a source whose states GitLab manages."""

    root_pattern = r"gitlab://[\w.-]+(?::\d+)?(?:/[\w.-]+)+"
    url_advice = "must name a host and a project, as in gitlab://gitlab.com/group/project"
    takes_prefix = False

    token: SecretStr | None = None
    username: str | None = None
    project_id: PositiveInt | None = None

    def open(self) -> StateSource:
        return Project(self)

    @classmethod
    def from_backend(cls, root: str, backend: BackendSettings) -> dict[str, Any]:
        """GITLAB_TOKEN and the job's token are sent only to their own host."""
        host = root.split("/")[2]
        backend.skip("headers")
        backend.skip("skip_cert_verification")
        backend.skip("client_ca_certificate_pem", "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM")
        backend.skip("client_certificate_pem", "TF_HTTP_CLIENT_CERTIFICATE_PEM")
        address = urlsplit(backend.text("address") or f"https://{host}")
        username = backend.text("username", "TF_HTTP_USERNAME") or unquote(address.username or "tfknot")
        token = backend.text("password", "TF_HTTP_PASSWORD") or unquote(address.password or "") or None
        if not token and _job_server(host):
            username, token = "gitlab-ci-token", secret_or_variable(None, "CI_JOB_TOKEN")
        if not token and host not in ("gitlab.com", os.environ.get("GITLAB_HOST")):
            raise SourceError(f"no token for {host}: set TF_HTTP_USERNAME and TF_HTTP_PASSWORD")
        endpoint = f"{address.scheme}://{host}{address.path.partition('/api/v4/')[0]}"
        return {"username": username, "token": token, "endpoint_url": endpoint}

    @classmethod
    def split_object_url(cls, url: str) -> tuple[str, str]:
        project, _, name = url.rpartition("/")
        return project, name

    def key_of(self, locator: StateLocator) -> str | None:
        """A backend's address has the project's number more often than its path."""
        by_number = f"gitlab://{self.url.split('/')[2]}/{self.project_id}"
        return locator.key if locator.root.lower() in (self.url.lower(), by_number.lower()) else None


class _UnknownFieldError(SourceError):
    """This GitLab is older than a field of the query."""


class Project(StateSource):
    """Reads the states of one GitLab project."""

    settings: GitLabSettings
    holds_only_states = True

    def __init__(self, settings: GitLabSettings) -> None:
        super().__init__(settings)
        self._host, project = settings.url.split("/", 3)[2:]
        self._server = (settings.endpoint_url or _job_server(self._host) or f"https://{self._host}").rstrip("/")
        self._project_url = f"{self._server}/api/v4/projects/{quote(project, safe='')}"
        self._client = web.HttpClient(_RETRY)

    def _headers(self, url: str) -> dict[str, str]:
        if not (token := secret_or_variable(self.settings.token, "GITLAB_TOKEN")):
            raise SourceError(f"no token for {self._host}: set the source's token, or GITLAB_TOKEN")
        if not web.is_same_origin(url, self._server):
            return {}
        basic = base64.b64encode(f"{self.settings.username}:{token}".encode()).decode()
        authorization = f"Basic {basic}" if self.settings.username else f"Bearer {token}"
        return {"Authorization": authorization, "Content-Type": "application/json"}

    @contextmanager
    def _request(self, url: str, query: dict[str, Any] | None = None) -> Iterator[requests.Response]:
        """Raises GoneError where there is nothing at `url`."""
        try:
            with self._client.opened(url, self._headers, json.dumps(query).encode() if query else None) as answer:
                if answer.status_code == 204 or (answer.status_code == 404 and _is_missing_state(url, answer)):
                    raise GoneError
                if answer.status_code != 200:
                    raise refusal(answer.status_code, _PERMISSION, self.settings.url)
                try:
                    yield answer
                except (requests.JSONDecodeError, KeyError, TypeError):
                    raise SourceError(f"{self._host} does not answer as GitLab does") from None
        except RemoteError as error:
            raise SourceError(str(error)) from None

    @cached_property
    def _identity(self) -> tuple[int, str]:
        """The project's number and path. GraphQL takes only the path."""
        with self._request(self._project_url) as answer:
            project = answer.json()
            return project["id"], project["path_with_namespace"]

    def _query(self, query: str, field: str, **variables: str | None) -> Any:
        request = {"query": query, "variables": {"path": self._identity[1], **variables}}
        with self._request(f"{self._server}/api/graphql", request) as answer:
            document = answer.json()
            if "undefinedField" in str(document.get("errors")):
                raise _UnknownFieldError(f"the GitLab at {self._host} is too old to list its states")
            if document.get("errors"):
                raise SourceError(f"{self._host} could not answer a query for the states of {self.settings.url}")
            if not (project := document["data"]["project"]):
                raise refusal(404, _PERMISSION, self.settings.url)
            return project[field]

    def listing(self) -> Iterator[list[Listed]]:
        after = None
        while True:
            if not (states := self._query(_STATES, "terraformStates", after=after)):
                raise refusal(403, _PERMISSION, self.settings.url)
            if not states["nodes"] and not after:
                self._confirm_access()
            yield [listed for state in states["nodes"] if _has_content(state) for listed in _listed(state)]
            if not states["pageInfo"]["hasNextPage"]:
                return
            after = states["pageInfo"]["endCursor"]

    def _confirm_access(self) -> None:
        """GraphQL leaves out what the token may not read, which would look as if every state were deleted."""
        with suppress(GoneError), self._request(f"{self._project_url}/terraform/state/tfknot-access-check/versions/0"):
            pass

    def _state(self, name: str) -> Any:
        state = self._query(_ONE_STATE, "terraformState", name=name)
        if not state or not _has_content(state):
            self._confirm_access()
            raise GoneError
        return state

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        url, modified_at = f"{self._project_url}/terraform/state/{quote(key, safe='')}", time.time()
        # GraphQL, which knows the serial and the time, does not take a user name and password.
        if not version_id and not self.settings.username:
            state = self._state(key)
            version_id, modified_at = _version(state, state["latestVersion"])
        if version_id:
            url += f"/versions/{version_id.partition('/')[2]}"
        with self._request(url) as answer:
            yield Download(*web.stream_of(answer), modified_at, version_id)

    def versions(self, key: str) -> Iterator[ObjectVersion]:
        state = self._state(key)
        try:
            yield from (_version(state, version) for version in self._dated_versions(key))
        except _UnknownFieldError:
            # An older GitLab serves a version by its serial, but does not tell when it was written.
            latest = state["latestVersion"]
            yield from (_version(state, latest | {"serial": serial}) for serial in range(latest["serial"], -1, -1))

    def _dated_versions(self, key: str) -> Iterator[Any]:
        after = None
        while state := self._query(_VERSIONS, "terraformState", name=key, after=after):
            yield from state["versions"]["nodes"]
            if not state["versions"]["pageInfo"]["hasNextPage"]:
                return
            after = state["versions"]["pageInfo"]["endCursor"]

    def advice(self) -> Iterator[str]:
        number = self._identity[0]
        if self.settings.project_id != number and not self.settings.url.endswith(f"/{number}"):
            yield f"set `project_id: {number}`, so that an address with the project's number is known as this source"

    def close(self) -> None:
        self._client.close()


def _job_server(host: str) -> str | None:
    """In a CI job of the GitLab at `host`, its whole address."""
    server = os.environ.get("CI_SERVER_URL", "")
    return server if urlsplit(server).netloc == host else None


def _is_missing_state(url: str, answer: requests.Response) -> bool:
    """A project that is missing, or hidden from the token, is a 404 too."""
    return "/terraform/state/" in url and "Project Not Found" not in answer.text


def _has_content(state: Any) -> bool:
    """Locking creates a state with no version, and a deleted one stays listed for a while."""
    return bool(state["latestVersion"] and not state["deletedAt"])


def _version(state: Any, version: Any) -> ObjectVersion:
    """The id has the state's number too, since serials start again when a state is made anew."""
    number = state["id"].rpartition("/")[2]
    return ObjectVersion(f"{number}/{version['serial']}", datetime.fromisoformat(version["createdAt"]).timestamp())


def _listed(state: Any) -> list[Listed]:
    version = _version(state, state["latestVersion"])
    listed = Listed(state["name"], f"{version.id}:{version.modified_at}", 0, version.modified_at)
    return listed.with_lock(state["lockedAt"])
