"""GitHub and GitLab: which pull requests are open, and the status on a commit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from tfknot.errors import LimitError
from tfknot_workers import web
from tfknot_workers.repositories.errors import RemoteError

T = TypeVar("T")
State = Literal["pending", "success", "failure", "error"]

_PAGE = 100
_MOST_PAGES = 20
_LONGEST_DESCRIPTION = 140
_NAME = "tfknot"


class PullRequest(NamedTuple):
    number: int
    ref: str
    commit: str
    branch: str | None
    """Its branch in this repository; None for a fork's."""
    target: str


class Status(NamedTuple):
    state: State
    description: str
    url: str


class _Repository(Struct):
    id: int


class _Side(Struct):
    ref: str
    sha: str
    repo: _Repository | None = None


class _Pull(Struct):
    number: int
    head: _Side
    base: _Side


class _MergeRequest(Struct):
    iid: int
    source_branch: str
    target_branch: str
    target_project_id: int
    source_project_id: int | None = None
    sha: str | None = None


@dataclass(frozen=True)
class _Api:
    api_url: str
    project: str
    token: str = field(repr=False)

    def _request(self, path: str, body: object = None) -> web.Answer:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return web.request(f"{self.api_url.rstrip('/')}/{path}", headers, msgspec.json.encode(body) if body else None)

    def _pages(self, path: str, kind: type[list[T]]) -> Iterator[T]:
        """A pull request that is left out would count as closed, so a push must not change the order."""
        for number in range(1, _MOST_PAGES + 1):
            answer = self._request(f"{path}&per_page={_PAGE}&page={number}")
            if answer.status == 404:
                raise RemoteError(
                    f"{web.host_of(answer.url)} lists no pull requests for {self.project} (HTTP 404): "
                    "check `forge`, `api_url`, and that the token may read them"
                )
            yield from (page := answer.json(kind))
            if len(page) < _PAGE:
                return
        raise LimitError(f"it has reached the limit of {_MOST_PAGES * _PAGE:,} open pull requests")


class GitHub(_Api):
    prefix = "pr"

    def open_pull_requests(self) -> list[PullRequest]:
        return [
            PullRequest(
                pull.number,
                f"refs/pull/{pull.number}/head",
                pull.head.sha,
                pull.head.ref if pull.head.repo == pull.base.repo else None,
                pull.base.ref,
            )
            for pull in self._pages(f"repos/{self.project}/pulls?state=open&sort=created&direction=asc", list[_Pull])
        ]

    def set_status(self, commit: str, status: Status) -> None:
        body = {"state": status.state, "context": _NAME, **_details(status)}
        self._request(f"repos/{self.project}/statuses/{commit}", body).checked()


class GitLab(_Api):
    prefix = "mr"

    def open_pull_requests(self) -> list[PullRequest]:
        path = f"projects/{quote(self.project, safe='')}/merge_requests?state=opened&order_by=created_at&sort=asc"
        return [
            PullRequest(
                request.iid,
                f"refs/merge-requests/{request.iid}/head",
                request.sha,
                request.source_branch if request.source_project_id == request.target_project_id else None,
                request.target_branch,
            )
            for request in self._pages(path, list[_MergeRequest])
            if request.sha
        ]

    def set_status(self, commit: str, status: Status) -> None:
        state = "failed" if status.state in ("failure", "error") else status.state
        body = {"state": state, "name": _NAME, **_details(status)}
        answer = self._request(f"projects/{quote(self.project, safe='')}/statuses/{commit}", body)
        # GitLab refuses to set the state that a commit already has.
        if not (answer.status == 400 and b"Cannot transition" in answer.body):
            answer.checked()


Forge = GitHub | GitLab


def _details(status: Status) -> dict[str, str]:
    return {"description": status.description[:_LONGEST_DESCRIPTION], "target_url": status.url}
