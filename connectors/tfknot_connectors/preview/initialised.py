"""What `init` and `workspace select` left in a root module's data folder."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from tfknot.options import MIB, Limits
from tfknot.readers.configuration.declarations import ModuleCall
from tfknot.readers.configuration.installed import Manifest
from tfknot.readers.configuration.saved_backend import read_saved_backend
from tfknot.readers.reader import read_file
from tfknot.text import to_text
from tfknot_connectors.roots.backends import BackendBlock

_LIMITS = Limits(size=16 * MIB)


class Initialised:
    def __init__(self, working_folder: Path, environment: Mapping[str, str]) -> None:
        self.working_folder = working_folder
        self._data = working_folder / (environment.get("TF_DATA_DIR") or ".terraform")
        self.backend_file = self._data / "terraform.tfstate"

    def workspace(self) -> str:
        return self._text(self._data / "environment").strip() or "default"

    def backend(self) -> BackendBlock | None:
        """With the settings that were given to `init`."""
        kind, settings = read_saved_backend(self._text(self.backend_file) or "{}", str(self.backend_file))
        return BackendBlock(kind, settings) if kind else None

    def module(self, key: str, source: str, constraint: str) -> Path | None:
        """A `ModuleFinder`, for a data folder that is not the root module's own `.terraform`."""
        try:
            manifest = msgspec.json.decode(self._text(self._data / "modules/modules.json") or "{}", type=Manifest)
        except msgspec.DecodeError:
            return None
        for record in manifest.modules or ():
            folder = (self.working_folder / record.dir).resolve()
            if record.key == key and record.fits(ModuleCall(source, constraint)):
                return folder if folder.is_relative_to(self._data.resolve()) else None
        return None

    def _text(self, path: Path) -> str:
        return to_text(read_file(path, _LIMITS)) if path.is_file() else ""
