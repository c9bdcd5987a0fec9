"""The files around a root module: on disk, in an archive, or with modules from elsewhere among them."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from tfknot.errors import InputError
from tfknot.options import Limits


class FileTree(Protocol):
    """Files by path, relative to the root module."""

    def names(self, folder: str) -> list[str]:
        """The files in a folder."""

    def walk(self, folder: str) -> Iterator[str]:
        """The files at any depth below a folder, relative to it."""

    def read(self, path: str) -> bytes | None:
        """None where there is no such file. More than a configuration file's limit is cut one byte past it."""

    def is_inside(self, path: str) -> bool:
        """Whether a path, with its links followed, stays in the repository."""

    def real_name(self, path: str) -> str:
        """The name of the file that a path leads to."""


class DiskTree:
    def __init__(self, root: Path, limits: Limits, repository: Path | None = None) -> None:
        """Given a `repository`, nothing outside it is read. Otherwise `is_inside` only advises."""
        self.root = root
        self._most = limits.configuration_file_size
        self._confined = repository is not None
        self._repository = _real(repository or repository_around(_real(root)))

    def names(self, folder: str) -> list[str]:
        path = self.root / folder
        if not path.is_dir() or (self._confined and not self.is_inside(folder)):
            return []
        return [entry.name for entry in path.iterdir() if entry.is_file()]

    def walk(self, folder: str) -> Iterator[str]:
        top = self.root / folder
        for parent, folders, names in os.walk(top):
            folders[:] = [name for name in folders if name != ".git"]
            yield from (Path(parent, name).relative_to(top).as_posix() for name in names)

    def read(self, path: str) -> bytes | None:
        if not (self.root / path).is_file():
            return None
        if self._confined and not self.is_inside(path):
            raise InputError(f"{path} leads out of the repository, so it is not read")
        with (self.root / path).open("rb") as file:
            return file.read(self._most + 1)

    def is_inside(self, path: str) -> bool:
        real = _real(self.root / path)
        return real.is_relative_to(self._repository) and ".git" not in real.relative_to(self._repository).parts

    def real_name(self, path: str) -> str:
        return _real(self.root / path).name


class MemoryTree:
    """An archive's files. No path can lead out of it."""

    def __init__(self, files: Mapping[str, bytes], root: str = "") -> None:
        self._files = files
        self._root = root
        self._folders: dict[str, list[str]] = defaultdict(list)
        for path in files:
            self._folders[posixpath.dirname(path) or "."].append(posixpath.basename(path))

    def names(self, folder: str) -> list[str]:
        return self._folders.get(self._resolve(folder), [])

    def walk(self, folder: str) -> Iterator[str]:
        prefix = f"{self._resolve(folder)}/".removeprefix("./")
        return (path.removeprefix(prefix) for path in self._files if path.startswith(prefix))

    def read(self, path: str) -> bytes | None:
        return self._files.get(self._resolve(path))

    def is_inside(self, path: str) -> bool:
        steps = self._resolve(path).split("/")
        return steps[0] not in ("", "..") and ".git" not in steps

    def real_name(self, path: str) -> str:
        return posixpath.basename(self._resolve(path))

    def _resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))


class MountedTree:
    """A tree with folders of other trees in it, where `init` would have installed them."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._mounts: dict[str, tuple[FileTree, str]] = {}

    def mount(self, at: str, tree: FileTree, folder: str) -> None:
        self._mounts[at] = (tree, folder)

    def names(self, folder: str) -> list[str]:
        tree, inner = self._locate(folder)
        return tree.names(inner)

    def walk(self, folder: str) -> Iterator[str]:
        tree, inner = self._locate(folder)
        return tree.walk(inner)

    def read(self, path: str) -> bytes | None:
        tree, inner = self._locate(path)
        return tree.read(inner)

    def is_inside(self, path: str) -> bool:
        tree, inner = self._locate(path)
        return tree.is_inside(inner)

    def real_name(self, path: str) -> str:
        tree, inner = self._locate(path)
        return tree.real_name(inner)

    def _locate(self, path: str) -> tuple[FileTree, str]:
        steps = posixpath.normpath(path).split("/")
        if mounted := self._mounts.get("/".join(steps[:3])):
            return mounted[0], posixpath.join(mounted[1], *steps[3:])
        return self._tree, path


def _real(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of links.
    return Path(os.path.realpath(path))


def repository_around(folder: Path) -> Path:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
