"""Runs one analysis on every workspace of many root modules. No bad root module stops the rest."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from tfknot.errors import InputError
from tfknot.model import StateLocator
from tfknot.options import Keys
from tfknot.readers.reader import read_file
from tfknot.report import Report
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.placeholders import filled
from tfknot_connectors.preview.local import EMPTY_STATE, LocalRoot
from tfknot_connectors.preview.parallel import on_all_cores
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.states import UnlistedError, forget_listings
from tfknot_connectors.preview.surroundings import user_backend_config, user_modules
from tfknot_connectors.roots.reading import is_root

_KILLED = "the process that worked on it was killed, most likely for want of memory"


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


@dataclass(repr=False)
class OpenWorkspace:
    """What an analysis is given. `root.new()` and `root.base()` have the variables of the `roots` settings."""

    workspace: LocalWorkspace
    root: LocalRoot
    modules: Modules
    backend_config: Sequence[str]
    locator: StateLocator | None = None
    """Where `state` looked."""
    notes: list[str] = field(default_factory=list)
    """What the analysis has to tell besides its report."""

    def state(self) -> bytes:
        """It is fetched only now, so a workspace that the analysis passes over needs none."""
        if self.workspace.problem:
            raise InputError(self.workspace.problem)
        locator, data = self.root.state(self.workspace.name, self.backend_config, self.workspace.locator)
        self.locator = locator
        if data is None and not self.root.is_new:
            raise InputError(
                f"there is no state at {locator.url}. If the root module has been applied, say where with `state` or "
                "`backend_config` under `roots` in .tfknot.yaml. If it is not in use, `exclude` it there"
            )
        return data or EMPTY_STATE


Analysis = Callable[[OpenWorkspace], Report | None]
"""None leaves the workspace out. An error makes it `unknown`. It runs in another process, and may be a closure."""


@dataclass(frozen=True, repr=False)
class WorkspaceRunner:
    """Lists the workspaces of a repository's root modules, and analyses them."""

    repository: LocalRepository
    keys: Keys = field(default_factory=Keys)
    module_hosts: Sequence[str] = ()
    backend_config: Sequence[str] = ()
    only_workspace: str | None = None
    progress: Callable[[str], None] = lambda _: None
    rendered: str | None = None
    """The name of the file, in each unit's folder, that holds the output of `terragrunt render --json`."""

    def workspaces(self, folders: Sequence[str]) -> list[LocalWorkspace]:
        found: list[LocalWorkspace] = []
        forget_listings()
        listings = on_all_cores(
            self._listed, folders, lambda folder: [LocalWorkspace(folder, "default", problem=_KILLED)]
        )
        for count, workspaces in enumerate(listings, 1):
            self.progress(f"Listing workspaces: {count:,} of {len(folders):,} root modules")
            found += workspaces
        # A mistyped name must not pass for a change that reaches nothing.
        if folders and not found:
            raise InputError(f"none of the root modules that this concerns has a workspace {self.only_workspace}")
        return found

    def every_workspace(self, folders: Sequence[str]) -> list[LocalWorkspace]:
        return replace(self, only_workspace=None).workspaces(folders)

    @contextmanager
    def opened(self, workspace: LocalWorkspace) -> Iterator[OpenWorkspace]:
        modules = user_modules(self.module_hosts, self.repository.environment)
        with self._root(workspace.folder, modules) as root:
            root.compare_with(self.repository.base)
            root.placeholders = workspace.values
            if self.rendered and root.is_unit and (root.path / self.rendered).is_file():
                root.take_rendered(read_file(root.path / self.rendered, self.repository.site.limits))
            yield OpenWorkspace(workspace, root, modules, self._backend_config)

    def short_place(self, state: str) -> str:
        """A local state is named from the top of the repository, which differs between machines."""
        return state.removeprefix(f"{self.repository.top / self.repository.home}/")

    def run(self, workspaces: Sequence[LocalWorkspace], analysis: Analysis) -> WorkspacesReport:
        results = []
        analysed = on_all_cores(
            lambda workspace: self._analysed(workspace, analysis), workspaces, lambda each: self.unknown(each, _KILLED)
        )
        self.progress(f"Predicting: 0 of {len(workspaces):,} workspaces")
        for count, result in enumerate(analysed, 1):
            self.progress(f"Predicting: {count:,} of {len(workspaces):,} workspaces")
            results += [result] if result else []
        return self.report(results)

    def report(self, results: Iterable[WorkspaceResult]) -> WorkspacesReport:
        return WorkspacesReport.of(results, self.repository.folder if self.repository.work_tree else ".")

    def unknown(self, workspace: LocalWorkspace, cause: str) -> WorkspaceResult:
        return self._result(workspace, None, cause)

    def _result(self, workspace: LocalWorkspace, report: Report | None, error: str | None = None) -> WorkspaceResult:
        root = posixpath.relpath(workspace.folder, self.repository.folder)
        state = self.short_place(workspace.locator.url) if workspace.locator else None
        return WorkspaceResult.of(root, workspace.name, report, error=error, state=state)

    @property
    def _backend_config(self) -> list[str]:
        return [*user_backend_config(self.repository.environment), *self.backend_config]

    def _root(self, folder: str, modules: Modules) -> LocalRoot:
        repository = self.repository
        root = LocalRoot(repository.top / folder, repository.environment, self.keys, modules, repository.files)
        root.layout, root.base_layout = repository.layout, repository.base_layout
        return root

    def _listed(self, folder: str) -> list[LocalWorkspace]:
        entries = list(self.repository.layout.settings_of(folder))
        given = self.repository.layout.placeholders(folder)
        patterns = [filled(entry.state, values) for entry, values in entries if entry.state]
        name = self.only_workspace or "default"
        fallback = LocalWorkspace(folder, name, {"workspace": name} | given)
        try:
            with self.opened(fallback) as opened:
                root = opened.root
                if self.only_workspace and not patterns:
                    return [fallback] if root.is_new or root.state(name, self._backend_config).data else []
                states = root.states(self._backend_config, patterns)
        except UnlistedError as error:
            others = LocalWorkspace(folder, "*", given, problem=str(error))
            return [fallback, others] if not patterns and self._has_state(fallback) else [others]
        except Exception as error:
            return [fallback._replace(problem=_cause(error))]
        found = [
            LocalWorkspace(folder, values["workspace"], values | given, locator) for locator, values in states.items()
        ]
        if patterns and not found and not root.is_new:
            return [fallback._replace(problem=f"no state has the key {patterns[0]}")]
        return [each for each in found or [fallback] if self.only_workspace in (None, each.name)]

    def _has_state(self, workspace: LocalWorkspace) -> bool:
        try:
            with self.opened(workspace) as opened:
                return bool(opened.state())
        except InputError:
            return False

    def _analysed(self, workspace: LocalWorkspace, analysis: Analysis) -> WorkspaceResult | None:
        if workspace.problem and not is_root(self.repository.files, workspace.folder):
            return self.unknown(workspace, workspace.problem)
        try:
            with self.opened(workspace) as opened:
                if not (report := analysis(opened)):
                    return None
            located = workspace._replace(locator=opened.locator or workspace.locator)
            return structs.replace(self._result(located, opened.modules.explained(report)), notes=tuple(opened.notes))
        except Exception as error:
            return self.unknown(workspace, _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.with_advice("terminal")
    # Its message could quote a value.
    return f"tfknot failed with {type(error).__name__}: run the command in this root module alone to see where"
