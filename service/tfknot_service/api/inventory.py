"""The routes for sources and repositories, for the plans that were found in them, and for their score."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from tfknot_service.api.common import Items, PagingQuery, ServiceContext, json
from tfknot_service.api.openapi import described
from tfknot_service.pages.routing import found
from tfknot_workers import health, scores
from tfknot_workers.db import queries, repository_views, views
from tfknot_workers.db.repository_views import RepositoryProblem, RepositoryStatus
from tfknot_workers.jobs import removing

router = APIRouter()


@router.get("/sources", **described({200: Items[views.SourceStatus]}))
def list_sources(context: ServiceContext) -> Response:
    """The buckets and other places that hold states, each with the result of its last poll."""
    return json(Items(health.sources(context)))


@router.get("/unreadable", **described({200: Items[views.UnreadableObject]}))
def list_unreadable(context: ServiceContext, page: PagingQuery) -> Response:
    """States and plans that cannot be read, or whose analysis kept failing, with the cause."""
    return page.answer(queries.unreadable_objects(context.database, **page.window))


@router.get("/plans", **described({200: Items[views.PlanSummary]}))
def list_plans(
    context: ServiceContext,
    page: PagingQuery,
    workspace: Annotated[str | None, Query(description="A workspace's id")] = None,
    status: views.PlanStatus | None = None,
) -> Response:
    """Plans from the sources and from uploads, newest first. `reason` says why one no longer raises alerts."""
    return page.answer(queries.plans(context.database, workspace_id=workspace, status=status, **page.window))


@router.get("/plans/{plan_id}", **described({200: views.PlanDetail}))
def get_plan(context: ServiceContext, plan_id: str) -> Response:
    """A plan with its report."""
    return json(found(queries.plan(context.database, plan_id), "plan"))


@router.delete("/plans/{plan_id}", **described({204: None}))
def withdraw_plan(context: ServiceContext, plan_id: str) -> Response:
    """Withdraw a plan: its findings end, and an earlier plan that it replaced counts again. No file is deleted."""
    found(removing.withdraw(context, plan_id), "plan")
    return Response(status_code=204)


@router.get("/score", **described({200: scores.Score}))
def get_score(context: ServiceContext) -> Response:
    """How the latest predictions agreed with the real plans of the same commit and state, with the misses by type."""
    return json(scores.latest(context.database))


@router.get("/repositories", **described({200: Items[RepositoryStatus]}))
def list_repositories(context: ServiceContext) -> Response:
    """The configured repositories, each with the result of its last poll."""
    names = [repository.name for repository in context.settings.repositories]
    return json(Items(repository_views.statuses(context.database, names)))


@router.get("/repositories/problems", **described({200: Items[RepositoryProblem]}))
def list_repository_problems(context: ServiceContext, page: PagingQuery) -> Response:
    """Root modules that match no state, and root modules and branches that could not be read in full."""
    return page.answer(repository_views.problems(context.database)[page.offset : page.offset + page.limit + 1])
