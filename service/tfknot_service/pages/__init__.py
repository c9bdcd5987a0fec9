"""The pages where an alert or a dashboard link lands. They are rendered on the server and run no script."""

from fastapi import FastAPI

from tfknot_service.pages import (
    analyses,
    findings,
    fleet,
    inventory,
    links,
    manual,
    modules,
    score,
    sign_in,
    silences,
    workspaces,
)

_PARTS = (fleet, workspaces, findings, links, modules, analyses, inventory, score, silences, manual, sign_in)
ROUTERS = tuple(part.router for part in _PARTS)


def install(app: FastAPI) -> None:
    """Add the pages to an app that has `state.context`."""
    for router in ROUTERS:
        app.include_router(router, include_in_schema=False)
