"""The versions of modules and providers in use, and upgrades."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from tfknot_service.api.common import Items, PagingQuery, ServiceContext, json, own_path, read_json
from tfknot_service.api.openapi import described
from tfknot_service.pages.routing import found
from tfknot_workers import upgrades

router = APIRouter()


@router.get("/modules", **described({200: Items[upgrades.ModuleOrProvider]}))
def list_modules(context: ServiceContext, page: PagingQuery) -> Response:
    """Each module and provider of the watched repositories, with the workspaces that use each version."""
    return page.answer(upgrades.in_use(context.database)[page.offset :][: page.limit + 1])


@router.post("/upgrades", **described({202: upgrades.UpgradeRun}, body=upgrades.NewUpgrade))
async def start_upgrade(context: ServiceContext, request: Request) -> Response:
    """Predict an upgrade of a module, a provider, Terraform or OpenTofu, for each workspace. It edits nothing."""
    upgrade_id = await run_in_threadpool(upgrades.start, context, await read_json(request, upgrades.NewUpgrade))
    run = await run_in_threadpool(upgrades.get, context.database, upgrade_id)
    return json(run, 202, {"Location": own_path(request, f"/api/v1/upgrades/{upgrade_id}")})


@router.get("/upgrades", **described({200: Items[upgrades.UpgradeRun]}))
def list_upgrades(context: ServiceContext, page: PagingQuery) -> Response:
    """The upgrades that were tried, the latest first."""
    return page.answer(upgrades.latest(context.database, **page.window))


@router.get("/upgrades/{upgrade_id}", **described({200: upgrades.UpgradeRun}))
def get_upgrade(context: ServiceContext, upgrade_id: str) -> Response:
    """An upgrade's progress, and the outcome for each workspace."""
    return json(found(upgrades.get(context.database, upgrade_id), "upgrade"))


@router.get("/upgrades/{upgrade_id}/workspaces/{workspace_id}", **described({200: upgrades.UpgradeResult}))
def get_upgrade_result(context: ServiceContext, upgrade_id: str, workspace_id: str) -> Response:
    """The report of an upgrade for one workspace."""
    return json(found(upgrades.result(context.database, upgrade_id, workspace_id), "workspace of this upgrade"))
