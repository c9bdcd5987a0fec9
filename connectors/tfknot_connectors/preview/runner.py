"""Runs one analysis on every workspace of many root modules. No bad root module stops the rest."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec import structs

from tfknot.errors import InputError
from tfknot.options import Keys
from tfknot.report import Report
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport
from tfknot_connectors.arguments import arguments_for, options_in
from tfknot_connectors.errors import UnseenUnitError
from tfknot_connectors.preview.local import LocalWorkspace, OpenWorkspace, content_of
from tfknot_connectors.preview.parallel import on_all_cores
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.states import UnlistedError
from tfknot_connectors.roots.reading import is_root
from tfknot_connectors.terragrunt.configs import STACK_FILE, UNIT_FILE

_KILLED = "the process that worked on it was killed, probably because memory ran out"

Result = TypeVar("Result")
Analyser = Callable[[OpenWorkspace], Report | None]
"""None leaves the workspace out. An error makes it `unknown`. It runs in another process."""


@dataclass(frozen=True, repr=False)
class WorkspaceRunner:
    """Lists the workspaces of a repository's root modules, and opens and analyses them."""

    repository: LocalRepository
    keys: Keys = field(default_factory=Keys)
    backend_config: Sequence[str] = ()
    only_workspace: str | None = None
    progress: Callable[[str], None] = lambda _: None
    states: Mapping[str, Path | bytes] = field(default_factory=dict)
    """Those that the user gave in place of the backend's, by their root modules."""
    state_workspace: str | None = None
    """The workspace that they are of, where their name shows it."""
    renderings: Mapping[str, Path | bytes] = field(default_factory=dict)
    """The output of `terragrunt render --json`, by its unit."""
    reads_dependencies: bool = True

    def __getstate__(self) -> dict[str, object]:
        """Only the first process shows progress."""
        return vars(self) | {"progress": None}

    def selected(self) -> LocalWorkspace:
        """The workspace that the engine would plan in the repository's `folder`."""
        files, folder = self.repository.files, self.repository.folder
        if is_root(files, folder):
            return self._selected_in(folder)
        path = self.repository.top / folder
        if STACK_FILE in files.names(folder):
            raise InputError(f"{path} is a Terragrunt stack: `tfknot preview --all` predicts its units")
        if folder in files.problems:
            raise UnseenUnitError(files.problems[folder])
        raise InputError(
            f"{path} holds no .tf file and no {UNIT_FILE}: name a root module's folder, or use `tfknot preview --all`"
        )

    def workspaces(self, folders: Sequence[str]) -> list[LocalWorkspace]:
        found: list[LocalWorkspace] = []
        listings = on_all_cores(self._listed, folders, lambda each: [LocalWorkspace(each, "default", problem=_KILLED)])
        for count, workspaces in enumerate(listings, 1):
            self.progress(f"Listing workspaces: {count:,} of {len(folders):,} root modules")
            found += workspaces
        # A mistyped name must not pass for a change that reaches nothing.
        if folders and not found:
            others = (each for folder in self.repository.roots() for each in self._listed(folder))
            if all(each.problem for each in others):
                raise InputError(f"no root module here has a workspace named {self.only_workspace}")
        return found

    @contextmanager
    def opened(self, workspace: LocalWorkspace) -> Iterator[OpenWorkspace]:
        repository, keys = self.repository, self.keys if self.reads_dependencies else None
        for_init = options_in(arguments_for("init", repository.environment))
        backend_config = [*(value for name, value in for_init if name == "backend-config"), *self.backend_config]
        with (
            TemporaryDirectory(prefix="tfknot-") as scratch,
            repository.base.tree() if repository.base else nullcontext() as base_tree,
        ):
            state = self.states.get(workspace.folder)
            opened = OpenWorkspace(repository, workspace, Path(scratch), base_tree, backend_config, keys, state)
            if workspace.folder in self.renderings:
                opened.take_rendered(content_of(self.renderings[workspace.folder]))
            yield opened

    def short_place(self, state: str) -> str:
        """A local state is named from the top of the repository, which differs between machines."""
        return state.removeprefix(f"{self.repository.top / self.repository.home}/")

    def each(
        self, work: Callable[[OpenWorkspace], Result], workspaces: Sequence[LocalWorkspace], activity: str
    ) -> Iterator[tuple[LocalWorkspace, Result | str]]:
        """Each workspace with what `work` gives for it, or with a text that says why that failed."""
        self.progress(f"{activity}: 0 of {len(workspaces):,} workspaces")
        results = on_all_cores(partial(self._tried, work), workspaces, lambda _: _KILLED)
        for count, pair in enumerate(zip(workspaces, results, strict=True), 1):
            self.progress(f"{activity}: {count:,} of {len(workspaces):,} workspaces")
            yield pair

    def _tried(self, work: Callable[[OpenWorkspace], Result], workspace: LocalWorkspace) -> Result | str:
        if workspace.problem and not is_root(self.repository.files, workspace.folder):
            return workspace.problem
        try:
            with self.opened(workspace) as opened:
                return work(opened)
        except Exception as error:
            return _cause(error)

    def run(self, workspaces: Sequence[LocalWorkspace], analysis: Analyser) -> WorkspacesReport:
        analysed = self.each(partial(self._analysed, analysis), workspaces, "Predicting")
        results = (self._result(each, error=own) if isinstance(own, str) else own for each, own in analysed if own)
        return WorkspacesReport.of(results, self.repository.folder if self.repository.work_tree else ".")

    def _result(
        self, workspace: LocalWorkspace, report: Report | None = None, error: str | None = None
    ) -> WorkspaceResult:
        root = posixpath.relpath(workspace.folder, self.repository.folder)
        state = self.short_place(workspace.locator.url) if workspace.locator else None
        return WorkspaceResult.of(root, workspace.name, report, error=error, state=state)

    def _selected_in(self, folder: str) -> LocalWorkspace:
        name = self.only_workspace or self.state_workspace or self.repository.selected_workspace(folder)
        return self._named(folder, name)

    def _named(self, folder: str, name: str) -> LocalWorkspace:
        return LocalWorkspace(folder, name, {"workspace": name} | self.repository.layout.placeholders(folder))

    def _listed(self, folder: str) -> list[LocalWorkspace]:
        if folder in self.states:
            return [self._selected_in(folder)]
        layout = self.repository.layout
        given = layout.placeholders(folder)
        patterns = layout.states(folder)
        fallback = self._named(folder, self.only_workspace or "default")
        try:
            with self.opened(fallback) as opened:
                if self.only_workspace and not patterns:
                    return [fallback] if opened.is_new or opened.states.fetch(fallback.name)[1] else []
                states = opened.states.listed(patterns)
                # A change that narrows `state` must not hide the workspaces that it drops from its own check.
                if layout.before and (earlier := layout.before.states(folder)) != patterns:
                    with suppress(InputError):
                        names = {values["workspace"] for values in states.values()}
                        listed = opened.states.listed(earlier).items()
                        states |= {at: values for at, values in listed if values["workspace"] not in names}
        except UnlistedError as error:
            others = LocalWorkspace(folder, "*", given, problem=str(error))
            return [fallback, others] if not patterns and self._has_state(fallback) else [others]
        except Exception as error:
            return [fallback._replace(problem=_cause(error))]
        found = [LocalWorkspace(folder, values["workspace"], values | given, at) for at, values in states.items()]
        if patterns and not found and not opened.is_new:
            return [fallback._replace(problem=f"no state matches {patterns[0]}, its `state` in .tfknot.yaml")]
        return [each for each in found or [fallback] if self.only_workspace in (None, each.name)]

    def _has_state(self, workspace: LocalWorkspace) -> bool:
        try:
            with self.opened(workspace) as opened:
                return bool(opened.state())
        except InputError:
            return False

    def _analysed(self, analysis: Analyser, opened: OpenWorkspace) -> WorkspaceResult | None:
        if not (report := analysis(opened)):
            return None
        result = self._result(opened.workspace._replace(locator=opened.locator), report)
        return structs.replace(result, notes=tuple(opened.notes))


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.with_advice("terminal")
    # Its message could quote a value.
    return f"tfknot failed with {type(error).__name__}: `tfknot preview` in this root module alone shows where"
