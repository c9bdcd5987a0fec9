"""What the API, the pages and the metrics show of repositories."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from tfknot_workers.db import assignments, branches, repositories, workspaces
from tfknot_workers.db.database import Database
from tfknot_workers.db.views import moment


class RepositoryProblem(Struct, frozen=True, kw_only=True):
    """Why a root module matches no state, or why a branch or a workspace's configuration is not fully seen."""

    repository: str
    folder: str | None = None
    branch: str | None = None
    workspace: str | None = None
    """Its key."""
    cause: str


class RepositoryStatus(Struct, frozen=True, kw_only=True):
    """A watched repository, with the result of its last poll."""

    name: str
    polled_at: datetime | None = None
    succeeded_at: datetime | None = None
    error: str | None = None
    commit: str | None = None
    """Of the default branch, as last read."""
    roots: int = 0
    workspaces: int = 0
    open_branches: int = 0


def statuses(database: Database, names: Sequence[str]) -> list[RepositoryStatus]:
    with database.read() as connection:
        polled = {each.name: each for each in repositories.get_all(connection)}
        roots, assigned = repositories.count_roots(connection), assignments.count(connection)
        every_branch = branches.get_all(connection)
    open_branches = Counter(each.repository for each in every_branch if not (each.is_default or each.dormant))
    return [
        RepositoryStatus(
            name=name,
            polled_at=moment(row.polled_at),
            succeeded_at=moment(row.succeeded_at),
            error=row.error or row.survey_error,
            commit=row.surveyed_commit,
            roots=roots.get(name, 0),
            workspaces=assigned.get(name, 0),
            open_branches=open_branches[name],
        )
        if (row := polled.get(name))
        else RepositoryStatus(name=name)
        for name in names
    ]


def problems(database: Database) -> list[RepositoryProblem]:
    with database.read() as connection:
        roots, failing = repositories.root_problems(connection), assignments.failing(connection)
        every_branch = {each.id: each for each in branches.get_all(connection)}
        failed = branches.failed_predictions(connection)
        ids = [*(assignment.id for assignment in failing), *(each.workspace_id for each in failed)]
        keys = {each.id: each.key for each in workspaces.names(connection, ids)}
        folders = {each.id: each.folder for each in assignments.by_id(connection, ids).values()}
    found = [
        RepositoryProblem(repository=root.repository, folder=root.folder, cause=root.problem or "") for root in roots
    ]
    for each in failing:
        key, cause = keys.get(each.id), each.error or ""
        found.append(RepositoryProblem(repository=each.repository, folder=each.folder, workspace=key, cause=cause))
    for branch in every_branch.values():
        if branch.error or branch.status_error:
            cause = branch.error or f"its status or comment was not set: {branch.status_error}"
            found.append(RepositoryProblem(repository=branch.repository, branch=branch.proposal, cause=cause))
    for prediction in failed:
        if owner := every_branch.get(prediction.branch_id):
            place = {"folder": folders.get(prediction.workspace_id), "workspace": keys.get(prediction.workspace_id)}
            cause = prediction.error or ""
            found.append(RepositoryProblem(repository=owner.repository, branch=owner.proposal, cause=cause, **place))
    return sorted(found, key=lambda each: (each.repository, each.branch or "", each.folder or "", each.workspace or ""))
