"""GitHub and GitLab: which pull requests are open, the status on a commit, and tfknot's comment."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from tfknot.errors import InputError, LimitError
from tfknot_connectors import web
from tfknot_connectors.errors import RemoteError

T = TypeVar("T")
CommitState = Literal["pending", "success", "failure", "error"]

_PAGE = 100
_MOST_PAGES = 20
_LONGEST_DESCRIPTION = 140
_NAME = "tfknot"
_COMMENT_MARK = "<!-- tfknot: this comment is kept up to date -->\n"
# What GitHub asks for when it limits a token without saying for how long.
_GITHUB_PAUSE_SECONDS = 60
# GitLab has no state for an error. `canceled` blocks a merge, as `skipped` would not, and blames no change.
_GITLAB_STATES = {"pending": "pending", "success": "success", "failure": "failed", "error": "canceled"}
_MERGE_REQUEST_REF = re.compile(r"refs/merge-requests/(\d+)/\w+")
# GitLab makes a new pipeline a merge request's own only a little later, and its clock is not ours.
_PIPELINE_MARGIN_SECONDS = 300


class PullRequest(NamedTuple):
    """An open pull request on GitHub, or a merge request on GitLab."""

    number: int
    ref: str
    commit: str
    branch: str | None
    """Its branch in this repository; None for a fork's."""
    target: str
    title: str = ""
    url: str = ""


class Status(NamedTuple):
    """What a forge shows beside a commit for tfknot's check."""

    state: CommitState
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
    title: str = ""
    html_url: str = ""


class _Pipeline(Struct):
    id: int
    sha: str
    ref: str
    project_id: int
    source: str | None = None


class _MergeRequest(Struct):
    iid: int
    source_branch: str
    target_branch: str
    target_project_id: int
    source_project_id: int | None = None
    sha: str | None = None
    title: str = ""
    web_url: str = ""
    head_pipeline: _Pipeline | None = None
    """The pipeline that decides whether it may be merged. A listing leaves this out."""


class _Commit(Struct):
    parent_ids: list[str]


class _User(Struct):
    id: int
    type: str = "User"


class _Comment(Struct):
    id: int
    body: str | None = None
    user: _User | None = None
    author: _User | None = None
    """GitLab's name for `user`."""


class _Destination(NamedTuple):
    """Where GitLab is to put a status."""

    project: str
    commit: str
    selector: dict[str, str | int]
    """A `pipeline_id`, or the `ref` of a pipeline that GitLab finds or creates."""


@dataclass(frozen=True)
class _Api:
    api_url: str
    project: str
    token: str = field(repr=False)
    _known_pages: dict[str, tuple[str, list[Any]]] = field(default_factory=dict, init=False, repr=False)
    """The ETag and the entries of each page. Asking about an unchanged one costs nothing of GitHub's rate limit."""

    @property
    def _headers(self) -> dict[str, str]:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        return headers | ({"Authorization": f"Bearer {self.token}"} if self.token else {})

    def _request(self, path: str, body: object = None, etag: str = "", method: str = "POST") -> web.HttpResponse:
        def admit(url: str) -> web.Headers:
            # The API of a renamed repository redirects within its host.
            if not web.is_same_origin(url, self.api_url):
                raise RemoteError(f"{web.host_of(self.api_url)} redirects to another address: check `api_url`")
            return self._headers | ({"If-None-Match": etag} if etag else {})

        url = f"{self.api_url.rstrip('/')}/{path}"
        return web.request(url, admit, msgspec.json.encode(body) if body else None, method=method)

    def _set_comment(self, path: str, order: str, method: str, by_id: str, text: str, may_add: bool) -> None:
        """`path` lists a pull request's comments and takes a new one. `method` edits one, whose id follows `by_id`."""
        # Both forges drop the white space at a comment's end.
        body = (_COMMENT_MARK + text).rstrip()
        for each in self._pages(f"{path}?{order}", list[_Comment], "comments"):
            # Anyone can write the mark, and could later rewrite what tfknot put in their comment, so the author counts.
            if (each.body or "").startswith(_COMMENT_MARK) and self._is_own(each.user or each.author):
                if each.body != body:
                    self._checked(self._request(f"{by_id}/{each.id}", {"body": body}, method=method), "write comments")
                return
        if may_add:
            self._checked(self._request(path, {"body": body}), "write comments")

    def _is_own(self, author: _User | None) -> bool:
        return bool(author and author.id == self._checked(self._request("user"), "read its own user").json(_User).id)

    def _checked(self, answer: web.HttpResponse, permission: str) -> web.HttpResponse:
        """Both forges answer 404 for a repository that the token may not see."""
        if answer.status in (403, 404) and not web.retry_after(answer.headers):
            raise RemoteError(
                f"{web.host_of(answer.url)} denies access to {self.project} (HTTP {answer.status}): "
                f"check `forge`, `api_url`, and that the token may {permission}"
            )
        return answer.checked()

    def _listing(self, path: str, kind: type[list[T]]) -> list[T]:
        """A pull request that is left out would count as closed, so `path` must give an order that no push changes.

        One that closes between two pages shifts another onto the page already read. A second pass finds that one.
        """
        entries = list(self._pages(path, kind))
        return entries if len(entries) < _PAGE else [*entries, *self._pages(path, kind)]

    def _pages(self, path: str, kind: type[list[T]], of: str = "open pull requests") -> Iterator[T]:
        for number in range(1, _MOST_PAGES + 1):
            page_path = f"{path}&per_page={_PAGE}&page={number}"
            etag, page = self._known_pages.get(page_path, ("", []))
            answer = self._request(page_path, etag=etag)
            if not (etag and answer.status == 304):
                page = self._checked(answer, "read its pull requests").json(kind)
                self._known_pages[page_path] = (answer.headers.get("ETag", ""), page)
            yield from page
            if len(page) < _PAGE:
                return
        raise LimitError(f"it has reached the limit of {_MOST_PAGES * _PAGE:,} {of}")


