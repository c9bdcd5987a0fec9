"""Reads a posted form in memory: an upload is full of secrets, and must not be spooled to disk."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser

from tfknot_service import uploads
from tfknot_service.pages.routing import Page

_LONGEST_PLAIN_FIELD = 16 * 1024


class _InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize


@dataclass
class Form:
    fields: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return self.fields.get(name, [""])[0]


async def _collect(parser: FormParser | MultiPartParser) -> Form:
    try:
        items = await parser.parse()
    except (MultiPartException, ValueError) as error:
        cause = error.message if isinstance(error, MultiPartException) else "It is malformed."
        raise HTTPException(400, f"The form could not be read. {cause}") from None
    form = Form()
    for name, value in items.multi_items():
        if isinstance(value, str):
            form.fields.setdefault(name, []).append(value.replace("\0", "").strip())
        # A file input that was left alone still sends a part, with no name and no content.
        elif (content := await value.read()) or value.filename:
            form.files[name] = content
    await items.close()
    return form


async def _plain(request: Request) -> Form:
    return await _collect(
        FormParser(request.headers, request.stream(), max_fields=50, max_part_size=_LONGEST_PLAIN_FIELD)
    )


async def _with_files(view: Page) -> AsyncIterator[Form]:
    headers, limit = view.request.headers, view.settings.max_upload_bytes
    parser = _InMemoryParser if headers.get("content-type", "").startswith("multipart/") else FormParser

    async def receive(chunks: AsyncGenerator[bytes, None]) -> Form:
        return await _collect(parser(headers, chunks, max_fields=10, max_part_size=limit))

    async with uploads.held(view.request, receive) as form:
        yield form


PlainForm = Annotated[Form, Depends(_plain)]
UploadForm = Annotated[Form, Depends(_with_files)]
