"""The JSON API under /api/v1, and its OpenAPI description."""

from fastapi import Depends, FastAPI

from tfknot_service.api import analyses, inventory, links, openapi, problems, silences, upgrades, workspaces
from tfknot_service.api.guards import require_token


def install(app: FastAPI) -> None:
    problems.install(app)
    for part in (workspaces, links, analyses, silences, upgrades, inventory):
        app.include_router(part.router, prefix="/api/v1", dependencies=[Depends(require_token)])
    for router in (openapi.router, openapi.page_router):
        app.include_router(router, include_in_schema=False)
