"""Links between workspaces."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from tfknot.report.links import LinkStatus
from tfknot_service.api.common import Items, PagingQuery, ServiceContext, json
from tfknot_service.api.openapi import described
from tfknot_service.pages.routing import found
from tfknot_workers.db import queries
from tfknot_workers.links import views

router = APIRouter()


@router.get("/links", **described({200: Items[views.WatchedLink]}))
def list_links(
    context: ServiceContext,
    page: PagingQuery,
    workspace: Annotated[str | None, Query(description="The id of the workspace at either end")] = None,
    status: LinkStatus | None = None,
) -> Response:
    """What each workspace reads from another, in the order of the readers' keys."""
    statuses = [status] if status else []
    return page.answer(views.links(context.database, workspace_id=workspace, statuses=statuses, **page.window))


@router.get("/links/order", **described({200: views.Order}))
def get_order(context: ServiceContext) -> Response:
    """The linked workspaces, in the order to apply them."""
    fleet = views.LinkedFleet(context.database)
    return json(views.Order(fleet.named(fleet.graph.stages)))


@router.get("/workspaces/{workspace_id}/links", **described({200: views.WorkspaceLinks}))
def get_workspace_links(context: ServiceContext, workspace_id: str) -> Response:
    """What a workspace reads (`producers`), what reads it (`consumers`), and the order to apply them in."""
    found(queries.workspace(context.database, workspace_id), "workspace")
    return json(views.of_workspace(context.database, workspace_id))
