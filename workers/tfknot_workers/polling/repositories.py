"""Compares a repository's refs with the database, and enqueues a job for each difference.

A poll asks only for the names of commits. What is in them is read by jobs, under their limits.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from msgspec import structs

from tfknot.errors import InputError
from tfknot_connectors.forges import GitLab, PullRequest
from tfknot_connectors.git.clones import list_refs
from tfknot_connectors.git.command import OBJECT_ID
from tfknot_connectors.repository_settings import RepositorySettings
from tfknot_workers import db, digests
from tfknot_workers.context import Context
from tfknot_workers.db.branches import Branch
from tfknot_workers.db.jobs import Job
from tfknot_workers.jobs import predictions
from tfknot_workers.jobs.plan_statuses import status_jobs
from tfknot_workers.logs import log
from tfknot_workers.repositories.watched import Watched

MOST_BRANCHES = 2000
_HEADS = "refs/heads/"


class RepositoryPoller:
    """Lists one repository's branches, and enqueues jobs for those that have moved."""

    def __init__(
        self,
        context: Context,
        repository: RepositorySettings,
        confirm: Callable[[db.Connection], None] = lambda _: None,
    ) -> None:
        """`confirm` raises inside a write if this replica may no longer poll."""
        self._context = context
        self._name = repository.name
        self._watched = Watched(context.settings, repository)
        self._confirm = confirm
        sources = [(source.name, source.url) for source in context.settings.sources]
        self._settings_text = f"{self._watched.salt}{repository.model_dump_json()}{sources}"

    def poll(self) -> None:
        context = self._context
        try:
            default, *others = list_branches(self._watched)
        except InputError as error:
            log.warning("poll failed", repository=self._name, cause=str(error))
            with context.database.write() as connection:
                self._confirm(connection)
                db.repositories.save_failed_poll(connection, self._name, context.now(), str(error))
            return
        status_renewals = self._statuses_for_new_pipelines(others)
        with context.database.read() as connection:
            workspaces = sorted(workspace.id for workspace in db.workspaces.all_names(connection))
            rivals = sorted(item for item in db.assignments.count(connection).items() if item[0] != self._name)
        surveyed = f"{default.ref}{default.commit_id}{self._settings_text}{workspaces}{rivals}"
        fingerprint = digests.digest(surveyed.encode())
        with context.database.write() as connection:
            self._confirm(connection)
            before = db.repositories.get(connection, self._name)
            db.repositories.save_poll(
                connection, self._name, context.now(), default.ref, default.commit_id, fingerprint
            )
            if not before or before.fingerprint != fingerprint:
                db.jobs.enqueue(connection, [Job("survey", self._name)])
            self._save_branches(connection, [default, *others])
            db.jobs.enqueue(connection, status_renewals)
        context.wake()

    def _statuses_for_new_pipelines(self, listed: list[Branch]) -> list[Job]:
        """On GitLab a pipeline that starts after the status was set would let the merge request pass without it."""
        forge = self._watched.forge
        if not (isinstance(forge, GitLab) and self._watched.repository.commit_status and listed):
            return []
        with self._context.database.read() as connection:
            polled = db.repositories.get(connection, self._name)
            known = db.branches.of_repository(connection, self._name)
        if not polled or not polled.succeeded_at:
            return []
        refs = forge.with_new_pipelines({branch.ref: branch.commit_id for branch in listed}, polled.succeeded_at)
        return [job for each in known.values() if each.ref in refs for job in status_jobs(self._context.settings, each)]

    def _save_branches(self, connection: db.Connection, listed: list[Branch]) -> None:
        unlisted = db.branches.of_repository(connection, self._name)
        changed = []
        for branch in listed:
            before = unlisted.pop(branch.id, None)
            if not before or (before.commit_id, before.is_default) != (branch.commit_id, branch.is_default):
                changed.append(branch)
            elif (before.title, before.head_branch, before.url) != (branch.title, branch.head_branch, branch.url):
                db.branches.update(
                    connection, branch.id, title=branch.title, head_branch=branch.head_branch, url=branch.url
                )
        db.branches.save(connection, changed)
        db.jobs.enqueue(connection, [Job("compare", branch.id) for branch in changed if not branch.is_default])
        predictions.remove_branches(self._context, connection, list(unlisted), "The branch is merged or gone.")


def list_branches(watched: Watched) -> list[Branch]:
    """The default branch first, then the pull requests and the branches that are watched."""
    repository = watched.repository
    # Before the refs, so that a pull request is never seen merged while the default branch is seen without it.
    pulls = list(watched.forge.open_pull_requests()) if watched.forge else []
    refs = list_refs(watched.remote, watched.git_limits, "HEAD", f"{_HEADS}*")
    ref = f"{_HEADS}{repository.default_branch}" if repository.default_branch else refs.head
    if not ref or ref not in refs.commits:
        raise InputError(f"it has no branch {repository.default_branch or 'marked as its default: set default_branch'}")
    default = structs.replace(_branch(watched, ref.removeprefix(_HEADS), ref, refs.commits[ref]), is_default=True)
    heads = {name.removeprefix(_HEADS): commit for name, commit in refs.commits.items() if name.startswith(_HEADS)}
    others = list(islice(_proposed(watched, default.proposal, pulls, heads), MOST_BRANCHES + 1))
    if len(others) > MOST_BRANCHES:
        raise InputError(f"it has more than the limit of {MOST_BRANCHES:,} branches: set `branches` or `forge`")
    return [default, *others]


def _proposed(watched: Watched, default: str, pulls: list[PullRequest], heads: dict[str, str]) -> Iterator[Branch]:
    taken = {default}
    if forge := watched.forge:
        for pull in pulls:
            if pull.target == default and OBJECT_ID.fullmatch(pull.commit):
                taken.add(pull.branch or default)
                yield structs.replace(
                    _branch(watched, f"{forge.prefix}-{pull.number}", pull.ref, pull.commit),
                    title=pull.title,
                    head_branch=pull.branch,
                    url=pull.url if pull.url.startswith(("https://", "http://")) else None,
                )
    for name, commit in heads.items():
        if name not in taken and watched.repository.watches_branch(name):
            yield _branch(watched, name, f"{_HEADS}{name}", commit)


def _branch(watched: Watched, proposal: str, ref: str, commit: str) -> Branch:
    name = watched.repository.name
    return Branch(id=digests.object_id(name, ref), repository=name, proposal=proposal, ref=ref, commit_id=commit)
