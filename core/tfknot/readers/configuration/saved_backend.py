"""The backend that `init` saves as `terraform.tfstate` in a root module's data folder."""

from typing import Any

import msgspec
from msgspec import Struct

from tfknot.errors import InputError


class _Backend(Struct):
    type: str = ""
    config: dict[str, Any] | None = None


class _Pointer(Struct):
    backend: _Backend | None = None


def read_saved_backend(text: str, name: str) -> tuple[str, dict[str, Any]]:
    """Its type, which is empty if there is none, and the settings that have a value. `name` is the file's."""
    try:
        saved = msgspec.json.decode(text, type=_Pointer).backend or _Backend()
    except msgspec.DecodeError:
        raise InputError(f"{name} is damaged: run `init` again") from None
    return saved.type, {setting: value for setting, value in (saved.config or {}).items() if value is not None}
