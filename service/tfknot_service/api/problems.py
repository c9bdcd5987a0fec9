"""Every error of the API is an RFC 9457 problem document. At any other address, a person gets a page."""

import re
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tfknot.errors import InputError, LimitError
from tfknot_service.pages.rendering import View
from tfknot_service.pages.wording import sentence
from tfknot_workers.analyses import NotFoundError
from tfknot_workers.db.database import UNAVAILABLE

MEDIA_TYPE = "application/problem+json"

_FOR_PROGRAMS = re.compile(r"/(api|openapi\.json|healthz|readyz|metrics)(/|$)")
_ON_A_PAGE = {
    404: "There is no page at this address.",
    405: "This address cannot be opened in this way. Go back to the page that you came from.",
}


class Problem(msgspec.Struct, frozen=True):
    """The body of an error response."""

    type: str
    title: str
    status: int
    detail: str


def install(app: FastAPI) -> None:
    handled = (HTTPException, RequestValidationError, ClientDisconnect, InputError, NotFoundError, *UNAVAILABLE)
    for kind in (*handled, Exception):
        app.add_exception_handler(kind, _answer)


def is_for_people(request: Request) -> bool:
    return not _FOR_PROGRAMS.match(View(request).path)


def refusal(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """A page, or a problem document, by the address that was asked for."""
    phrase = HTTPStatus(status).phrase
    if not is_for_people(request):
        problem = Problem("about:blank", phrase, status, detail.encode(errors="replace").decode())
        return Response(msgspec.json.encode(problem), status, headers, MEDIA_TYPE)
    # The router's own refusals only repeat the name of their status.
    response = View(request).error(status, _ON_A_PAGE.get(status, detail) if detail == phrase else sentence(detail))
    response.headers.update(headers or {})
    return response


async def _answer(request: Request, error: Exception) -> Response:
    answer = partial(refusal, request)
    if isinstance(error, HTTPException):
        return answer(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        causes = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return answer(400, f"this address is not valid ({causes})") if is_for_people(request) else answer(422, causes)
    if isinstance(error, InputError):
        return answer(413 if isinstance(error, LimitError) else 422, str(error))
    if isinstance(error, NotFoundError):
        return answer(404, str(error))
    if isinstance(error, ClientDisconnect):
        return answer(400, "the body was cut short")
    if isinstance(error, UNAVAILABLE):
        return answer(503, "the database does not answer, or is full; try again in a moment", {"Retry-After": "5"})
    return answer(500, "tfknot itself failed; its log says where")