class GitHub(_Api):
    """Lists pull requests, and sets statuses and comments, through GitHub's API."""

    prefix = "pr"

    def open_pull_requests(self) -> list[PullRequest]:
        return _latest(
            PullRequest(
                pull.number,
                f"refs/pull/{pull.number}/head",
                pull.head.sha,
                pull.head.ref if pull.head.repo == pull.base.repo else None,
                pull.base.ref,
                pull.title,
                pull.html_url,
            )
            for pull in self._listing(f"repos/{self.project}/pulls?state=open&sort=created&direction=asc", list[_Pull])
        )

    def set_status(self, ref: str, commit: str, status: Status, last_sent: str | None) -> str:
        """Returns what to pass as `last_sent` next time, so that nothing is sent twice."""
        if (sent := f"{commit} {status}") != last_sent:
            body = {"state": status.state, "context": _NAME, **_details(status)}
            self._checked(self._request(f"repos/{self.project}/statuses/{commit}", body), "write commit statuses")
        return sent

    def set_comment(self, number: int, text: str, *, may_add: bool) -> None:
        issues = f"repos/{self.project}/issues"
        self._set_comment(f"{issues}/{number}/comments", "sort=created", "PATCH", f"{issues}/comments", text, may_add)

    def _is_own(self, author: _User | None) -> bool:
        """An app's token has no user to ask for, and only the repository's owners can install an app."""
        if self.token.startswith("ghs_"):
            return bool(author and author.type == "Bot")
        return super()._is_own(author)

    def _request(self, path: str, body: object = None, etag: str = "", method: str = "POST") -> web.HttpResponse:
        """GitHub answers 403 or 429 when a rate limit is used up, and may ban a client that goes on asking."""
        answer = super()._request(path, body, etag, method)
        reset = answer.headers.get("X-RateLimit-Reset", "")
        is_used_up = answer.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal()
        is_limited = answer.status == 429 or (answer.status == 403 and (is_used_up or b"rate limit" in answer.body))
        seconds = web.retry_after(answer.headers) or (float(reset) - time.time() if is_used_up else 0)
        web.pause(answer.url, self._headers, _GITHUB_PAUSE_SECONDS if is_limited and seconds <= 0 else seconds)
        if is_limited:
            web.check_not_paused(answer.url, self._headers)
        return answer


