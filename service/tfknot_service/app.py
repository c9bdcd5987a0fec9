"""The HTTP application: probes, metrics, the API and the pages."""

from importlib.metadata import version

from fastapi import FastAPI, Response

from tfknot_service import api, metrics, pages, uploads
from tfknot_service.api.guards import Guards
from tfknot_workers import store
from tfknot_workers.context import Context


def create_app(context: Context) -> FastAPI:
    """The database must have been migrated. Paths answer with the path prefix and without it."""
    app = FastAPI(title="tfknot", version=version("tfknot"), openapi_url=None)
    app.state.context = context
    app.add_middleware(Guards, settings=context.settings)

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.api_route("/readyz", methods=["GET", "HEAD"], include_in_schema=False)
    def readyz() -> dict[str, str]:
        with context.database.read() as connection:
            store.lease.is_taken(connection)
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    def scrape() -> Response:
        return Response(metrics.render(context), media_type=metrics.CONTENT_TYPE)

    uploads.install(app)
    api.install(app)
    pages.install(app)
    return app
