"""A user's whole checkout: its root modules, and what a change does to its files."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from tfknot.errors import InputError
from tfknot.options import Limits
from tfknot.readers.configuration.trees import FileTree
from tfknot_connectors.git.checkouts import WorkTree
from tfknot_connectors.git.files import UnchangingFiles, join
from tfknot_connectors.git.trees import changed_paths
from tfknot_connectors.preview.bases import BaseRevision
from tfknot_connectors.preview.local import top_without_git
from tfknot_connectors.preview.surroundings import user_modules
from tfknot_connectors.revisions.reach import FilesRead
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.root_settings import RootLayout
from tfknot_connectors.roots.outlines import may_be_root, outline_of, without_called
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.stacks import StackFiles


class LocalRepository:
    """The root modules at and below a folder. Use it in a `with` block. Folders are named from the repository's top."""

    def __init__(self, folder: Path, environment: Mapping[str, str], module_hosts: Sequence[str] = ()) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        path = folder.resolve()
        self.work_tree = WorkTree.around(path)
        self.top = self.work_tree.top if self.work_tree else top_without_git(path)
        self.folder = path.relative_to(self.top).as_posix()
        self.environment = environment
        self.disk, self._modules = UnchangingFiles(self.top, Limits()), user_modules(module_hosts, environment)
        self.files = StackFiles(RepositoryRevision(self.disk, str(self.top), Limits(), environment), self._modules)
        self.site = self.files.site
        self.home = "." if self.work_tree else self.folder
        """The folder of the settings file, from which its patterns start."""
        self.layout = RootLayout.read(self.files, self.home)
        self.base: BaseRevision | None = None
        self.base_layout = self.layout
        self.unreadable: set[str] = set()
        """Those of the candidates for which the files that they read are not known."""

    def __enter__(self) -> Self:
        self._scratch = TemporaryDirectory(prefix="tfknot-")
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def find_base(self, ref: str | None) -> None:
        self.base = BaseRevision.find(self.work_tree, ref, Path(self._scratch.name), self.environment)
        if self.base:
            with self.base.tree() as tree:
                try:
                    self.base_layout = RootLayout.read(tree)
                except InputError:
                    # The change may be the one that mends the file.
                    self.base_layout = RootLayout()

    def with_stacks(self, base: FileTree) -> StackFiles:
        return StackFiles(replace(self.site, files=base), self._modules)

    def changed_paths(self, base: StackFiles) -> set[str]:
        """Uncommitted edits count, and so do the files that stacks generate."""
        assert self.base and self.work_tree
        found, head = self.base.found, self.work_tree.git.commit("HEAD") or ""
        committed, uncommitted = set(changed_paths(found.git, found.commit, head)), set(self.work_tree.uncommitted())
        changed = (committed | uncommitted) - {
            each for each in committed & uncommitted if self._is_restored(base, each)
        }
        base.with_generated(self.paths | changed)
        generated = base.generated.keys() | self.files.generated.keys()
        return changed | {path for path in generated if base.generated.get(path) != self.files.generated.get(path)}

    def _is_restored(self, base: FileTree, path: str) -> bool:
        try:
            is_same_file = base.resolve(path) == self.files.resolve(path) and not (self.top / path).is_dir()
            return is_same_file and base.read(path) == self.files.read(path)
        except InputError:
            return False

    def holds(self, folder: str) -> bool:
        return self.folder in (".", folder) or folder.startswith(f"{self.folder}/")

    @cached_property
    def paths(self) -> set[str]:
        return self.files.with_generated(self.work_tree.files() if self.work_tree else self.disk.under(self.folder))

    @cached_property
    def candidates(self) -> dict[str, FilesRead]:
        """The files that each folder reads, if it is a root module or a module that could pass for one."""
        folders = sorted({posixpath.dirname(path) or "." for path in self.paths})
        watched = filter(self.layout.watches_folder, folders)
        return {folder: self._reach(folder) for folder in watched if may_be_root(self.files, folder, self.layout)}

    def _reach(self, folder: str) -> FilesRead:
        try:
            return read_root(self.site, folder).reach
        except InputError:
            self.unreadable.add(folder)
            return FilesRead(modules=frozenset({folder}), data=frozenset({folder}))

    def roots(self, among: Iterable[str] | None = None, *, anywhere: bool = False) -> list[str]:
        """Those of the candidates that no other calls or includes. Only they and their callers are parsed."""
        wanted = {each for each in (self.candidates if among is None else among) if anywhere or self.holds(each)}
        included = {join(folder, UNIT_FILE) for folder in wanted}
        users = {
            folder: used
            for folder, reach in self.candidates.items()
            if (used := ((reach.modules & wanted) | {join(path, "..") for path in reach.files & included}) - {folder})
        }
        disputed = {*users, *(folder for used in users.values() for folder in used)}
        outlines = {folder: outline_of(self.site, folder, self.layout) for folder in disputed}
        return sorted(wanted - (disputed - without_called(outlines, self.files).keys()))
