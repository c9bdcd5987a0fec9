"""A backend block's settings, read as the engine reads them: from the block, and else from its variables."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfknot.errors import InputError
from tfknot.lang.values import is_known
from tfknot.readers.locator import nested_block
from tfknot_connectors.errors import PIPE_IT, UnseenBackendError


class BackendSettings(Mapping[str, Any]):
    """Reading a value that could not be worked out is an error: the default could be another server or identity."""

    def __init__(self, arguments: Mapping[str, Any] = {}, folder: Path = Path()) -> None:
        self._arguments = arguments
        self._folder = folder
        self.skipped: list[str] = []

    def __getitem__(self, name: str) -> Any:
        if not is_known(value := self._arguments[name]):
            raise UnseenBackendError(
                f"the value of the backend's {name} is not known: run `init` first, or give it with --backend-config"
            )
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._arguments)

    def __len__(self) -> int:
        return len(self._arguments)

    def text(self, name: str, *variables: str) -> str | None:
        value = self.get(name)
        if isinstance(value, Mapping | list | tuple):
            raise InputError(f"the backend's {name} must be a string")
        given = ("" if value is None else str(value), *(os.environ.get(variable, "") for variable in variables))
        return next(filter(None, map(str.strip, given)), None)

    def texts(self, name: str) -> list[str]:
        if not isinstance(values := self.get(name) or (), list | tuple):
            raise InputError(f"the backend's {name} must be a list")
        return [str(value) for value in values]

    def flag(self, name: str, *variables: str) -> bool | None:
        text = self.text(name, *variables)
        return text.lower() in ("true", "1") if text else None

    def block(self, name: str) -> "BackendSettings":
        if isinstance(self.get(name), str):
            raise InputError(f"the backend's {name} must be an object")
        return BackendSettings(nested_block(self, name), self._folder)

    def path(self, text: str) -> Path:
        """The engine runs in the root module's folder."""
        return self._folder / os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111 (it never raises)

    def file(self, name: str, *variables: str) -> bytes | None:
        """The content of the file that a setting names."""
        text = self.text(name, *variables)
        try:
            return self.path(text).read_bytes() if text else None
        except OSError as error:
            raise InputError(f"cannot read the file that the backend's {name} names: {error.strerror}") from None

    def refuse(self, name: str, *variables: str) -> None:
        """For a setting without which tfknot would ask the wrong server."""
        if self._is_set(name, *variables):
            raise InputError(f"tfknot cannot follow the backend's {' or '.join((name, *variables))}: {PIPE_IT}")

    def skip(self, name: str, *variables: str) -> None:
        """For a setting without which the right server may refuse. The error then names it."""
        self.skipped += [name] if self._is_set(name, *variables) else []

    def _is_set(self, name: str, *variables: str) -> bool:
        values = (self._arguments.get(name), *map(os.environ.get, variables))
        return any(value and value not in ("false", "0") for value in values)


def with_scheme(endpoint: str) -> str:
    return endpoint if "://" in endpoint else f"https://{endpoint}"
