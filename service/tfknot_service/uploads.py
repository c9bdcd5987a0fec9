"""Bounds the uploads that the API and the pages hold. Each stays in memory, since on disk its secrets would remain."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from fastapi import FastAPI, HTTPException, Request

T = TypeVar("T")

_AT_ONCE = 4
_SECONDS = 600


def install(app: FastAPI) -> None:
    app.state.upload_turns = anyio.Semaphore(_AT_ONCE)


@asynccontextmanager
async def held(request: Request, receive: Callable[[], Awaitable[T]]) -> AsyncIterator[T]:
    async with request.app.state.upload_turns:
        with anyio.move_on_after(_SECONDS) as patience:
            upload = await receive()
        if patience.cancelled_caught:
            raise HTTPException(408, f"the upload took more than {_SECONDS} s")
        yield upload
