"""One repository of the settings, as the service's polls and jobs use it."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tfknot.errors import InputError
from tfknot.lang.values import Value
from tfknot.options import MIB, Checkout, ModuleFinder
from tfknot.readers.configuration.trees import FileTree
from tfknot_connectors.forges import Forge, GitHub, GitLab
from tfknot_connectors.git.clones import Clone
from tfknot_connectors.git.command import GitLimits
from tfknot_connectors.git.remotes import Credentials
from tfknot_connectors.git.trees import CommitTree
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.hosts import Hosts
from tfknot_connectors.repository_settings import RepositorySettings
from tfknot_connectors.revisions.reach import FilesRead, reach_of_variables
from tfknot_connectors.revisions.site import OutputsOf, RepositoryRevision
from tfknot_connectors.root_settings import RootLayout
from tfknot_connectors.roots.commits import CommitFiles
from tfknot_connectors.roots.outputs import read_outputs
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.roots.staging import stage
from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db.assignments import RootAssignment
from tfknot_workers.db.branches import Branch
from tfknot_workers.db.workspaces import WorkspaceName
from tfknot_workers.digests import digest
from tfknot_workers.settings import Settings
from tfknot_workers.settings.policy import THRESHOLD_SETTINGS

# Where a remote repository believes itself to be. Every commit gets the same, so that paths never look changed.
_TOP = "/repository"
_AFFECT_PREDICTIONS = {*THRESHOLD_SETTINGS, "module_hosts", "module_tokens"}


def cache_folder(settings: Settings) -> Path:
    return settings.cache_dir or settings.data_dir / "cache"


class Watched:
    """A watched repository, with its clone, its forge and its settings."""

    def __init__(self, settings: Settings, repository: RepositorySettings) -> None:
        self._settings = settings
        self._cache = cache_folder(settings)
        self.repository = repository
        self.layout = repository.layout
        self.remote = repository.remote
        self.git_limits = GitLimits(settings.git_timeout, int(settings.max_fetch_mib * MIB))
        self.clone = Clone(self._cache, self.remote, self.git_limits)

    @classmethod
    def named(cls, settings: Settings, name: str) -> "Watched":
        if not (repository := settings.repository(name)):
            raise InputError(
                f"the repository {name} is not in this process's settings: give all replicas the same settings"
            )
        return cls(settings, repository)

    def with_settings_of(self, commit: str) -> "Watched":
        """With the repository's own settings file too. Pass a commit of the default branch: anyone can open another."""
        with self.tree(commit) as tree:
            layout = RootLayout.read(tree).overlaid_with(self.layout)
        merged = {"include": layout.include, "exclude": layout.exclude, "roots": layout.roots}
        return Watched(self._settings, self.repository.model_copy(update=merged))

    @cached_property
    def salt(self) -> str:
        """Changes with the settings that a root module's reading and its predictions depend on."""
        own = self.repository.model_dump_json(include={"url", "roots", "environment"})
        shared = self._settings.model_dump_json(include=_AFFECT_PREDICTIONS)
        return digest(f"{version('tfknot')}{own}{shared}".encode())

    @cached_property
    def forge(self) -> Forge | None:
        repository, remote = self.repository, self.remote
        if not repository.forge:
            return None
        origin = f"https://{urlsplit(f'//{remote.host}').hostname}"
        origin = origin if remote.scheme == "ssh" else f"{remote.scheme}://{remote.host}"
        token = repository.token.get_secret_value() if repository.token else ""
        if repository.forge == "gitlab":
            return GitLab(repository.api_url or f"{origin}/api/v4", remote.project, token)
        usual = "https://api.github.com" if origin == "https://github.com" else f"{origin}/api/v3"
        return GitHub(repository.api_url or usual, remote.project, token)

    def modules(self) -> Modules:
        tokens = self._settings.module_tokens
        credentials = {self.remote.host: self.remote.credentials}
        credentials |= {host.lower(): Credentials(token.get_secret_value()) for host, token in tokens.items()}
        hosts = Hosts(self._settings.module_hosts, credentials)
        return Modules(self._cache, hosts, cache_size=int(self._settings.module_cache_mib * MIB))

    @contextmanager
    def tree(self, revision: str) -> Iterator[CommitFiles]:
        with CommitTree(self.clone.git, revision, self._settings.limits) as tree:
            yield CommitFiles(tree, self.site(tree), self.modules())

    def site(
        self, tree: FileTree, outputs: OutputsOf | None = None, base: FileTree | None = None
    ) -> RepositoryRevision:
        top = str(Path(self.remote.path).resolve()) if self.remote.scheme == "file" else _TOP
        return RepositoryRevision(tree, top, self._settings.limits, self.repository.environment, outputs, base)

    def read_for_variables(self, tree: FileTree, folder: str, values: Mapping[str, str]) -> FilesRead:
        """A workspace's var files, and the files whose paths its variables give."""
        texts = self.layout.environment(folder, values).values()
        return reach_of_variables(tree, folder, self.layout.var_files(folder, values), texts)

    def workspace_fingerprint(
        self, tree: CommitFiles, root_fingerprint: str, folder: str, values: Mapping[str, str]
    ) -> str:
        paths = sorted(self.read_for_variables(tree, folder, values).files)
        return f"{tree.fingerprint(paths, f'{root_fingerprint}{sorted(values.items())}')}/{self.salt}"


