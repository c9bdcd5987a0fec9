"""The OpenAPI document, and a page made from it that loads nothing from other hosts."""

import re
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.openapi.utils import get_openapi

from tfknot_service.api.common import json, own_path
from tfknot_service.api.guards import require_token
from tfknot_service.api.problems import MEDIA_TYPE, Problem
from tfknot_service.pages import session
from tfknot_service.pages.routing import Page, signed_in_router

_REFERENCE = "#/components/schemas/{name}"
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_described: list[Any] = [Problem]


def described(answers: dict[int, Any], *, body: Any = None, optional: bool = False) -> dict[str, Any]:
    """Arguments for a route's decorator: the Struct that it answers with for each status, and that it takes."""
    responses: dict[int | str, Any] = {status: {"content": _content(kind)} for status, kind in answers.items() if kind}
    responses["default"] = {"description": "An error", "content": _content(Problem, MEDIA_TYPE)}
    takes = {"required": not optional, "content": _BYTES if body is bytes else _content(body)} if body else None
    extra, status = {"requestBody": takes} if takes else None, next(iter(answers))
    return {"status_code": status, "responses": responses, "openapi_extra": extra, "response_class": Response}


def _content(kind: Any, media_type: str = "application/json") -> dict[str, Any]:
    _described.append(kind)
    return {media_type: {"schema": msgspec.json.schema_components([kind], ref_template=_REFERENCE)[0][0]}}


def _document(request: Request) -> dict[str, Any]:
    app = request.app
    document = get_openapi(
        title=app.title, version=app.version, routes=app.routes, servers=[{"url": own_path(request, "") or "/"}]
    )
    schemas = msgspec.json.schema_components(_described, ref_template=_REFERENCE)[1]
    document["components"] = {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    text = msgspec.json.encode(document | {"security": [{"token": []}]})
    # Generated clients name their types after the schemas, and the API has only one kind of each of these.
    return msgspec.json.decode(
        re.sub(rb"(?<=Plan)Summary|(?<=Workspace)Summary|(?<=Source)Status", b"", text), type=dict
    )


router = APIRouter()
page_router = signed_in_router()


@router.get("/openapi.json")
def document(request: Request) -> Response:
    if not session.is_signed_in(request):
        require_token(request)
    return json(_document(request))


@page_router.get("/docs")
def reference(view: Page) -> Response:
    return view.render("api.html", api=_document(view.request))
