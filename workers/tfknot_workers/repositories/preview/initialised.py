"""What `init` and `workspace select` left in a root module's data folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tfknot.errors import InputError
from tfknot.formats.configuration.declarations import Call
from tfknot.formats.configuration.installed import Record
from tfknot.formats.reader import read_file
from tfknot.formats.text import to_text
from tfknot.options import MIB, Limits
from tfknot_workers.repositories.roots.backends import Backend

_LIMITS = Limits(size=16 * MIB)


class _SavedBackend(Struct):
    type: str = ""
    config: dict[str, Any] | None = None


class _Pointer(Struct):
    backend: _SavedBackend | None = None


class _Manifest(Struct, rename="pascal"):
    modules: list[Record] | None = None


class Initialised:
    def __init__(self, working_folder: Path, environment: Mapping[str, str]) -> None:
        self.working_folder = working_folder
        self._data = working_folder / (environment.get("TF_DATA_DIR") or ".terraform")
        self.backend_file = self._data / "terraform.tfstate"

    def workspace(self) -> str:
        return self._text(self._data / "environment").strip() or "default"

    def backend(self) -> Backend | None:
        """With the settings that were given to `init`."""
        try:
            saved = msgspec.json.decode(self._text(self.backend_file) or "{}", type=_Pointer).backend
        except msgspec.DecodeError:
            raise InputError(f"{self.backend_file} is damaged: run `init` again") from None
        if not saved or not saved.type:
            return None
        return Backend(saved.type, {name: value for name, value in (saved.config or {}).items() if value is not None})

    def module(self, key: str, source: str, constraint: str) -> Path | None:
        """A `ModuleFinder`, for a data folder that is not the root module's own `.terraform`."""
        try:
            manifest = msgspec.json.decode(self._text(self._data / "modules/modules.json") or "{}", type=_Manifest)
        except msgspec.DecodeError:
            return None
        for record in manifest.modules or ():
            folder = (self.working_folder / record.dir).resolve()
            if record.key == key and record.fits(Call(source, constraint)):
                return folder if folder.is_relative_to(self._data.resolve()) else None
        return None

    def _text(self, path: Path) -> str:
        return to_text(read_file(path, _LIMITS)) if path.is_file() else ""
