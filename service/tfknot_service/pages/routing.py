"""What every page has in common: the guards before it, and the paging of its lists."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute

from tfknot_service.pages import session
from tfknot_service.pages.rendering import View

T = TypeVar("T")

PAGE_SIZE = 50
_LONGEST_KEPT_FORM = 6000
Page = Annotated[View, Depends()]


@dataclass
class Pager:
    """The page of a long list that the address asks for."""

    view: Page
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1
    has_next = False

    @property
    def window(self) -> dict[str, Any]:
        """One more than a page, which shows whether another follows."""
        return {"limit": PAGE_SIZE + 1, "offset": (self.page - 1) * PAGE_SIZE}

    def cut(self, rows: list[T], may_be_empty: bool = False) -> list[T]:
        """`rows` start at this page. A page past the end leads to the first."""
        if self.page > 1 and not (rows or may_be_empty):
            raise HTTPException(303, "this list has no such page", {"Location": self.url(1)})
        self.has_next |= len(rows) > PAGE_SIZE
        return rows[:PAGE_SIZE]

    def url(self, page: int) -> str:
        query = dict(self.view.request.query_params) | {"page": page if page > 1 else None}
        return self.view.url(*self.view.path.split("/")[1:], **query)


PageQuery = Annotated[Pager, Depends()]


def found(value: T | None, what: str) -> T:
    if value is None or value is False:
        raise HTTPException(404, f"there is no such {what}; it may have been deleted")
    return value


class OpenRoute(APIRoute):
    """A page that needs no sign-in."""

    async def refusal(self, view: View) -> Response | None:
        request = view.request
        if request.method == "POST" and session.is_from_another_site(request):
            return view.error(403, "This form was sent from another site. Open it here and send it again.")
        # PostgreSQL cannot compare text that holds one.
        if "\0" in unquote(request.scope["query_string"]) + request.scope["path"]:
            return view.error(400, "This address holds a null character.")
        return None

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            return await self.refusal(View(request)) or await handle(request)

        return guarded


class SignedInRoute(OpenRoute):
    """A page that only a signed-in visitor sees."""

    async def refusal(self, view: View) -> Response | None:
        request = view.request
        if (refusal := await super().refusal(view)) or session.is_signed_in(request):
            return refusal
        # Each address that takes a form also leads back to that form, and fills it from the query.
        query = "&".join(filter(None, (request.scope["query_string"].decode("latin-1"), await _typed(request))))
        wanted = quote(view.path) + (f"?{query}" if query else "")
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            # A browser never sends the #section, but carries it along redirects and to a form's own address.
            return view.redirect(view.url("sign-in", next=wanted))
        # Scripts and probes see a 401 in place, and not a redirect.
        return ask_for_token(view, wanted)


async def _typed(request: Request) -> str:
    """A form's fields, as a query. An upload is not read: its files and its log hold secrets."""
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        return ""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_KEPT_FORM:
            return ""
    fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return urlencode([(name, value) for name, value in fields if name not in ("log", "passphrase")])


def ask_for_token(view: View, wanted: str, error: str | None = None) -> Response:
    response = view.render("sign_in.html", 401, next=wanted, error=error)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def signed_in_router() -> APIRouter:
    return APIRouter(route_class=SignedInRoute)
