"""Reads a posted form in memory: an upload is full of secrets, and must not be spooled to disk."""

import re
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser

from tfknot.errors import InputError
from tfknot_service import uploads
from tfknot_service.pages.routing import Page
from tfknot_workers.errors import FieldError
from tfknot_workers.uploaded import File

_LONGEST_PLAIN_FIELD = 16 * 1024
_LONGEST_FILE_NAME = 255


class _InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize


@dataclass
class Form:
    """What was typed into a form, and what is wrong with it."""

    fields: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """By field. One that belongs to no field is under the empty name."""
    status: int = 200

    def text(self, name: str) -> str:
        return next(iter(self.fields.get(name, ())), "")

    def engine(self, present: str | None = None) -> str | None:
        """A version alone is one of the `present` engine, or else of Terraform."""
        text = self.text("engine")
        if not re.match(r"v?\d", text):
            return text or None
        return f"{'opentofu' if (present or '').lower().startswith('opentofu') else 'terraform'}@{text}"

    @contextmanager
    def blaming(self, default: str) -> Iterator[None]:
        """Ends the block on bad input, and notes it for the field that the error names, or else for this one."""
        try:
            yield
        except InputError as error:
            if not self.errors:
                self.errors[error.field if isinstance(error, FieldError) else default] = error.with_advice("page")
                self.status = 422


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
            form.files[name] = File((value.filename or "")[:_LONGEST_FILE_NAME], content)
    await items.close()
    return form


async def _plain(request: Request) -> Form:
    parser = FormParser(request.headers, request.stream(), max_fields=100, max_part_size=_LONGEST_PLAIN_FIELD)
    return await _collect(parser)


async def _with_files(view: Page) -> AsyncIterator[Form]:
    headers, limit = view.request.headers, view.settings.max_upload_bytes
    parser = _InMemoryParser if headers.get("content-type", "").startswith("multipart/") else FormParser

    async def receive(chunks: AsyncGenerator[bytes, None]) -> Form:
        try:
            return await _collect(parser(headers, chunks, max_fields=10, max_part_size=limit))
        except HTTPException as error:
            if error.status_code != 413:
                raise
            return Form(errors={"": f"That is over the limit of {view.settings.max_upload_mib:g} MiB."}, status=413)

    async with uploads.held(view.request, receive) as form:
        yield form


def _in_query(request: Request) -> Form:
    query = request.query_params
    return Form({name: [value.strip() for value in query.getlist(name)] for name in query})


QueryForm = Annotated[Form, Depends(_in_query)]
PlainForm = Annotated[Form, Depends(_plain)]
UploadForm = Annotated[Form, Depends(_with_files)]
