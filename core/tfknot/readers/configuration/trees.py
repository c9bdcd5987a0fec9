"""The one way to reach a configuration's files: on disk, in an archive, or with modules mounted among them."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from tfknot.errors import InputError, LimitError
from tfknot.grouping import grouped
from tfknot.options import MIB, Limits


class TooLargeError(LimitError):
    """A file is larger than a configuration file may be."""

    def __init__(self, path: str, most: int) -> None:
        super().__init__(f"{path} is larger than the limit of {most / MIB:,g} MiB")
        self.most = most


class FileTree(Protocol):
    """The files of a repository. It takes paths from its root, which is a root module or the repository's top."""

    def resolve(self, path: str) -> str | None:
        """The path from the repository's top, with links followed. It need not exist. None if it leads out."""

    def names(self, folder: str) -> list[str]:
        """The files straight in a folder."""

    def under(self, path: str) -> Iterator[str]:
        """Every file at or below a path, from the repository's top. Links to folders are not entered."""

    def read(self, path: str) -> bytes | None:
        """None where there is no such file. It can raise TooLargeError."""


def is_in_repository(tree: FileTree, path: str) -> bool:
    """Git's own folder does not count: it can hold credentials."""
    real = tree.resolve(path)
    return real is not None and ".git" not in real.split("/")


def files_below(tree: FileTree, folder: str) -> Iterator[str]:
    """The files at any depth, relative to the folder."""
    prefix = f"{tree.resolve(folder)}/".removeprefix("./")
    return (path.removeprefix(prefix) for path in tree.under(folder) if path.startswith(prefix))


class DiskTree:
    """The files on disk around a root module."""

    def __init__(self, root: Path, limits: Limits, repository: Path | None = None) -> None:
        """Given a `repository`, nothing outside it is read. Otherwise `resolve` only advises."""
        self.root = root
        self._most = limits.configuration_file_size
        self._confined = repository is not None
        self._top = _real(repository or repository_around(_real(root)))

    def resolve(self, path: str) -> str | None:
        if "\0" in path:
            return None
        real = _real(self.root / path)
        return real.relative_to(self._top).as_posix() if real.is_relative_to(self._top) else None

    def names(self, folder: str) -> list[str]:
        path = self.root / folder
        if not path.is_dir() or (self._confined and not is_in_repository(self, folder)):
            return []
        return [entry.name for entry in path.iterdir() if entry.is_file()]

    def under(self, path: str) -> Iterator[str]:
        if not (real := self.resolve(path)):
            return
        if os.path.isfile(self._top / real):  # noqa: PTH113 - Path.is_file raises on a long name
            yield real
        for parent, folders, names in os.walk(self._top / real):
            folders[:] = [name for name in folders if name != ".git"]
            yield from (Path(parent, name).relative_to(self._top).as_posix() for name in names)

    def read(self, path: str) -> bytes | None:
        if not (self.root / path).is_file():
            return None
        if self._confined and not is_in_repository(self, path):
            raise InputError(f"{path} leads out of the repository, so it is not read")
        return self._content(path)

    def _content(self, path: str) -> bytes:
        # For thousands of small files, building a Path or a buffer of the greatest size takes longer than reading.
        with open(os.path.join(self.root, path), "rb") as file:  # noqa: PTH118, PTH123
            data = file.read(min(os.fstat(file.fileno()).st_size or self._most, self._most) + 1)
        if len(data) > self._most:
            raise TooLargeError(posixpath.normpath(path), self._most)
        return data


class MemoryTree:
    """The files of an archive. No path can lead out of it."""

    def __init__(self, files: Mapping[str, bytes], root: str = "") -> None:
        self._files = files
        self._root = root
        self._folders = grouped((posixpath.dirname(path) or ".", posixpath.basename(path)) for path in files)

    def names(self, folder: str) -> list[str]:
        return self._folders.get(self._resolve(folder), [])

    def resolve(self, path: str) -> str | None:
        real = self._resolve(path)
        return None if real.partition("/")[0] in ("", "..") else real

    def under(self, path: str) -> Iterator[str]:
        prefix = f"{self._resolve(path)}/".removeprefix("./")
        return (name for name in self._files if f"{name}/".startswith(prefix))

    def read(self, path: str) -> bytes | None:
        return self._files.get(self._resolve(path))

    def _resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))


class MountedTree:
    """A tree with folders of other trees in it, where `init` installs modules. Each keeps its own top."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._mounts: dict[str, tuple[FileTree, str]] = {}

    def mount(self, at: str, tree: FileTree, folder: str) -> None:
        self._mounts[at] = (tree, folder)

    def names(self, folder: str) -> list[str]:
        tree, inner = self._locate(folder)
        return tree.names(inner)

    def under(self, path: str) -> Iterator[str]:
        tree, inner = self._locate(path)
        return tree.under(inner)

    def read(self, path: str) -> bytes | None:
        tree, inner = self._locate(path)
        return tree.read(inner)

    def resolve(self, path: str) -> str | None:
        tree, inner = self._locate(path)
        return tree.resolve(inner)

    def _locate(self, path: str) -> tuple[FileTree, str]:
        steps = posixpath.normpath(path).split("/")
        for length in range(len(steps) if self._mounts else 0, 0, -1):
            if mounted := self._mounts.get("/".join(steps[:length])):
                return mounted[0], posixpath.join(mounted[1], *steps[length:])
        return self._tree, path


def _real(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of links.
    return Path(os.path.realpath(path))


def repository_around(folder: Path) -> Path:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
