"""Git repositories."""

from fastapi import APIRouter, Response

from tfknot_service.api.common import Items, PagingQuery, ServiceContext, json
from tfknot_service.api.openapi import described
from tfknot_workers.db import repository_views
from tfknot_workers.db.repository_views import RepositoryProblem, RepositoryStatus

router = APIRouter()


@router.get("/repositories", **described({200: Items[RepositoryStatus]}))
def list_repositories(context: ServiceContext) -> Response:
    """The configured repositories, each with the result of its last poll."""
    names = [repository.name for repository in context.settings.repositories]
    return json(Items(repository_views.statuses(context.database, names)))


@router.get("/repositories/problems", **described({200: Items[RepositoryProblem]}))
def list_repository_problems(context: ServiceContext, page: PagingQuery) -> Response:
    """Root modules that match no state, and configurations and branches that are not fully seen, with the cause."""
    return page.answer(repository_views.problems(context.database)[page.offset : page.offset + page.limit + 1])
