"""Bounds the uploads that the API and the pages hold. Each stays in memory, since on disk its secrets would remain.

All uploads share room for one of the largest size, and take of it only what they have sent, so a stalled client
keeps nobody out. One that finds no room there waits for one of three places of the largest size.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from fastapi import FastAPI, HTTPException, Request

T = TypeVar("T")

_LARGE_PLACES = 3
# Each holds one of the threads that also serve every other request.
_ANALYSED_AT_ONCE = 4
_SECONDS = 600
_SILENT_SECONDS = 30


class _Room:
    def __init__(self, shared_bytes: int) -> None:
        self.shared_bytes = shared_bytes
        self.large_places = anyio.Semaphore(_LARGE_PLACES)
        self.turns = anyio.Semaphore(_ANALYSED_AT_ONCE)


class _Upload:
    def __init__(self, room: _Room) -> None:
        self._room = room
        self._shared_bytes = 0
        self._has_large_place = False

    async def chunks(self, request: Request) -> AsyncGenerator[bytes, None]:
        stream = request.stream()
        while True:
            with anyio.move_on_after(_SILENT_SECONDS) as patience:
                chunk = await anext(stream, None)
            if patience.cancelled_caught:
                raise HTTPException(408, f"the upload sent nothing for {_SILENT_SECONDS} s", {"Connection": "close"})
            if chunk is None:
                return
            await self._make_room(len(chunk))
            yield chunk

    async def _make_room(self, size: int) -> None:
        if self._has_large_place:
            return
        if size <= self._room.shared_bytes:
            self._room.shared_bytes -= size
            self._shared_bytes += size
            return
        await self._room.large_places.acquire()
        self.release()
        self._has_large_place = True

    def release(self) -> None:
        self._room.shared_bytes += self._shared_bytes
        if self._has_large_place:
            self._room.large_places.release()
        self._shared_bytes, self._has_large_place = 0, False


def install(app: FastAPI) -> None:
    app.state.upload_room = _Room(app.state.context.settings.max_upload_bytes)


@asynccontextmanager
async def held(request: Request, read: Callable[[AsyncGenerator[bytes, None]], Awaitable[T]]) -> AsyncIterator[T]:
    """`read` is given the body's chunks."""
    room: _Room = request.app.state.upload_room
    upload = _Upload(room)
    try:
        with anyio.move_on_after(_SECONDS) as patience:
            content = await read(upload.chunks(request))
        if patience.cancelled_caught:
            raise HTTPException(408, f"the upload took more than {_SECONDS} s", {"Connection": "close"})
        async with room.turns:
            yield content
    finally:
        upload.release()
