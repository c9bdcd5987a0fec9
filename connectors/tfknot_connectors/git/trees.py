"""The files of a commit, read from git's objects."""

import os
import posixpath
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple, Self

from tfknot.errors import LimitError
from tfknot.options import Limits
from tfknot.readers.configuration.trees import TooLargeError
from tfknot_connectors.errors import DamagedCloneError, RemoteError
from tfknot_connectors.git.command import OBJECT_ID, Git
from tfknot_connectors.git.files import NEVER_READ, folder_of, is_inside, join

LINK, SUBMODULE = "120000", "160000"
MOST_FILES = 1_000_000
_MOST_LINKS = 40
_LONGEST_LINK = 4096


class TreeEntry(NamedTuple):
    """A file in a commit, as git lists it."""

    mode: str
    object_id: str


class CommitTree:
    """Use it in a `with` block: one git process serves all its reads."""

    def __init__(self, git: Git, revision: str, limits: Limits) -> None:
        self._git = git
        self._limits = limits
        self._stack = ExitStack()
        self._reader: subprocess.Popen[bytes] | None = None
        self._damage: DamagedCloneError | None = None
        # A module's files are asked for several times, and each answer of git means waiting for another process.
        self._blob = lru_cache(maxsize=32)(self._ask_for_blob)
        self.entries, self._paths, self.folders = (_indexed if OBJECT_ID.fullmatch(revision) else _index)(git, revision)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_reader()
        # A caller may have caught it as one root module's fault, which would be kept until that module changes.
        if self._damage:
            raise self._damage

    def _end_reader(self) -> None:
        self._reader = None
        self._stack.close()

    def resolve(self, path: str) -> str | None:
        reached: list[str] = []
        ahead, links = path.split("/")[::-1], 0
        if path.startswith("/"):
            return None
        while ahead:
            name = ahead.pop()
            if name == "..":
                if not reached:
                    return None
                reached.pop()
            elif name not in ("", "."):
                entry = self.entries.get("/".join((*reached, name)))
                if not entry or entry.mode != LINK:
                    reached.append(name)
                    continue
                target = os.fsdecode(self._blob(path, entry, _LONGEST_LINK))
                links += 1
                if target.startswith("/") or links > _MOST_LINKS:
                    return None
                ahead += target.split("/")[::-1]
        return "/".join(reached) or "."

    def names(self, folder: str) -> list[str]:
        return self.folders.get(self.resolve(folder) or "", [])

    def under(self, path: str) -> Iterator[str]:
        real = self.resolve(path)
        if real == ".":
            yield from self._paths
        elif real in self.entries:
            yield real
        elif real:
            # "0" is the character after "/".
            yield from self._paths[bisect_left(self._paths, f"{real}/") : bisect_left(self._paths, f"{real}0")]

    def read(self, path: str) -> bytes | None:
        entry = self.entries.get(self.resolve(path) or "")
        if not entry or entry.mode == SUBMODULE:
            return None
        return self._blob(path, entry, self._limits.configuration_file_size)

    def _ask_for_blob(self, path: str, entry: TreeEntry, most: int) -> bytes:
        if not self._reader:
            started = self._git.started(("cat-file", "--batch"), subprocess.PIPE, subprocess.DEVNULL)
            self._reader = self._stack.enter_context(started)
        questions, answers = self._reader.stdin, self._reader.stdout
        assert questions and answers
        questions.write(f"{entry.object_id}\n".encode())
        questions.flush()
        header = answers.readline().split()
        if len(header) == 3:
            if (size := int(header[2])) > most:
                self._end_reader()
                raise TooLargeError(path, most)
            if len(content := answers.read(size + 1)) > size:
                return content[:-1]
        self._end_reader()
        try:
            # Asked for this object alone, git says what is wrong with it.
            self._git.ask("cat-file", "blob", entry.object_id)
        except DamagedCloneError as error:
            self._damage = error
            raise
        raise RemoteError(f"git does not have the content of {path}")


def _index(git: Git, revision: str) -> tuple[dict[str, TreeEntry], list[str], dict[str, list[str]]]:
    """The entries by path, the sorted paths without submodules, and the names in each folder."""
    listing = git.run("ls-tree", "-r", "-z", "--full-tree", revision)
    if listing.count(b"\0") > MOST_FILES:
        raise LimitError(f"the commit has more than the limit of {MOST_FILES:,} files")
    entries = {}
    for line in os.fsdecode(listing).split("\0")[:-1]:
        details, _, path = line.partition("\t")
        mode, _, object_id = details.split(" ")
        if is_inside(path) and path == join(path) and NEVER_READ.isdisjoint(path.split("/")):
            entries[path] = TreeEntry(mode, object_id)
    paths = sorted(path for path, entry in entries.items() if entry.mode != SUBMODULE)
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(folder_of(path), []).append(posixpath.basename(path))
    return entries, paths, folders


# Each of a repository's thousands of workspaces would otherwise list the same commit again.
_indexed = lru_cache(maxsize=2)(_index)


def changed_paths(git: Git, old: str, new: str) -> list[str]:
    return os.fsdecode(git.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)).split("\0")[:-1]
