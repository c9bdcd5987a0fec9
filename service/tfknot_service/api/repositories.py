"""Git repositories."""

from fastapi import APIRouter, Response

from tfknot_service.api.common import Items, Page, Watcher, json
from tfknot_service.api.openapi import described
from tfknot_workers.store import repository_views
from tfknot_workers.store.repository_views import RepositoryProblem, RepositoryStatus

router = APIRouter()


@router.get("/repositories", **described({200: Items[RepositoryStatus]}))
def list_repositories(context: Watcher) -> Response:
    """The configured repositories, each with the result of its last poll."""
    names = [repository.name for repository in context.settings.repositories]
    return json(Items(repository_views.statuses(context.database, names)))


@router.get("/repositories/problems", **described({200: Items[RepositoryProblem]}))
def list_repository_problems(context: Watcher, page: Page) -> Response:
    """Root modules that match no state, and configurations and branches that are not fully seen, with the cause."""
    return page.answer(repository_views.problems(context.database)[page.offset : page.offset + page.limit + 1])
