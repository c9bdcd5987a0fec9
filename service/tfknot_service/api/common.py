"""What the routes share. Bodies are msgspec Structs, which FastAPI neither validates nor describes by itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from fastapi import Depends, HTTPException, Query, Request, Response

from tfknot.options import MIB
from tfknot.text import to_text
from tfknot_workers.context import Context

T = TypeVar("T")


class Items(msgspec.Struct, Generic[T]):
    """One page of a list. `next` is the path of the following page, or null."""

    items: list[T]
    next: str | None = None


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


ServiceContext = Annotated[Context, Depends(_context)]


@dataclass
class Paging:
    """The part of a list that a request asks for."""

    request: Request
    limit: Annotated[int, Query(ge=1, le=10_000, description="Items on a page")] = 1000
    offset: Annotated[int, Query(ge=0, le=10**9, description="Items to skip")] = 0

    @property
    def window(self) -> dict[str, Any]:
        """One more than a page, which shows whether another follows."""
        return {"limit": self.limit + 1, "offset": self.offset}

    def answer(self, items: list[Any], after: str | None = None) -> Response:
        if len(items) <= self.limit:
            return json(Items(items))
        url = self.request.url.remove_query_params("offset")
        url = url.include_query_params(**{"after": after} if after else {"offset": self.offset + self.limit})
        path = own_path(self.request, url.path[url.path.index("/api/v1/") :])
        return json(Items(items[: self.limit], f"{path}?{url.query}"))


PagingQuery = Annotated[Paging, Depends()]


def own_path(request: Request, path: str) -> str:
    return f"{request.app.state.context.settings.path_prefix}{path}"


def json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


async def read_json(request: Request, kind: type[T]) -> T:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MIB:
            raise HTTPException(413, "a JSON body holds at most 1 MiB")
    try:
        return msgspec.json.decode(to_text(body, "strict").strip() or "{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(422, f"the body is not what this route takes: {error}") from None
