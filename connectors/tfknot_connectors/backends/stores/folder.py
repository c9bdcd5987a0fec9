"""A local folder of states and plans."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from tfknot.model import StateLocator
from tfknot_connectors.backends.base import Download, GoneError, Listed, SourceError
from tfknot_connectors.backends.source import S3LayoutSettings, StateSource, is_watched

_SKIPPED_FOLDERS = {".git", ".terraform", ".terragrunt-cache", "lost+found", "node_modules"}
# A process that closes any handle on these loses SQLite's locks, which can corrupt the database.
_OWN_DATABASE = re.compile(r"tfknot\.db(-wal|-shm|-journal)?")


class FolderSettings(S3LayoutSettings):
    """The settings of a source that is a local folder."""

    takes_prefix = False

    def open(self) -> StateSource:
        return FolderStore(self)

    @classmethod
    def clean_url(cls, url: str) -> str:
        if not url:
            raise ValueError("must be a folder, or a URL such as s3://bucket/prefix")
        return str(Path(url).expanduser().resolve())

    @classmethod
    def split_object_url(cls, url: str) -> tuple[str, str]:
        """The file system's root, since a workspace that was never applied has no folder yet."""
        return "/", str(Path(url).absolute()).lstrip("/")

    def key_of(self, locator: StateLocator) -> str | None:
        path = Path(locator.key)
        inside = not locator.root and path.is_relative_to(self.url)
        return path.relative_to(self.url).as_posix() if inside else None


class FolderStore(StateSource):
    """Reads the files below a local folder."""

    def __init__(self, settings: FolderSettings) -> None:
        super().__init__(settings)
        self._root = Path(settings.url)

    def listing(self) -> Iterator[list[Listed]]:
        errors: list[OSError] = []
        listed = []
        for folder, subfolders, names in os.walk(self._root, onerror=errors.append):
            # Kubernetes keeps a mounted volume's real files under `..data`, and links to them.
            subfolders[:] = [name for name in subfolders if name not in _SKIPPED_FOLDERS and name[:2] != ".."]
            for name in filterfalse(_OWN_DATABASE.fullmatch, names):
                try:
                    listed += self._entry(Path(folder, name))
                except FileNotFoundError:
                    continue
                except OSError as error:
                    errors.append(error)
        yield listed
        if errors:
            raise SourceError(f"cannot list {errors[0].filename}: {errors[0].strerror}")

    def _entry(self, path: Path) -> list[Listed]:
        key = path.relative_to(self._root).as_posix()
        if not is_watched(self.settings, key) or not stat.S_ISREG((status := path.stat()).st_mode):
            return []
        token = f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"
        return [Listed(os.fsencode(key).decode(errors="backslashreplace"), token, status.st_size, status.st_mtime)]

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        try:
            with self._path(key).open("rb") as file:
                status = os.fstat(file.fileno())
                yield Download(file.read, status.st_size, status.st_mtime)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and self._root.is_dir():
                raise GoneError from None
            raise SourceError(f"cannot read {self._root / key}: {error.strerror}") from None

    def _path(self, key: str) -> Path:
        if "\\x" in key and not (self._root / key).exists():
            # A name that is not UTF-8 was listed with its odd bytes spelled out.
            key = os.fsdecode(re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), key.encode()))
        return self._root / key
