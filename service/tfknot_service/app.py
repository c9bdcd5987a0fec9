"""The HTTP application: probes, metrics, the API and the pages."""

from importlib.metadata import version

from fastapi import FastAPI, HTTPException, Response

from tfknot_service import api, metrics, pages, uploads
from tfknot_service.api.guards import Guards
from tfknot_workers.context import Context
from tfknot_workers.db.probing import Probe
from tfknot_workers.logs import log


def create_app(context: Context) -> FastAPI:
    """The database must have been migrated. Paths answer with the path prefix and without it."""
    app = FastAPI(title="tfknot", version=version("tfknot"), openapi_url=None)
    app.state.context = context
    probe = Probe(context.database)
    app.add_middleware(Guards, settings=context.settings)

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.api_route("/readyz", methods=["GET", "HEAD"], include_in_schema=False)
    def readyz() -> dict[str, str]:
        if problem := probe.health().problem:
            # The cause can name a host or a path, and this route needs no token.
            log.warning("not ready", cause=f"the database: {problem}")
            raise HTTPException(503, "the database is unavailable or full", {"Retry-After": "5"})
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    def scrape() -> Response:
        return Response(metrics.render(context, probe.health()), media_type=metrics.CONTENT_TYPE)

    uploads.install(app)
    api.install(app)
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False)
    return app
