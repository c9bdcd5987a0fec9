"""A root module in a user's checkout: its state, and both sides of its change."""

import base64
import hashlib
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple, Self

from msgspec import structs

from tfknot.errors import InputError
from tfknot.lang.values import Value
from tfknot.model import StateLocator
from tfknot.options import Checkout, Keys, Limits, ModuleFinder
from tfknot.planning.prediction.variables import is_variable_file
from tfknot.readers.configuration.declarations import ModuleCall
from tfknot.readers.configuration.installed import WorkingDirectory
from tfknot.readers.locator import BackendBlock, locate_state
from tfknot.readers.upgrade import Upgrade
from tfknot_connectors.backends.backend_settings import UnseenBackendError
from tfknot_connectors.git.checkouts import WorkTree
from tfknot_connectors.git.files import DiskFiles, Overlay, Writer, join
from tfknot_connectors.git.trees import CommitTree
from tfknot_connectors.modules.addresses import UNIT_SOURCE, GitPackage, parse_source, split_folder
from tfknot_connectors.modules.upgrading import UnitUpgrader
from tfknot_connectors.preview.bases import BaseRevision
from tfknot_connectors.preview.new_backends import check_servers
from tfknot_connectors.preview.states import fetch, locate, matching
from tfknot_connectors.revisions.reach import reach_of
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.root_settings import RootLayout
from tfknot_connectors.roots.outlines import WORKSPACE
from tfknot_connectors.roots.outputs import read_outputs
from tfknot_connectors.roots.reading import is_root, read_root
from tfknot_connectors.roots.staging import copy_files, stage
from tfknot_connectors.terragrunt.configs import STACK_FILE, UNIT_FILE
from tfknot_connectors.terragrunt.stacks import StackFiles
from tfknot_connectors.terragrunt.units import read_rendered, read_unit

EMPTY_STATE = b'{"version": 4, "serial": 0, "resources": []}'
_LIMITS = Limits()
_UNIT_CACHE = ".terragrunt-cache"
_UNSEEN_BACKEND = (
    "part of the unit's backend, or its iam_role, is only known as Terragrunt runs: give the missing settings with "
    "--backend-config, or the saved output of `terragrunt render --json` with --rendered"
)


class UnlocatedUnitError(InputError):
    """Only Terragrunt could tell where the unit's state is, or in whose name it is read."""


class FoundState(NamedTuple):
    locator: StateLocator
    data: bytes | None
    """None for a workspace that was never applied."""


