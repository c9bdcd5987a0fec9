"""Fetches one object for the command line, from any store. Every failure is an InputError that names its cause."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tfknot.errors import InputError
from tfknot.model import StateLocator
from tfknot.wording import listed
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.base import LOCK_ENDING, GoneError, SourceError
from tfknot_connectors.backends.source import SourceSettings
from tfknot_connectors.backends.stores import settings_class
from tfknot_connectors.errors import PIPE_IT


class MissingError(InputError):
    """The store answered, and has no such object. A workspace that was never applied has no state."""


def fetch_state(locator: StateLocator, max_size: int, backend: Mapping[str, Any] = {}, folder: Path = Path()) -> bytes:
    """`backend` holds the backend block's arguments, which give the region, endpoint, role or token. The
    files that they name are taken from `folder`.

    Only pass a block that its owner would run `init` on: credentials go to the endpoint that it names.
    """
    return fetch_url(locator.url, max_size, BackendSettings(backend, folder))


def list_keys(root: str, prefix: str, backend: Mapping[str, Any], folder: Path) -> list[str]:
    """The keys in the folder `prefix` of a store, or in all of one that has no folders."""
    given = BackendSettings(backend, folder)
    settings, _ = _source_of(f"{root}/any", given)
    narrowed = {"url": f"{settings.url}/{prefix}".rstrip("/"), "workspace_key_prefix": None}
    settings = settings.model_copy(update=narrowed) if settings.takes_prefix else settings
    try:
        with closing(settings.open_as(given)) as source:
            return [item.key for page in source.pages() for item in page if not item.key.endswith(LOCK_ENDING)]
    except SourceError as error:
        raise InputError(str(error)) from None


def fetch_url(url: str, max_size: int, backend: BackendSettings | None = None) -> bytes:
    """With no `backend`, with the credentials that the store's own tools would find."""
    try:
        settings, key = _source_of(url, backend)
        with closing(settings.open_as(backend or BackendSettings())) as source, source.download(key) as download:
            return download.read_all(max_size)
    except GoneError:
        raise MissingError(f"{url} does not exist") from None
    except SourceError as error:
        if backend and backend.skipped:
            unused = listed(backend.skipped)
            raise InputError(f"{error}. tfknot does not use the backend's {unused}: {PIPE_IT}") from None
        raise InputError(str(error)) from None


def _source_of(url: str, backend: BackendSettings | None) -> tuple[SourceSettings, str]:
    try:
        store = settings_class(url)
        root, key = store.split_object_url(url)
        root = store.clean_url(root)
    except ValueError as error:
        raise InputError(f"the URL {error}. For anywhere else, pipe the file in and name it as -") from None
    if not key:
        raise InputError(f"{root} names no object: add the state's key or name to it")
    given = {} if backend is None else store.from_backend(root, backend)
    try:
        return store.model_validate({name: value for name, value in given.items() if value} | {"url": root}), key
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"the backend's {problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}") from None
