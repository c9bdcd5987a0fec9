"""Every error of the API is an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tfknot.errors import InputError, LimitError
from tfknot_workers.analyses import NotFoundError
from tfknot_workers.store.database import UNAVAILABLE

MEDIA_TYPE = "application/problem+json"


class Problem(msgspec.Struct, frozen=True):
    type: str
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem("about:blank", HTTPStatus(status).phrase, status, detail.encode(errors="replace").decode())
    return Response(msgspec.json.encode(document), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    handled = (HTTPException, RequestValidationError, ClientDisconnect, InputError, NotFoundError, *UNAVAILABLE)
    for kind in (*handled, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))
    if isinstance(error, InputError):
        return problem(413 if isinstance(error, LimitError) else 422, str(error))
    if isinstance(error, NotFoundError):
        return problem(404, str(error))
    if isinstance(error, ClientDisconnect):
        return problem(400, "the body was cut short")
    if isinstance(error, UNAVAILABLE):
        return problem(503, "the database is unavailable or full", {"Retry-After": "5"})
    return problem(500, "tfknot itself failed; its log says where")
