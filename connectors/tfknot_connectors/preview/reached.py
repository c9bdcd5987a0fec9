"""Finds the workspaces that a checkout's change reaches."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tfknot.options import Variables
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot_connectors.git.files import folder_of, join
from tfknot_connectors.placeholders import fits, pattern_of
from tfknot_connectors.preview.local import LocalWorkspace
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner
from tfknot_connectors.revisions.reach import reach_of_files, reach_of_variables
from tfknot_connectors.roots.outlines import edits_shared_files, may_be_root, outline_of
from tfknot_connectors.roots.reading import is_root
from tfknot_connectors.roots.var_files import VarFileEdits
from tfknot_connectors.terragrunt.stacks import StackFiles

_REMOVED = "the change removes or moves this root module. That leaves its state behind, and destroys nothing in it"


def reached_workspaces(runner: WorkspaceRunner, given: Callable[[Path], Variables]) -> list[LocalWorkspace]:
    """With no base, all. `given` has what the command line and the environment give a root module."""
    repository = runner.repository
    if not repository.base:
        return [*runner.workspaces(repository.roots()), *_not_generated(repository), *_not_kept(repository)]
    with repository.base.tree() as base:
        change = _Change(repository, repository.base_files(base), given)
        whole = set(change.whole_roots())
        edits = change.var_file_edits()
        listed = runner.workspaces(repository.roots(whole | edits.roots | set(change.roots_by_variables())))
        unread = dict(edits.unread([(each.folder, each.values) for each in listed]))
        reached = [
            each._replace(problem=each.problem or unread[position]) if position in unread else each
            for position, each in enumerate(listed)
            if each.folder in whole or position in unread or change.reaches_by_variables(each)
        ]
        return [*reached, *change.unpredictable()]


def _not_kept(repository: LocalRepository) -> Iterator[LocalWorkspace]:
    """The root modules that only the copy which was last applied has."""
    if applied := repository.applied:
        for folder in (applied.counterpart(each, repository) for each in applied.roots()):
            if not is_root(repository.files, folder) and folder not in repository.files.problems:
                yield LocalWorkspace(folder, "default", problem=_REMOVED)


def _not_generated(repository: LocalRepository) -> Iterator[LocalWorkspace]:
    for folder, problem in repository.files.not_generated(repository.layout.watches_folder).items():
        if repository.holds(folder):
            yield LocalWorkspace(folder, "default", problem=problem)


class _Change:
    """The files in which a checkout differs from its base."""

    def __init__(self, repository: LocalRepository, base: StackFiles, given: Callable[[Path], Variables]) -> None:
        self._repository, self._base, self._given = repository, base, given
        self._paths = repository.changed_paths(base)
        self._edits_data = not all(is_configuration_file(posixpath.basename(path)) for path in self._paths)
        at_top = given(repository.top)
        self._has_given, self._given_texts = bool(at_top.named_files), at_top.texts
        self._given_paths = repository.paths_of(text for text in self._given_texts if text.startswith("/"))

    def whole_roots(self) -> Iterator[str]:
        """Those of which every workspace is reached."""
        repository = self._repository
        if not self._paths:
            return
        has_new_settings = repository.layout != repository.base_layout
        shared = edits_shared_files(self._paths, repository.candidates)
        for folder, reach in repository.candidates.items():
            if (
                any(map(reach.covers, self._paths))
                or (has_new_settings and self._has_new_settings(folder))
                # Nothing tells which of the shared files it reads.
                or (shared and folder in repository.unreadable)
            ):
                yield folder

    def _has_new_settings(self, folder: str) -> bool:
        now, before = self._repository.layout, self._repository.base_layout
        is_same = before.lists_folder(folder) and list(now.settings_of(folder)) == list(before.settings_of(folder))
        return now.lists_folder(folder) and not is_same

    def _var_files(self, folder: str, values: Mapping[str, str]) -> list[str]:
        repository = self._repository
        given = self._given(repository.top / folder).named_files if self._has_given else ()
        return [*repository.layout.var_files(folder, values), *repository.paths_of(given)]

    def _edits_what_variables_name(self, folder: str, values: Mapping[str, str], var_files: Iterable[str]) -> bool:
        repository = self._repository
        if self._edits_data:
            texts = [*repository.layout.environment(folder, values).values(), *self._given_texts]
            reach = reach_of_variables(repository.searched.files, folder, [*var_files, *self._given_paths], texts)
        else:
            # Most changes edit only code, and need not wait while every root module's var files are read.
            reach = reach_of_files(repository.searched.files, var_files)
        return any(map(reach.covers, self._paths))

    def roots_by_variables(self) -> Iterator[str]:
        """Those of which some workspace may take an edited var file, or an edited file's path from a variable."""
        return filter(self._may_reach_by_variables, self._repository.candidates if self._paths else ())

    def _may_reach_by_variables(self, folder: str) -> bool:
        patterns, present = self._var_files(folder, {}), []
        for pattern in patterns:
            home, name = posixpath.split(pattern)
            beside = filter(pattern_of(name).fullmatch, self._repository.searched.files.names(home or "."))
            present += [join(home, each) for each in beside]
        is_edited = any(fits(path, pattern) for pattern in patterns for path in self._paths)
        return is_edited or self._edits_what_variables_name(folder, {}, present)

    def reaches_by_variables(self, workspace: LocalWorkspace) -> bool:
        folder, values = workspace.folder, workspace.values
        # Where the workspaces could not be listed, any of them may take it.
        if workspace.problem:
            return self._may_reach_by_variables(folder)
        return self._edits_what_variables_name(folder, values, self._var_files(folder, values))

    def var_file_edits(self) -> VarFileEdits:
        repository = self._repository
        reaches = repository.candidates if self._paths else {}
        return VarFileEdits(self._base, repository.site, self._paths, reaches, repository.layout, self._var_files)

    def unpredictable(self) -> Iterator[LocalWorkspace]:
        repository = self._repository
        folders = set(map(folder_of, self._paths))
        for folder in sorted(filter(repository.layout.watches_folder, filter(repository.holds, folders))):
            is_explained = self._base.is_template(folder) or folder in repository.files.problems
            if not (is_explained or is_root(repository.files, folder)) and self._had_own_state(folder):
                yield LocalWorkspace(folder, "default", problem=_REMOVED)
        # Nothing tells which of the shared files such a unit reads.
        if edits_shared_files(self._paths, repository.candidates):
            yield from _not_generated(repository)

    def _had_own_state(self, folder: str) -> bool:
        repository = self._repository
        if not may_be_root(self._base, folder, repository.base_layout):
            return False
        outline = outline_of(replace(repository.site, files=self._base), folder, repository.base_layout)
        is_named = bool(repository.base_layout.states(folder))
        return outline.has_backend or is_named or any((repository.top / folder).glob("terraform.tfstate*"))
