"""A repository's files, in a commit or on disk, by their paths from its top. No link leads out of it."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from tfknot.errors import InputError, LimitError
from tfknot.options import MIB, Limits
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import DiskTree, FileTree, TooLargeError

NEVER_READ = frozenset({".git", ".terraform", ".terragrunt-cache"})
"""What a branch puts there could pose as installed modules."""


# The search for root modules spells each path a dozen times in a row.
@lru_cache(maxsize=256)
def join(*parts: str) -> str:
    """The top of the repository is `.`."""
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def parents(path: str) -> Iterator[str]:
    """Nearest first, down to `.`."""
    while path != ".":
        path = path.rpartition("/")[0].rstrip("/") or "."
        yield path


def is_inside(path: str) -> bool:
    return not (path.startswith("/") or "\0" in path or ".." in path.split("/"))


class DiskFiles(DiskTree):
    """A checkout on disk, which is listed as a commit is: sorted, with its links, and without what tools put there.

    It is taken not to change meanwhile, so that each folder is listed once for all root modules.
    """

    def __init__(self, top: Path, limits: Limits) -> None:
        super().__init__(top.resolve(), limits, top)
        self._listings: dict[str, dict[str, os.DirEntry[str]]] = {}
        self._names: dict[str, list[str]] = {}
        self._resolved: dict[str, str | None] = {".": "."}
        self._configuration: dict[str, bytes | None] = {}

    def resolve(self, path: str) -> str | None:
        if path not in self._resolved:
            folder, _, name = path.rpartition("/")
            parent = self.resolve(folder or ".") if is_inside(path) and name not in ("", ".") else None
            entry = self._listing(parent).get(name) if parent else None
            if not parent or (entry and entry.is_symlink()):
                self._resolved[path] = super().resolve(path)
            else:
                self._resolved[path] = name if parent == "." else f"{parent}/{name}"
        return self._resolved[path]

    def names(self, folder: str) -> list[str]:
        if folder not in self._names:
            entries = self._listing(real) if (real := self.resolve(folder)) else {}
            self._names[folder] = [name for name, entry in entries.items() if not _is_folder(entry)]
        return self._names[folder]

    def under(self, path: str) -> Iterator[str]:
        if real := self.resolve(path):
            yield from [real] if self._is_file(real) else self._below(real)

    def _below(self, folder: str) -> Iterator[str]:
        entries, prefix = self._listing(folder), "" if folder == "." else f"{folder}/"
        yield from (prefix + name for name, entry in entries.items() if not entry.is_dir(follow_symlinks=False))
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False) and name not in NEVER_READ:
                yield from self._below(prefix + name)

    def read(self, path: str) -> bytes | None:
        if path in self._configuration:
            return self._configuration[path]
        real = self.resolve(path)
        try:
            data = self._content(real) if real and self._is_file(real) else None
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if is_configuration_file(path.rpartition("/")[2]):
            self._configuration[path] = data
        return data

    def _is_file(self, real: str) -> bool:
        folder, _, name = real.rpartition("/")
        entry = self._listing(folder or ".").get(name)
        # A file system that ignores case also finds a name that it does not list.
        return entry.is_file(follow_symlinks=False) if entry else os.path.isfile(f"{self.root}/{real}")  # noqa: PTH113

    def _listing(self, folder: str) -> "dict[str, os.DirEntry[str]]":
        if folder not in self._listings:
            try:
                with os.scandir(f"{self.root}/{folder}") as entries:
                    self._listings[folder] = dict(sorted((entry.name, entry) for entry in entries))
            except OSError:
                self._listings[folder] = {}
        return self._listings[folder]


def _is_folder(entry: "os.DirEntry[str]") -> bool:
    try:
        return entry.is_dir()
    except OSError:
        # A link that leads to itself.
        return False


class Overlay:
    """One set of files, with some paths taken from another."""

    def __init__(self, main: FileTree, other: FileTree, paths: Iterable[str]) -> None:
        self._main, self._other = main, other
        self._paths = _readable(tuple(paths))

    def resolve(self, path: str) -> str | None:
        return self._side(path).resolve(path)

    def names(self, folder: str) -> list[str]:
        added = (name for name in self._other.names(folder) if self._side(join(folder, name)) is self._other)
        return sorted({*self._main.names(folder), *added})

    def under(self, path: str) -> Iterator[str]:
        yield from self._side(path).under(path)
        prefix = "" if path == "." else f"{path}/"
        for added in sorted(each for each in self._paths if each.startswith(prefix)):
            yield from self._other.under(added)

    def read(self, path: str) -> bytes | None:
        own = self._main.read(path)
        return self._side(path).read(path) if own is None else own

    def _side(self, path: str) -> FileTree:
        path = join(path)
        return self._main if self._paths.isdisjoint((path, *parents(path))) else self._other


# Each of a thousand root modules asks with the same thousand ignored paths.
@lru_cache(maxsize=2)
def _readable(paths: tuple[str, ...]) -> frozenset[str]:
    return frozenset(path for path in paths if NEVER_READ.isdisjoint(path.split("/")))


class Watching:
    """Notes what is asked for, whether it exists or not."""

    def __init__(self, files: FileTree) -> None:
        self._files = files
        self.asked: set[str] = set()
        self.walked: set[str] = set()

    def resolve(self, path: str) -> str | None:
        return self._files.resolve(path)

    def names(self, folder: str) -> list[str]:
        return self._files.names(folder)

    def under(self, path: str) -> Iterator[str]:
        self.walked.add(path)
        return self._files.under(path)

    def read(self, path: str) -> bytes | None:
        self.asked.add(path)
        return self._files.read(path)


class Writer:
    """Fills a new folder with what a stranger chose, within limits."""

    def __init__(self, top: Path, limits: Limits) -> None:
        top.mkdir(parents=True, exist_ok=True)
        self._top = top.resolve()
        self._limits = limits
        self._entries = 0
        self._room = limits.unpacked_size
        self._links: list[tuple[str, str]] = []

    def has(self, path: str) -> bool:
        return is_inside(path) and os.path.lexists(self._top / path)

    def write(self, path: str, data: bytes | None) -> None:
        if data is None:
            return
        self._room -= len(data)
        if self._room < 0:
            raise LimitError(f"the files take more than the limit of {self._limits.unpacked_size / MIB:,g} MiB")
        try:
            if place := self._place(path):
                place.write_bytes(data)
        except OSError as error:
            raise InputError(f"cannot make a copy of {path}: {error.strerror}") from None

    def copy(self, files: FileTree, paths: Iterable[str], into: str = ".") -> None:
        """A link that leaves the repository is left out. The others are made by `finish`."""
        for path in paths:
            if (target := files.resolve(path)) and target != path:
                self._links.append((join(into, path), join(into, target)))
            elif target:
                self.copy_content(files, path, join(into, path))

    def copy_content(self, files: FileTree, path: str, copy: str) -> None:
        try:
            data = files.read(path)
        except TooLargeError as error:
            # A prediction would not read it either, but must find it too large rather than absent.
            data = bytes(error.most + 1)
        self.write(copy, data)

    def finish(self) -> None:
        """Makes the links, which come last so that nothing is written through one."""
        try:
            places = [(self._place(path), target) for path, target in self._links if is_inside(target)]
            for place, target in places:
                if place and not os.path.lexists(place):
                    place.symlink_to(os.path.relpath(self._top / target, place.parent))
        except OSError as error:
            raise InputError(f"cannot make a copy of a link: {error.strerror}") from None

    def _place(self, path: str) -> Path | None:
        if not is_inside(path) or NEVER_READ & set(path.lower().split("/")):
            return None
        self._entries += 1
        if self._entries > self._limits.entries:
            raise LimitError(f"there are more than the limit of {self._limits.entries:,} files")
        place = self._top / path
        place.parent.mkdir(parents=True, exist_ok=True)
        return place