def fetch_default_branch(context: Context, name: str, branch: Branch | None = None) -> tuple[Watched, str] | None:
    """The repository and its last surveyed commit, if it has one. The clone then holds that commit, and `branch`."""
    with context.database.read() as connection:
        polled = db.repositories.get(connection, name)
    if not (polled and polled.ref and polled.surveyed_commit):
        return None
    watched = Watched.named(context.settings, name)
    watched.clone.provide(({branch.ref: branch.commit_id} if branch else {}) | {polled.ref: polled.surveyed_commit})
    return watched, polled.surveyed_commit


@dataclass
class WatchedRoot:
    """A workspace with its root module, for a job that reads or predicts it."""

    context: Context
    workspace: WorkspaceName
    assignment: RootAssignment
    watched: Watched
    default_commit: str

    @classmethod
    def of(cls, context: Context, workspace_id: str, branch: Branch | None = None) -> "WatchedRoot | None":
        with context.database.read() as connection:
            assignment = db.assignments.get(connection, workspace_id)
            names = db.workspaces.names(connection, [workspace_id])
        fetched = fetch_default_branch(context, assignment.repository, branch) if assignment and names else None
        return cls(context, names[0], assignment, *fetched) if assignment and fetched else None

    @contextmanager
    def checkout(
        self, revision: str, modules: ModuleFinder, outputs: OutputsOf | None = None, base: str | None = None
    ) -> Iterator[Checkout]:
        """The workspace's files at one revision, in a folder that goes away with the block. A branch has a `base`."""
        watched, folder = self.watched, self.assignment.folder
        with (
            watched.tree(revision) as tree,
            watched.tree(base) if base else nullcontext() as base_tree,
            tempfile.TemporaryDirectory(prefix="tfknot-") as scratch,
        ):
            layout = RootLayout.read(base_tree or tree).overlaid_with(watched.layout)
            variables = layout.variables(tree, folder, self.assignment.values)
            yield stage(read_root(watched.site(tree, outputs, base_tree), folder), Path(scratch), modules, variables)

    def state(self) -> bytes:
        return self.context.download(self.workspace.source, self.workspace.key).data

    @property
    def predictor_options(self) -> dict[str, Any]:
        settings, keys = self.context.settings, self.context.source(self.workspace.source).keys
        name = self.assignment.values["workspace"]
        return {"workspace": name, "limits": settings.limits, "keys": keys, "provider_tables": settings.provider_tables}

    def dependency_outputs(self, folder: str) -> dict[str, Value] | None:
        """Only of a state that the default branch gives the folder, so a branch cannot point at any other."""
        with self.context.database.read() as connection:
            ids = [each.id for each in db.assignments.of_folder(connection, self.assignment.repository, folder)]
            found = db.workspaces.names(connection, ids)
        if len(found) != 1:
            return None
        source, key = found[0].source, found[0].key
        return read_outputs(self.context.download(source, key).data, self.context.source(source).keys)
