"""Fetches one object for the command line, from any store. Every failure is an InputError that names its cause."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from pydantic import ValidationError

from tfknot.errors import InputError
from tfknot.formats.model import StateLocator
from tfknot_workers.sources.base import GoneError, SourceError, check_size
from tfknot_workers.sources.stores import settings_class


class MissingError(InputError):
    """The store answered, and has no such object. A workspace that was never applied has no state."""


def fetch_state(locator: StateLocator, max_size: int, backend: Mapping[str, Any] | None = None) -> bytes:
    """`backend` holds the backend block's arguments, which give the region, endpoint, role or token.

    Only pass a block that its owner would run `init` on: credentials go to the endpoint that it names.
    """
    return _fetch(locator.url, max_size, backend or {})


def fetch_url(url: str, max_size: int) -> bytes:
    """With the credentials that the store's own tools would find."""
    return _fetch(url, max_size, {})


def _fetch(url: str, max_size: int, backend: Mapping[str, Any]) -> bytes:
    try:
        store = settings_class(url)
        root, key = store.split_object_url(url)
        given = {name: value for name, value in store.from_backend(backend).items() if value}
        settings = store.model_validate(given | {"url": root})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"the state's {problem['loc'][0]} {problem['msg'].removeprefix('Value error, ')}") from None
    except ValueError as error:
        raise InputError(f"the URL {error}. Download the file, or pipe it to -") from None
    if not key:
        raise InputError(f"{url} names no object: add the state's key or name to it")
    try:
        with closing(settings.open()) as source, source.download(key) as download:
            check_size(download.size, max_size)
            return download.read(None)
    except GoneError:
        raise MissingError(f"{url} does not exist") from None
    except SourceError as error:
        raise InputError(str(error)) from None
