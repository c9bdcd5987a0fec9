"""A user's whole checkout: its root modules, and what a change does to its files."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tfknot.errors import InputError
from tfknot.options import Checkout, Limits
from tfknot.readers.configuration.installed import WorkingDirectory
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot_connectors.git.checkouts import Base, WorkTree
from tfknot_connectors.git.files import DiskFiles, Overlay, folder_of, join
from tfknot_connectors.git.trees import CommitTree, changed_paths
from tfknot_connectors.logins import login_tokens
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.hosts import Hosts
from tfknot_connectors.preview.parallel import on_all_cores
from tfknot_connectors.revisions.reach import FilesRead
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.root_settings import RootLayout
from tfknot_connectors.roots.outlines import may_be_root, outline_of, without_called
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.terragrunt.configs import STACK_FILE, UNIT_FILE
from tfknot_connectors.terragrunt.stacks import STACK_FOLDER, StackFiles
from tfknot_connectors.user_cache import user_cache

UNIT_CACHE = ".terragrunt-cache"
_UNITS_IN_A_BATCH = 64


class LocalRepository:
    """A user's checkout, and the folder in it that a command is about. Folders are named from the checkout's top."""

    def __init__(self, folder: Path, environment: Mapping[str, str], module_hosts: Sequence[str] = ()) -> None:
        path = folder.resolve()
        self.work_tree = WorkTree.around(path)
        self.top = self.work_tree.top if self.work_tree else _top_without_git(path)
        self.folder = path.relative_to(self.top).as_posix()
        self.home = "." if self.work_tree else self.folder
        """The folder of the settings file, from which its patterns start."""
        self.environment = environment
        allowed = module_hosts or re.findall(r"[^,\s]+", environment.get("TFKNOT_MODULE_HOSTS", ""))
        self._hosts = Hosts(allowed, setting="--module-host", registry_tokens=login_tokens(environment))
        self._stack_sources = self.module_finder()
        self.disk = DiskFiles(self.top, Limits())
        self.files = self._with_stacks(self.disk)
        self.site = self.files.site
        # A stack's unit need not be on disk.
        if not (folder.is_dir() or self.files.names(self.folder) or self.folder in self.files.problems):
            raise InputError(f"{folder} is not a folder")
        self.base: Base | None = None
        self.base_layout = RootLayout()
        self.applied: LocalRepository | None = None
        """In place of a `base`: a copy of `folder` as it was last applied."""
        self.unreadable: set[str] = set()
        """Those of the candidates for which the files that they read are not known."""
        self.listings: dict[str, list[str]] = {}
        """Of the stores. Hundreds of root modules keep their named workspaces in the same folder of one bucket."""

    def __reduce__(self) -> tuple[object, ...]:
        """Another process reads the files for itself, and is spared only the search for the base."""
        found = {"base": self.base, "base_layout": self.base_layout, "applied": self.applied}
        return LocalRepository, (self.top / self.folder, dict(self.environment), self._hosts.allowed), found

    def counterpart(self, folder: str, other: "LocalRepository") -> str:
        """What the `other` copy calls one of this one's folders."""
        return join(other.folder, posixpath.relpath(folder, self.folder))

    @cached_property
    def layout(self) -> RootLayout:
        return replace(RootLayout.read(self.files, self.home), before=self.base_layout if self.base else None)

    def module_finder(self) -> Modules:
        """With the engines' own tokens for registries, and the user's own access to git."""
        return Modules(user_cache(self.environment), self._hosts, as_user=True)

    def find_base(self, ref: str | None, scratch: Path) -> None:
        """The history that a shallow clone lacks is fetched into `scratch`."""
        self.base = self.work_tree.base(ref, scratch, self.environment) if self.work_tree else None
        if self.base:
            # The change may be the one that mends the settings file.
            with self.base.tree() as tree, suppress(InputError):
                self.base_layout = RootLayout.read(self.base_files(tree))
        elif ref:
            raise InputError("--base-ref needs a git checkout with a commit, and this folder is in none")

    def base_files(self, tree: CommitTree) -> StackFiles:
        """What git does not version is the same on both sides: ignored var files, and submodules that did not move."""
        assert self.base
        return self._with_stacks(Overlay(tree, self.disk, [*self.base.ignored, *self.base.unmoved]))

    def _with_stacks(self, files: FileTree) -> StackFiles:
        return StackFiles(RepositoryRevision(files, str(self.top), Limits(), self.environment), self._stack_sources)

    def working_folder(self, folder: str) -> Path:
        """Terragrunt runs the engine in a copy of the unit's source. The latest one counts."""
        path = self.top / folder
        copies = path.glob(f"{UNIT_CACHE}/*/*/**/.terragrunt-module-manifest") if (path / UNIT_FILE).exists() else ()
        marks = [mark for mark in copies if (mark.parent / UNIT_FILE).exists()]
        return max(marks, key=lambda mark: mark.stat().st_mtime).parent if marks else path

    def initialised(self, folder: str) -> WorkingDirectory:
        """What `init` left for a root module."""
        checkout = Checkout(self.working_folder(folder), data_folder=self.environment.get("TF_DATA_DIR"))
        return WorkingDirectory.on_disk(checkout, Limits())

    def selected_workspace(self, folder: str) -> str:
        return self.environment.get("TF_WORKSPACE") or self.initialised(folder).selected_workspace() or "default"

    def paths_of(self, files: Iterable[Path | str]) -> list[str]:
        """From the top, of those files on disk that are in the checkout."""
        paths = (Path(file).resolve() for file in files)
        return [path.relative_to(self.top).as_posix() for path in paths if path.is_relative_to(self.top)]

    def changed_paths(self, base: StackFiles) -> set[str]:
        """Uncommitted edits count, and so do the files that stacks generate."""
        assert self.base and self.work_tree
        head = self.work_tree.git.commit("HEAD") or ""
        committed = set(changed_paths(self.base.git, self.base.commit, head))
        uncommitted = set(self.work_tree.uncommitted())
        restored = {path for path in committed & uncommitted if self._is_restored(base, path)}
        changed = (committed | uncommitted) - restored
        return changed | self.files.differences(base, self._paths | changed)

    def _is_restored(self, base: FileTree, path: str) -> bool:
        try:
            is_same_file = base.resolve(path) == self.files.resolve(path) and not (self.top / path).is_dir()
            return is_same_file and base.read(path) == self.files.read(path)
        except InputError:
            return False

    def holds(self, folder: str) -> bool:
        return self.folder in (".", folder) or folder.startswith(f"{self.folder}/")

    @cached_property
    def _paths(self) -> set[str]:
        return set(self.work_tree.files() if self.work_tree else self.disk.under(self.folder))

    @cached_property
    def candidates(self) -> dict[str, FilesRead]:
        """The files that each folder reads, if it is a root module or a module that could pass for one."""
        self.files.generate_all(self._paths)
        folders = sorted(self.files.without_templates(set(map(folder_of, (*self._paths, *self.files.generated)))))
        files, watched = self.searched.files, filter(self.layout.watches_folder, folders)
        folders = [folder for folder in watched if may_be_root(files, folder, self.layout)]
        # Only Terragrunt's units take long enough to be worth other processes.
        count = 1 + sum(UNIT_FILE in files.names(folder) for folder in folders) // _UNITS_IN_A_BATCH
        batches = [folders[start::count] for start in range(count)]
        found = on_all_cores(self._reaches, batches, if_killed=self._reaches)
        reaches = {folder: reach for batch in found for folder, reach in batch.items()}
        self.unreadable.update(folder for folder in folders if not reaches[folder])
        return {each: reaches[each] or FilesRead(frozenset({each}), frozenset({each})) for each in folders}

    @cached_property
    def searched(self) -> RepositoryRevision:
        """For a search through every root module. Where there is no stack, it need not look for one at each read."""
        has_stacks = any(path.endswith(STACK_FILE) or STACK_FOLDER in path for path in self._paths)
        return self.site if has_stacks or self.files.generated else replace(self.site, files=self.disk)

    def _reaches(self, folders: Sequence[str]) -> dict[str, FilesRead | None]:
        found: dict[str, FilesRead | None] = dict.fromkeys(folders)
        for folder in folders:
            with suppress(InputError):
                found[folder] = read_root(self.searched, folder).reach
        return found

    def roots(self, among: Iterable[str] | None = None, *, anywhere: bool = False) -> list[str]:
        """Those of the candidates that no other calls, includes or links to. Only they and their users are parsed."""
        wanted = {each for each in (self.candidates if among is None else among) if anywhere or self.holds(each)}
        included = {join(folder, UNIT_FILE) for folder in wanted}
        for folder in wanted:
            included.update(join(folder, name) for name in filter(is_configuration_file, self.files.names(folder)))
        users = {
            folder: used
            for folder, reach in self.candidates.items()
            if (used := ((reach.modules & wanted) | {join(path, "..") for path in reach.files & included}) - {folder})
        }
        disputed = {*users, *(folder for used in users.values() for folder in used)}
        outlines = {folder: outline_of(self.site, folder, self.layout) for folder in disputed}
        return sorted(wanted - (disputed - without_called(outlines, self.files, self.layout).keys()))


def _top_without_git(folder: Path) -> Path:
    """High enough for what a Terragrunt unit includes, and for modules beside that."""
    with_hcl = [parent for parent in (folder, *folder.parents[:-1]) if any(parent.glob("[!.]*.hcl"))]
    return with_hcl[-1].parent if with_hcl else Path(folder.anchor)
