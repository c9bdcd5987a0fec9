"""Finds and fetches the states that a root module's backend names."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tfknot.errors import InputError
from tfknot.lang.bodies import evaluated
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.model import StateLocator
from tfknot.readers.configuration.parsing import parse_values
from tfknot.readers.locator import BACKEND_TYPES, BackendBlock, locate_state
from tfknot.readers.reader import read_file
from tfknot_connectors.errors import PIPE_IT, UnseenBackendError
from tfknot_connectors.placeholders import PLACEHOLDER, pattern_of, placeholders_in
from tfknot_connectors.preview.new_backends import check_servers
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.outlines import WORKSPACE
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.units import read_unit

_FROM_ENVIRONMENT = {
    "cloud": {"organization": "TF_CLOUD_ORGANIZATION", "hostname": "TF_CLOUD_HOSTNAME"},
    "http": {"address": "TF_HTTP_ADDRESS"},
}
# In `-backend-config NAME=VALUE`, the value of a list or an object is an expression. Any other is plain text.
_LIST_OR_OBJECT = re.compile(
    r"endpoints|assume_role(_with_web_identity)?|headers|\w+_(files|ids|arns|tags|keys|delegates)"
)


class UnlocatedUnitError(InputError):
    """Only Terragrunt could tell where the unit's state is, or in whose name it is read."""


class UnlistedError(InputError):
    """The store does not say which workspaces there are."""