class LocalRoot:
    """Use it in a `with` block, at whose end the copies that it made are removed."""

    def __init__(
        self,
        folder: Path,
        environment: Mapping[str, str],
        keys: Keys,
        modules: ModuleFinder,
        stacks: StackFiles | None = None,
        *,
        reads_dependencies: bool = True,
    ) -> None:
        """`stacks` has the files of the whole repository, where many root modules share them."""
        self.path = folder.resolve()
        self.work_tree = WorkTree.around(self.path)
        self._top = self.work_tree.top if self.work_tree else top_without_git(self.path)
        self._top = Path(stacks.site.top) if stacks else self._top
        self._folder = self.path.relative_to(self._top).as_posix()
        self._data_folder = environment.get("TF_DATA_DIR")
        self._environment, self._keys, self._modules = environment, keys, modules
        self._disk = DiskFiles(self._top, _LIMITS)
        stacks = stacks or StackFiles(RepositoryRevision(self._disk, str(self._top), _LIMITS, environment), modules)
        self._site = replace(stacks.site, outputs=cache(self._outputs) if reads_dependencies else None)
        self.is_unit = UNIT_FILE in stacks.names(self._folder)
        if not is_root(stacks, self._folder):
            if problem := stacks.problems.get(self._folder):
                raise InputError(problem)
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder")
            if STACK_FILE in stacks.names(self._folder):
                raise InputError(f"{folder} is a Terragrunt stack: `tfknot preview --all` predicts its units")
            raise InputError(
                f"{folder} holds no .tf file and no {UNIT_FILE}: name the folder of a root module, or add --all"
            )
        self._stack = ExitStack()
        self._base_site: RepositoryRevision | None = None
        self._ignored: list[str] = []
        self.layout = self.base_layout = RootLayout()
        self.placeholders: Mapping[str, str] = {}
        """What those of the `roots` settings stand for in this workspace."""
        self.base_name: str | None = None
        self.is_new = False
        """The base does not have this root module."""
        self.is_on_target = False
        """HEAD has nothing that the branch to compare with lacks."""

    def __enter__(self) -> Self:
        self._scratch = Path(self._stack.enter_context(TemporaryDirectory(prefix="tfknot-")))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def find_base(self, ref: str | None) -> None:
        self.compare_with(BaseRevision.find(self.work_tree, ref, self._scratch, self._environment))

    def compare_with(self, base: BaseRevision | None) -> None:
        if not base:
            return
        tree = self._stack.enter_context(base.tree())
        stacks = StackFiles(
            replace(self._site, files=Overlay(tree, self._disk, base.shared), outputs=None), self._modules
        )
        self._base_site = replace(self._site, files=stacks)
        self._ignored, self.base_name, self.is_on_target = base.ignored, base.name, base.is_on_target
        is_generated = is_root(stacks, self._folder) and join(self._folder, UNIT_FILE) in stacks.generated
        self.is_new = not (is_generated or is_root(tree, self._folder))

    def take_rendered(self, data: bytes) -> None:
        """`data` is the output of `terragrunt render --json` in this unit. Call it once the base is found."""
        if not self.is_unit:
            raise InputError(f"--rendered is for a Terragrunt unit, and this folder has no {UNIT_FILE}")
        rendered = read_rendered(self._site, self._folder, data)
        self._site = replace(self._site, rendered=rendered)
        self._base_site = self._base_site and replace(self._base_site, rendered=rendered)

    def read_settings(self, workspace: str) -> None:
        """Those of the repository's settings file, for a root module that is previewed alone."""
        if self.work_tree:
            self.layout = RootLayout.read(self._site.files)
        with suppress(InputError):
            self.base_layout = RootLayout.read(self._base_site.files) if self._base_site else self.layout
        self.placeholders = {"workspace": workspace} | self.layout.placeholders(self._folder)

    def workspace(self) -> str:
        directory = self._directory(self._working_folder(self._folder))
        return self._environment.get("TF_WORKSPACE") or directory.selected_workspace() or "default"

    def state(self, workspace: str, backend_config: Sequence[str], at: StateLocator | None = None) -> FoundState:
        """`at` is one of `states`."""
        try:
            return self._state(self._folder, workspace, backend_config, at)
        except UnseenBackendError:
            if not self.is_unit:
                raise
            raise UnlocatedUnitError(_UNSEEN_BACKEND) from None

    def leaves_state(self, read: StateLocator, workspace: str) -> bool:
        """Whether the state that was read is the base's, and the change's backend names another."""
        if not self._base_site:
            return False
        with suppress(InputError):
            folder = str(self._working_folder(self._folder))
            backends = (read_root(site, self._folder).backend for site in (self._base_site, self._site))
            old, new = (locate_state(each.type, each.arguments, workspace, folder=folder) for each in backends)
            return read == old and new not in (None, old)
        return False

    def states(self, backend_config: Sequence[str], patterns: Sequence[str]) -> dict[StateLocator, dict[str, str]]:
        """Those that exist, each with its `workspace` and its other placeholders. `patterns` are keys in the store."""
        folder = self._working_folder(self._folder)
        if patterns:
            backend, store = self._locate(self._folder, WORKSPACE, backend_config, needs_key=False)
            start = "" if store.root else f"{self._top / self.layout.home}/"
            keys = [StateLocator(store.root, start + pattern) for pattern in patterns]
        elif self.is_unit:
            # Terragrunt gives each environment a unit.
            return {}
        else:
            backend, named = self._locate(self._folder, WORKSPACE, backend_config)
            if named.key == WORKSPACE:
                raise InputError("its `cloud` block picks workspaces by tags: name them with `state` in .tfknot.yaml")
            default = locate_state(backend.type, backend.arguments, folder=str(folder))
            if named == default:
                return {}
            found = matching(backend, named, folder)
            if found and default and default not in found and fetch(backend, default, _LIMITS, folder):
                found[default] = {"workspace": "default"}
            return found
        found = {locator: values for key in keys for locator, values in matching(backend, key, folder).items()}
        return {locator: {"workspace": "default"} | values for locator, values in found.items()}

    def new(self) -> Checkout:
        root = read_root(self._site, self._folder)
        variables = self.layout.variables(self._site.files, self._folder, self.placeholders)
        if root.unit:
            return stage(root, self._scratch / "new", self._find_module, variables)
        variables = variables.with_files_at(self._top.joinpath)
        return Checkout(
            self.path, self._top if self.work_tree else None, self._find_module, variables, self._data_folder
        )

    def upgraded_unit(self, upgrades: Sequence[Upgrade]) -> Checkout | None:
        """As `new`, with the new version of a unit's source. None unless that source is one of the upgraded modules."""
        root, finder = read_root(self._site, self._folder), UnitUpgrader(self._find_module, upgrades)
        if not (root.unit and root.unit.remote_source and finder.upgrade_of(root.unit.remote_source)):
            return None
        variables = self.layout.variables(self._site.files, self._folder, self.placeholders)
        return stage(root, self._scratch / "upgraded", finder, variables)

    def base(self, var_files: Sequence[Path | str]) -> Checkout | None:
        if not self._base_site or self.is_new:
            return None
        inside = [path for path in map(Path, var_files) if path.resolve().is_relative_to(self._top)]
        named = [path.resolve().relative_to(self._top).as_posix() for path in inside]
        # The prediction tells where the change edits a variable file that it was not given.
        named += filter(is_variable_file, self._base_site.files.under(self._folder))
        root = read_root(self._base_site, self._folder)
        ignored = filter(is_variable_file, self._ignored)
        unversioned = tuple(posixpath.relpath(path, self._folder) for path in ignored)
        variables = self.base_layout.variables(self._base_site.files, self._folder, self.placeholders)
        variables = structs.replace(variables, unversioned=unversioned)
        return stage(root, self._scratch / "base", self._find_module, variables, named)

    def _state(
        self, folder: str, workspace: str, backend_config: Sequence[str] = (), at: StateLocator | None = None
    ) -> FoundState:
        backend, locator = self._locate(folder, WORKSPACE if at else workspace, backend_config, needs_key=not at)
        return FoundState(at or locator, fetch(backend, at or locator, _LIMITS, self._working_folder(folder)))

    def _locate(
        self, folder: str, workspace: str, backend_config: Sequence[str], *, needs_key: bool = True
    ) -> tuple[BackendBlock, StateLocator]:
        working_folder = self._working_folder(folder)
        settings = self.layout.backend_config(folder)
        applied = self.base_layout.backend_config(folder)
        if self._base_site and settings != applied:
            check_servers(BackendBlock("", dict(settings.items() - applied.items())), self._base_site)
        candidates = (backend.completed(settings | applied) for backend in self._backends(folder, working_folder))
        role = self._role(folder)
        candidates = (
            BackendBlock("s3", role).completed(each.arguments) if each.type == "s3" else each for each in candidates
        )
        if not needs_key:
            candidates = (each if each.arguments.get("key") else each.completed({"key": "-"}) for each in candidates)
        return locate(self._site, candidates, backend_config, workspace, working_folder)

    def _role(self, folder: str) -> dict[str, Value]:
        """A unit's `iam_role`. As with the backend, the base's outranks the change's."""
        for site in filter(None, (self._base_site, self._site)):
            with suppress(InputError):
                if UNIT_FILE in site.files.names(folder):
                    return read_unit(site, folder).role
        return {}

    def _backends(self, folder: str, working_folder: Path) -> Iterator[BackendBlock]:
        """The likeliest first. The state is where the last apply left it, so the base's block outranks the change's.

        That also keeps a stranger's branch from choosing the server that the user's credentials go to.
        """
        directory = self._directory(working_folder)
        applied = None
        with suppress(InputError):
            applied = read_root(self._base_site, folder).backend if self._base_site else None
        root, saved = read_root(self._site, folder), directory.backend()
        try:
            written = root.backend
        except InputError:
            # The prediction reports a file that is not valid, and the base still tells where the state is.
            if not (applied and applied.is_declared):
                raise
            written = applied
        saved = saved if saved and (written.type in (saved.type, "") or not written.is_declared) else None
        if saved and not self._is_committed(working_folder / directory.backend_file):
            yield saved
        if applied and applied.is_declared:
            yield applied
        for backend in filter(None, (saved, written)):
            if self._base_site:
                check_servers(backend, self._base_site)
            yield backend

    def _is_committed(self, path: Path) -> bool:
        return bool(self._base_site and self.work_tree and self.work_tree.git.ask("ls-files", "--", str(path)))

    def _outputs(self, folder: str) -> dict[str, Value] | None:
        with suppress(InputError):
            if data := self._state(folder, self._environment.get("TF_WORKSPACE") or "default").data:
                return read_outputs(data, self._keys)
        return None

    def _working_folder(self, folder: str) -> Path:
        """Terragrunt runs the engine in a copy of the unit's source. The latest one counts."""
        path = self._top / folder
        copies = path.glob(f"{_UNIT_CACHE}/*/*/**/.terragrunt-module-manifest") if (path / UNIT_FILE).exists() else ()
        marks = [mark for mark in copies if (mark.parent / UNIT_FILE).exists()]
        return max(marks, key=lambda mark: mark.stat().st_mtime).parent if marks else path

    def _directory(self, working_folder: Path) -> WorkingDirectory:
        return WorkingDirectory.on_disk(Checkout(working_folder, data_folder=self._data_folder), _LIMITS)

    def _find_module(self, key: str, source: str, constraint: str) -> Path | None:
        if key == UNIT_SOURCE:
            return (
                self._at_ref(source) or self._downloaded_by_terragrunt(source) or self._modules(key, source, constraint)
            )
        return self._installed(key, ModuleCall(source, constraint)) or self._modules(key, source, constraint)

    def _at_ref(self, source: str) -> Path | None:
        """A source such as `git::../..//modules/a?ref=v1` is this very repository at another commit."""
        if not (self.work_tree and source.startswith(("git::.", "git::/"))):
            return None
        package, inner = parse_source(source, "")
        if not isinstance(package, GitPackage) or (self.path / package.url).resolve() != self._top:
            return None
        git = self.work_tree.git
        if not (commit := git.commit(package.ref) or git.commit(f"origin/{package.ref}")):
            raise InputError("the unit's source names a ref that this clone does not have: fetch it with git")
        top = Path(mkdtemp(dir=self._scratch))
        with CommitTree(git, commit, _LIMITS) as tree:
            writer = Writer(top, _LIMITS)
            writer.link(copy_files(tree, reach_of(tree, join(inner)).paths(tree), writer))
        return top / inner

    def _installed(self, key: str, call: ModuleCall) -> Path | None:
        """For a copy of the root module, which has no data folder."""
        directory = self._directory(working_folder := self._working_folder(self._folder))
        with suppress(InputError):
            if (record := directory.modules().get(key)) and record.fits(call):
                folder = (working_folder / record.dir).resolve()
                return folder if folder.is_relative_to((working_folder / directory.data_folder).resolve()) else None
        return None

    def _downloaded_by_terragrunt(self, source: str) -> Path | None:
        location, _, query = source.partition("?")
        package, inner = split_folder(location)
        for copy in (self.path / _UNIT_CACHE).glob(f"*/{_terragrunt_hash(package)}"):
            with suppress(OSError):
                if (copy / ".terragrunt-source-version").read_text() == _terragrunt_hash(query):
                    return copy / inner
        return None


def _terragrunt_hash(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha1(text.encode(), usedforsecurity=False).digest()).decode().rstrip("=")


def top_without_git(folder: Path) -> Path:
    """High enough for what a Terragrunt unit includes, and for modules beside that."""
    with_hcl = [parent for parent in (folder, *folder.parents[:-1]) if any(parent.glob("[!.]*.hcl"))]
    return with_hcl[-1].parent if with_hcl else Path(folder.anchor)