class GitLab(_Api):
    """A status is a job in a pipeline here, and blocks a merge only in the merge request's newest pipeline."""

    prefix = "mr"

    @property
    def _own_project(self) -> str:
        return quote(self.project, safe="")

    def open_pull_requests(self) -> list[PullRequest]:
        path = f"projects/{self._own_project}/merge_requests?state=opened&order_by=created_at&sort=asc"
        return _latest(
            PullRequest(
                request.iid,
                f"refs/merge-requests/{request.iid}/head",
                request.sha,
                request.source_branch if request.source_project_id == request.target_project_id else None,
                request.target_branch,
                request.title,
                request.web_url,
            )
            for request in self._listing(path, list[_MergeRequest])
            if request.sha
        )

    def with_new_pipelines(self, commits: dict[str, str], since: float) -> set[str]:
        """Those refs of `commits` that may have got a pipeline since then, which would lack the status."""
        after = datetime.fromtimestamp(max(0, since - _PIPELINE_MARGIN_SECONDS), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        path = f"projects/{self._own_project}/pipelines?updated_after={after}&per_page={_PAGE}"
        try:
            pipelines = self._request(path).json(list[_Pipeline])
        except InputError:
            return set(commits)
        if len(pipelines) == _PAGE:
            return set(commits)
        # An external pipeline is one that a status has created.
        pipelines = [each for each in pipelines if each.source != "external"]
        refs = {_MERGE_REQUEST_REF.sub(r"refs/merge-requests/\1/head", each.ref) for each in pipelines}
        shas = {each.sha for each in pipelines}
        return {ref for ref, commit in commits.items() if ref in refs or commit in shas}

    def set_status(self, ref: str, commit: str, status: Status, last_sent: str | None) -> str:
        """Returns what to pass as `last_sent` next time, so that nothing is sent twice to one pipeline."""
        destination = self._destination(ref, commit)
        if (sent := f"{destination} {status}") == last_sent:
            return sent
        answer = self._post(destination, status)
        if answer.status in (403, 404) and destination.project != self._own_project:
            self._check_posted(self._post(_Destination(self._own_project, commit, {"ref": ref}), status))
            raise InputError(
                "the token may not write to the fork, so the status shows only on the commit and cannot block the "
                f"merge: run the merge request's pipeline in {self.project}"
            )
        self._check_posted(answer)
        return sent

    def set_comment(self, number: int, text: str, *, may_add: bool) -> None:
        notes = f"projects/{self._own_project}/merge_requests/{number}/notes"
        self._set_comment(notes, "order_by=created_at&sort=asc", "PUT", notes, text, may_add)

    def _destination(self, ref: str, commit: str) -> _Destination:
        if not (match := _MERGE_REQUEST_REF.fullmatch(ref)):
            return _Destination(self._own_project, commit, {"ref": ref.removeprefix("refs/heads/")})
        request = self._read(f"projects/{self._own_project}/merge_requests/{match[1]}", _MergeRequest)

        def project(number: int | None) -> str:
            return self._own_project if number == request.target_project_id else str(number)

        if (pipeline := request.head_pipeline) and self._runs_for(pipeline, commit):
            return _Destination(project(pipeline.project_id), pipeline.sha, {"pipeline_id": pipeline.id})
        return _Destination(project(request.source_project_id), commit, {"ref": request.source_branch})

    def _runs_for(self, pipeline: _Pipeline, commit: str) -> bool:
        """A merged results pipeline runs on a merge commit. Just after a push, the pipeline is the last commit's."""
        if pipeline.sha == commit or not pipeline.ref.endswith(("/merge", "/train")):
            return pipeline.sha == commit
        merge = self._read(f"projects/{self._own_project}/repository/commits/{pipeline.sha}", _Commit)
        return commit in merge.parent_ids

    def _read(self, path: str, kind: type[T]) -> T:
        return self._checked(self._request(path), "read its merge requests").json(kind)

    def _post(self, destination: _Destination, status: Status) -> web.HttpResponse:
        body = {"state": _GITLAB_STATES[status.state], "name": _NAME, **destination.selector, **_details(status)}
        return self._request(f"projects/{destination.project}/statuses/{destination.commit}", body)

    def _check_posted(self, answer: web.HttpResponse) -> None:
        if answer.status == 400 and b"has already been taken" in answer.body:
            raise InputError(f"the pipeline has a job of its own named {_NAME}: rename that job")
        # GitLab refuses `pending` for a status that is pending already.
        if not (answer.status == 400 and b"Cannot transition" in answer.body):
            self._checked(answer, "write commit statuses")


Forge = GitHub | GitLab


def pull_request_number(ref: str) -> int | None:
    match = re.fullmatch(r"refs/(?:pull|merge-requests)/(\d+)/head", ref)
    return int(match[1]) if match else None


def _latest(pulls: Iterable[PullRequest]) -> list[PullRequest]:
    return list({pull.number: pull for pull in pulls}.values())


def _details(status: Status) -> dict[str, str]:
    return {"description": status.description[:_LONGEST_DESCRIPTION], "target_url": status.url}
