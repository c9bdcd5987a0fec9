"""One workspace of a root module in a user's checkout: its state, and both sides of its change."""

import base64
import hashlib
import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from msgspec import structs

from tfknot.errors import InputError
from tfknot.lang.values import Value
from tfknot.model import StateLocator
from tfknot.options import Checkout, Keys, Limits, Variables
from tfknot.planning.prediction.variables import is_variable_file
from tfknot.readers.configuration.declarations import ModuleCall
from tfknot.readers.reader import read_file
from tfknot.readers.upgrade import Upgrade
from tfknot_connectors.errors import UnseenUnitError
from tfknot_connectors.git.files import Writer, join
from tfknot_connectors.git.trees import CommitTree
from tfknot_connectors.modules.addresses import UNIT_SOURCE, GitPackage, parse_source, split_folder
from tfknot_connectors.modules.upgrading import UnitUpgrader
from tfknot_connectors.preview.repository import UNIT_CACHE, LocalRepository
from tfknot_connectors.preview.states import StateFinder
from tfknot_connectors.revisions.reach import reach_of
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.outputs import read_outputs
from tfknot_connectors.roots.reading import is_root, read_root
from tfknot_connectors.roots.staging import stage
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.units import with_rendered

_EMPTY_STATE = b'{"version": 4, "serial": 0, "resources": []}'


class LocalWorkspace(NamedTuple):
    """One state of a root module."""

    folder: str
    """From the top of the repository."""
    name: str
    values: Mapping[str, str] = {}
    """What the placeholders of the `roots` settings stand for."""
    locator: StateLocator | None = None
    problem: str | None = None
    """Why its state cannot be found."""


