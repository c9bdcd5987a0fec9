"""Opens the change to one root module: its state from the backend, and its base from git."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tfknot
from tfknot.model import StateLocator
from tfknot.planning.inputs import Input
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.predicting import open_predictor
from tfknot_connectors.preview.local import EMPTY_STATE, LocalRoot
from tfknot_connectors.preview.surroundings import user_backend_config, user_modules
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli.loading import bytes_of, check_names, checkout_at, label_of, loader, workspace_of


class OpenRoot(NamedTuple):
    """A change that is ready to be predicted, and where its parts came from."""

    root: LocalRoot
    checkout: tfknot.Checkout
    modules: Modules
    predictor: tfknot.Predictor
    without_base: Callable[[], tfknot.Predictor]
    locator: StateLocator | None
    state_text: str
    base_text: str
    leaves_state: bool
    """The change's backend names another state than the one that was read."""


@dataclass(frozen=True, kw_only=True, repr=False)
class RootOptions:
    """What the command line says about where a root module's state, base and modules are."""

    folder: Path
    base_ref: str | None
    no_base: bool
    base: str | None
    state: str | None
    backend_config: Sequence[str]
    module_hosts: Sequence[str]
    variables: tfknot.Variables
    workspace: str | None
    engine: tfknot.Engine | None
    keys: tfknot.Keys
    rendered: str | None = None

    def __post_init__(self) -> None:
        check_names(self.state, self.base, self.rendered)
        # An unset variable in a CI script must not pass for "none".
        if self.base_ref == "":
            raise tfknot.InputError("--base-ref is empty")
        if sum(map(bool, (self.base_ref, self.base, self.no_base))) > 1:
            raise tfknot.InputError("give only one of --base-ref, --base and --no-base")
        if self.base and not Path(self.base).is_dir():
            raise tfknot.InputError(f"{self.base} is not a folder: name a branch with --base-ref")

    @contextmanager
    def opened(self, progress: Callable[[str], None]) -> Iterator[OpenRoot]:
        state, base, modules = self.state, self.base, user_modules(self.module_hosts, os.environ)
        with LocalRoot(self.folder, os.environ, self.keys, modules) as root:
            if not (self.no_base or base):
                progress("Finding the base")
                root.find_base(self.base_ref)
            if self.rendered:
                root.take_rendered(bytes_of(self.rendered))
            workspace = self.workspace or workspace_of(state or "") or root.workspace()
            root.read_settings(workspace)
            progress("Reading the state")
            load = loader(progress, self.keys, self.engine)
            source, locator = (load(state), None) if state else self._backend_state(root, workspace)
            progress("Predicting the plan")
            yield self.change_of(root, modules, workspace, source, locator)

    def without_state(self) -> tfknot.Report:
        """What the configuration alone shows, for a Terragrunt unit whose state cannot be found."""
        modules = user_modules(self.module_hosts, os.environ)
        with LocalRoot(self.folder, os.environ, self.keys, modules) as root:
            if self.rendered and self.rendered != "-":
                root.take_rendered(bytes_of(self.rendered))
            root.read_settings(self.workspace or root.workspace())
            tables = learnt_tables(os.environ)
            report = tfknot.analyze(root.new(), variables=self.variables, engine=self.engine, provider_tables=tables)
        gaps = (tfknot.Diagnostic.of("state-not-located"), *report.diagnostics)
        return modules.explained(report.with_diagnostics(gaps))

    def change_of(
        self, root: LocalRoot, modules: Modules, workspace: str, source: Input, locator: StateLocator | None
    ) -> OpenRoot:
        """`source` is the workspace's state."""
        state, base = self.state, self.base
        find_base = partial(checkout_at, base) if base else partial(root.base, self.variables.named_files)
        given: dict[str, Any] = {"variables": self.variables, "workspace": workspace, "engine": self.engine}
        given |= {"keys": self.keys, "provider_tables": learnt_tables(os.environ)}
        new = root.new()
        predictor, base_problem = open_predictor(source, new, find_base, **given)
        return OpenRoot(
            root=root,
            checkout=new,
            modules=modules,
            predictor=predictor,
            without_base=partial(tfknot.Predictor, source, new, **given),
            locator=locator,
            state_text=f"{locator.url if locator else label_of(state or '')}, workspace {workspace}",
            base_text=_base_text(root, base, base_problem),
            leaves_state=bool(locator and root.leaves_state(locator, workspace)),
        )

    def _backend_state(self, root: LocalRoot, workspace: str) -> tuple[Input, StateLocator]:
        locator, data = root.state(workspace, [*user_backend_config(os.environ), *self.backend_config])
        # Elsewhere a missing state more likely means a wrong workspace or account, and all would seem to be created.
        if data is None and not root.is_new:
            raise tfknot.InputError(
                f"there is no state at {locator.url} for the workspace {workspace}. If it has been applied, choose "
                "another with --workspace, or give it with --state"
            )
        return data or EMPTY_STATE, locator


def _base_text(root: LocalRoot, folder: str | None, problem: str | None) -> str:
    if problem:
        return f"none, since {folder or root.base_name} cannot be read ({problem})"
    if root.is_new:
        return f"none, since this root module is not in {root.base_name}"
    return folder or root.base_name or "none, so pre-existing findings count as well"