@dataclass(frozen=True, repr=False)
class StateFinder:
    """Finds the states of the root module in one folder of a checkout."""

    repository: LocalRepository
    site: RepositoryRevision
    base_site: RepositoryRevision | None
    folder: str
    backend_config: Sequence[str]
    """As for `init`."""

    def fetch(self, workspace: str, at: StateLocator | None = None) -> tuple[StateLocator, bytes | None]:
        """There is no state for a workspace that was never applied. `at` is one of `listed`."""
        try:
            backend, locator = self.locate(WORKSPACE if at else workspace, needs_key=not at)
            return at or locator, self._fetch(backend, at or locator)
        except UnseenBackendError:
            if UNIT_FILE not in self.site.files.names(self.folder):
                raise
            raise UnlocatedUnitError(
                "part of the unit's backend, or its iam_role, is only known as Terragrunt runs: give the missing "
                "settings with --backend-config, or the saved output of `terragrunt render --json` with --rendered"
            ) from None

    def is_left(self, read: StateLocator, workspace: str) -> bool:
        """Whether the state that was read is the base's, and the change's backend names another."""
        if not self.base_site:
            return False
        with suppress(InputError):
            backends = (read_root(site, self.folder).backend for site in (self.base_site, self.site))
            old, new = (self._locator(backend, workspace) for backend in backends)
            return read == old and new not in (None, old)
        return False

    def listed(self, patterns: Sequence[str]) -> dict[StateLocator, dict[str, str]]:
        """Those that exist, each with its `workspace` and its other placeholders. `patterns` are keys in the store."""
        if patterns:
            backend, store = self.locate(WORKSPACE, needs_key=False)
            start = "" if store.root else f"{self.repository.top / self.repository.home}/"
            keys = [StateLocator(store.root, start + pattern) for pattern in patterns]
            return {locator: values for key in keys for locator, values in self._matching(backend, key).items()}
        if UNIT_FILE in self.site.files.names(self.folder):
            # Terragrunt gives each environment a unit.
            return {}
        backend, named = self.locate(WORKSPACE)
        if named.key == WORKSPACE:
            raise InputError(
                "its `cloud` block picks workspaces by tags: name one with --workspace, or set `state` in .tfknot.yaml"
            )
        default = self._locator(backend, "default")
        found = {} if named == default else self._matching(backend, named)
        if found and default and default not in found and self._fetch(backend, default):
            found[default] = {"workspace": "default"}
        return found

    @cached_property
    def _working_folder(self) -> Path:
        return self.repository.working_folder(self.folder)

    def _locator(self, backend: BackendBlock, workspace: str) -> StateLocator | None:
        return locate_state(backend.type, backend.arguments, workspace, folder=str(self._working_folder))

    def locate(self, workspace: str, *, needs_key: bool = True) -> tuple[BackendBlock, StateLocator]:
        """By the first of the backends that says where the state is."""
        settings = self.repository.layout.backend_config(self.folder)
        applied = self.repository.base_layout.backend_config(self.folder)
        if self.base_site and settings != applied:
            check_servers(BackendBlock("", dict(settings.items() - applied.items())), self.base_site)
        kind, given, role = "", self._given_settings(), self._role()
        for written in self._backends():
            kind, variables = written.type, _FROM_ENVIRONMENT.get(written.type, {})
            backend = written.completed(settings | applied)
            if kind == "s3":
                backend = BackendBlock(kind, role).completed(backend.arguments)
            if not (needs_key or backend.arguments.get("key")):
                backend = backend.completed({"key": "-"})
            backend = backend.completed(given)
            unset = (name for name in variables if backend.arguments.get(name) in (None, ""))
            backend = backend.completed({name: self.site.environment.get(variables[name]) for name in unset})
            if locator := self._locator(backend, workspace):
                return backend, locator
        if kind and kind not in BACKEND_TYPES:
            raise InputError(f"tfknot does not read the {kind} backend: {PIPE_IT}")
        raise UnseenBackendError(
            "the backend's settings do not say where the state is: run `init` first, add them with "
            f"--backend-config, or {PIPE_IT}"
        )

    def _given_settings(self) -> dict[str, object]:
        given: dict[str, object] = {}
        limits = self.site.limits
        scope = Scope(self.site.environment_in("."), lambda names: unseen(UnseenCause("variable", ".".join(names))))
        for entry in self.backend_config:
            name, equals, value = entry.partition("=")
            if not equals:
                path = Path(entry) if Path(entry).exists() else self._working_folder / entry
                given |= evaluated(scope, parse_values(read_file(path, limits), entry, limits))
            elif _LIST_OR_OBJECT.fullmatch(name):
                given |= evaluated(scope, parse_values(entry.encode(), f"--backend-config {name}", limits))
            else:
                given[name] = value
        return given

    def _role(self) -> dict[str, Value]:
        """A unit's `iam_role`. As with the backend, the base's outranks the change's."""
        for site in filter(None, (self.base_site, self.site)):
            with suppress(InputError):
                if UNIT_FILE in site.files.names(self.folder):
                    return read_unit(site, self.folder).role
        return {}

    def _backends(self) -> Iterator[BackendBlock]:
        """The likeliest first. The state is where the last apply left it, so the base's block outranks the change's.

        That also keeps a stranger's branch from choosing the server that the user's credentials go to.
        """
        directory = self.repository.initialised(self.folder)
        applied = None
        with suppress(InputError):
            applied = read_root(self.base_site, self.folder).backend if self.base_site else None
        root, saved = read_root(self.site, self.folder), directory.backend()
        try:
            written = root.backend
        except InputError:
            # The prediction reports a file that is not valid, and the base still tells where the state is.
            if not (applied and applied.is_declared):
                raise
            written = applied
        saved = saved if saved and (written.type in (saved.type, "") or not written.is_declared) else None
        if saved and not self._is_committed(self._working_folder / directory.backend_file):
            yield saved
        if applied and applied.is_declared:
            yield applied
        for backend in filter(None, (saved, written)):
            if self.base_site:
                check_servers(backend, self.base_site)
            yield backend

    def _is_committed(self, path: Path) -> bool:
        work_tree = self.repository.work_tree
        return bool(self.base_site and work_tree and work_tree.git.ask("ls-files", "--", str(path)))

    def _fetch(self, backend: BackendBlock, locator: StateLocator) -> bytes | None:
        if not locator.root:
            # The engine leaves an empty file behind when it moves a state to another backend.
            return (read_file(Path(locator.key), self.site.limits) or None) if Path(locator.key).is_file() else None
        # The stores' settings are slow to import, and a local state does without them.
        from tfknot_connectors.backends.fetching import MissingError, fetch_state

        with suppress(MissingError):
            return fetch_state(locator, self.site.limits.size, backend.arguments, self._working_folder)
        return None

    def _matching(self, backend: BackendBlock, pattern: StateLocator) -> dict[StateLocator, dict[str, str]]:
        """The states whose keys fit, with what the placeholders stand for in each."""
        if pattern.root:
            keys = self._keys_under(backend, pattern.root, re.split(r"\{\w+\}|\*", pattern.key)[0].rpartition("/")[0])
        else:
            wildcards = "*".join(map(glob.escape, PLACEHOLDER.sub("*", pattern.key).split("*")))
            keys = sorted(filter(os.path.getsize, glob.glob(wildcards)))  # noqa: PTH207 - the pattern is absolute
        expression = pattern_of(pattern.key, folders=False)
        return {
            StateLocator(pattern.root, key): {"workspace": "default"} | values
            for key in keys
            if (values := placeholders_in(expression, key)) is not None
        }

    def _keys_under(self, backend: BackendBlock, store: str, prefix: str) -> list[str]:
        from tfknot_connectors.backends.fetching import list_keys

        listings = self.repository.listings
        access = {name: value for name, value in backend.arguments.items() if name != "key"}
        if (asked := repr((store, prefix, access))) not in listings:
            try:
                listings[asked] = list_keys(store, prefix, backend.arguments, self._working_folder)
            except InputError as error:
                raise UnlistedError(f"its workspaces cannot be listed ({error}): name one with --workspace") from None
        return listings[asked]