class OpenWorkspace:
    """A workspace whose state and files can be asked for. The copies that it makes go into the folder `scratch`."""

    def __init__(
        self,
        repository: LocalRepository,
        workspace: LocalWorkspace,
        scratch: Path,
        base_tree: CommitTree | None,
        backend_config: Sequence[str],
        keys: Keys | None,
        given_state: Path | bytes | None,
    ) -> None:
        """With no `keys`, the states of a Terragrunt unit's dependencies are not read."""
        self.repository, self.workspace, self.backend_config = repository, workspace, backend_config
        self.path = repository.top / workspace.folder
        self.modules = repository.module_finder()
        self.is_unit = UNIT_FILE in repository.files.names(workspace.folder)
        self.is_new = False
        """The base does not have this root module."""
        self.locator = workspace.locator
        """Where `state` looked."""
        self.notes: list[str] = []
        """What an analysis has to tell besides its report."""
        self._folder, self._scratch, self._given_state = workspace.folder, scratch, given_state
        outputs = cache(lambda folder: self._outputs(folder, keys)) if keys else None
        self._site = replace(repository.site, outputs=outputs)
        self._base_site: RepositoryRevision | None = None
        if base_tree:
            files = repository.base_files(base_tree)
            self._base_site = replace(self._site, files=files)
            is_generated = is_root(files, self._folder) and join(self._folder, UNIT_FILE) in files.generated
            self.is_new = not (is_generated or is_root(base_tree, self._folder))
        elif applied := repository.applied:
            self.is_new = not is_root(applied.files, repository.counterpart(self._folder, applied))

    def take_rendered(self, data: bytes) -> None:
        """`data` is the output of `terragrunt render --json` in this unit."""
        if not self.is_unit:
            raise InputError(f"--rendered is for a Terragrunt unit, and this folder has no {UNIT_FILE}")
        self._site = with_rendered(self._site, self._folder, data)
        self._base_site = self._base_site and replace(self._base_site, rendered=self._site.rendered)

    @property
    def states(self) -> StateFinder:
        return StateFinder(self.repository, self._site, self._base_site, self._folder, self.backend_config)

    def state(self) -> bytes:
        """It is fetched only now, so a workspace that an analysis passes over needs none."""
        if self.workspace.problem:
            raise InputError(self.workspace.problem)
        if self._given_state is not None:
            return content_of(self._given_state)
        self.locator, data = self.states.fetch(self.workspace.name, self.workspace.locator)
        # Elsewhere a missing state more likely means a wrong workspace or account, and all would seem to be created.
        if data is None and not self.is_new:
            raise InputError(
                f"there is no state at {self.locator.url} for the workspace {self.workspace.name}. If it has been "
                "applied, point to its state with --workspace, --state, or `roots` in .tfknot.yaml. If the root module "
                "is not in use, list it under `exclude` there"
            )
        return data or _EMPTY_STATE

    def new(self) -> Checkout:
        """The files as they are, with the variables of the `roots` settings."""
        return self._on_disk(self.repository, self._site, self._folder, "new")

    def _on_disk(self, repository: LocalRepository, site: RepositoryRevision, folder: str, copy: str) -> Checkout:
        root, variables = (
            read_root(site, folder),
            repository.layout.variables(site.files, folder, self.workspace.values),
        )
        if root.unit:
            return stage(root, self._scratch / copy, self._find_module, variables)
        top, data_folder = repository.top if repository.work_tree else None, repository.environment.get("TF_DATA_DIR")
        variables = variables.with_files_at(repository.top.joinpath)
        return Checkout(repository.top / folder, top, self._find_module, variables, data_folder)

    def upgraded_unit(self, upgrades: Sequence[Upgrade]) -> Checkout | None:
        """As `new`, with the new version of a unit's source. None unless that source is one of the upgraded modules."""
        root, finder = read_root(self._site, self._folder), UnitUpgrader(self._find_module, upgrades)
        if not (unit := root.unit):
            return None
        local = (each.source for each in upgrades if join(self._folder, each.source) == unit.module_folder)
        if not ((source := unit.remote_source or next(local, None)) and finder.upgrade_of(source)):
            return None
        root = replace(root, unit=replace(unit, module_folder=self._folder, remote_source=source))
        variables = self.repository.layout.variables(self._site.files, self._folder, self.workspace.values)
        return stage(root, self._scratch / "upgraded", finder, variables)

    def base(self, given: Variables) -> Checkout | None:
        site, repository = self._base_site, self.repository
        if (applied := repository.applied) and not self.is_new:
            own = self._site.outputs
            outputs = own and (lambda folder: own(applied.counterpart(folder, repository)))
            copy = replace(applied.site, outputs=outputs, rendered=self._site.rendered)
            return self._on_disk(applied, copy, repository.counterpart(self._folder, applied), "base")
        if not (site and repository.base) or self.is_new:
            return None
        # The prediction tells where the change edits a variable file that it was not given.
        named = [*repository.paths_of(given.named_files), *filter(is_variable_file, site.files.under(self._folder))]
        ignored = (posixpath.relpath(path, self._folder) for path in filter(is_variable_file, repository.base.ignored))
        variables = repository.base_layout.variables(site.files, self._folder, self.workspace.values)
        variables = structs.replace(variables, unversioned=tuple(ignored))
        given = structs.replace(given.with_files_at(lambda _: None), files=tuple(named))
        return stage(read_root(site, self._folder), self._scratch / "base", self._find_module, variables, given)

    def _outputs(self, folder: str, keys: Keys) -> dict[str, Value] | None:
        workspace = self.repository.environment.get("TF_WORKSPACE") or "default"
        with suppress(InputError):
            _, data = replace(self.states, folder=folder, backend_config=()).fetch(workspace)
            return read_outputs(data, keys) if data else None
        return None

    def _find_module(self, key: str, source: str, constraint: str) -> Path | None:
        if key != UNIT_SOURCE:
            return self._installed(key, ModuleCall(source, constraint)) or self.modules(key, source, constraint)
        try:
            return (
                self._at_ref(source) or self._downloaded_by_terragrunt(source) or self.modules(key, source, constraint)
            )
        except UnseenUnitError:
            raise
        except InputError as error:
            raise UnseenUnitError(str(error)) from None

    def _at_ref(self, source: str) -> Path | None:
        """A source such as `git::../..//modules/a?ref=v1` is this very repository at another commit."""
        if not ((work_tree := self.repository.work_tree) and source.startswith(("git::.", "git::/"))):
            return None
        package, inner = parse_source(source, "")
        if not isinstance(package, GitPackage) or (self.path / package.url).resolve() != work_tree.top:
            return None
        if not (commit := work_tree.git.commit(package.ref) or work_tree.git.commit(f"origin/{package.ref}")):
            raise InputError("the unit's source names a ref that this clone does not have: fetch it with git")
        top = Path(mkdtemp(dir=self._scratch))
        with CommitTree(work_tree.git, commit, Limits()) as tree:
            writer = Writer(top, Limits())
            writer.copy(tree, reach_of(tree, join(inner)).paths(tree))
            writer.finish()
        return top / inner

    def _installed(self, key: str, call: ModuleCall) -> Path | None:
        """For a copy of the root module, which has no data folder."""
        directory, working = self.repository.initialised(self._folder), self.repository.working_folder(self._folder)
        with suppress(InputError):
            if (record := directory.modules().get(key)) and record.fits(call):
                folder = (working / record.dir).resolve()
                return folder if folder.is_relative_to((working / directory.data_folder).resolve()) else None
        return None

    def _downloaded_by_terragrunt(self, source: str) -> Path | None:
        location, _, query = source.partition("?")
        package, inner = split_folder(location)
        for copy in (self.path / UNIT_CACHE).glob(f"*/{_terragrunt_hash(package)}"):
            with suppress(OSError):
                if (copy / ".terragrunt-source-version").read_text() == _terragrunt_hash(query):
                    return copy / inner
        return None


def content_of(given: Path | bytes) -> bytes:
    return given if isinstance(given, bytes) else read_file(given, Limits())


def _terragrunt_hash(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha1(text.encode(), usedforsecurity=False).digest()).decode().rstrip("=")
