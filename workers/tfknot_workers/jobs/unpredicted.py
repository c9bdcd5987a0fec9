"""Finds the states that a branch may change and is not predicted against. Without any, its status can be green."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from tfknot_connectors.repository_settings import RepositorySettings
from tfknot_connectors.roots.outlines import ANY_STORE, RootOutline
from tfknot_workers import db
from tfknot_workers.db.objects import StoredObject
from tfknot_workers.db.workspaces import WorkspaceName
from tfknot_workers.repositories.assigning import (
    KeyMatch,
    WorkspaceIndex,
    assign_roots,
    is_placed,
    matches_of,
    sources_of,
)
from tfknot_workers.settings import Settings


class Unpredicted(NamedTuple):
    """Why a part of a branch's change has no prediction."""

    cause: str
    is_error: bool = True
    """Otherwise tfknot has only not got that far yet."""
    is_temporary: bool = False
    workspaces: tuple[str, ...] = ()
    """The ids of those whose prediction would miss this part."""


class States:
    """Every state that the sources list, read or not, and the root module that the default branch assigns to it."""

    def __init__(
        self,
        connection: db.Connection,
        settings: Settings,
        repository: RepositorySettings,
        on_default: Mapping[str, RootOutline],
    ) -> None:
        self._settings, self._repository, self._on_default = settings, repository, on_default
        self._polled = {source.name: source for source in db.sources.get_all(connection)}
        listed = (each for name in self._polled for each in db.objects.possible_artifacts(connection, name))
        self._listed = {each.id: each for each in listed if each.kind != "plan"}
        self._read = {workspace.id for workspace in db.workspaces.all_names(connection)}
        self._owners = db.assignments.owners(connection)
        self._fleet = WorkspaceIndex(
            settings, (WorkspaceName(each.id, each.source, each.key) for each in self._listed.values())
        )

    def unpredicted(self, folder: str, outline: RootOutline) -> Iterator[Unpredicted]:
        """For one root module, as the branch has it."""
        found, problem = matches_of(self._fleet, self._repository, folder, outline)
        for match in found:
            if self._owners.get(match.workspace.id) != (self._repository.name, folder):
                yield self._unassigned(folder, self._listed[match.workspace.id])
        if self._leaves_state(folder, outline, is_matched=bool(found)):
            yield Unpredicted(
                f"the change points the backend of {folder} at another state, and the plan is predicted from the old "
                "one. Unless the state is migrated first, everything is created anew",
                workspaces=tuple(
                    key for key, owner in self._owners.items() if owner == (self._repository.name, folder)
                ),
            )
        yield from self._unlisted(folder, outline, is_matched=bool(found))
        if not found and not is_placed(self._fleet, self._repository, folder, outline):
            yield from self.of_unknown_root(f"it changes {folder}, but {outline.problem or problem}")

    def not_read(self, folder: str, outline: RootOutline) -> Unpredicted | None:
        """Why a root module of the default branch may have a state, although none that was read is its own."""
        found, _ = matches_of(self._fleet, self._repository, folder, outline)
        unread = (self._listed[each.workspace.id] for each in found if each.workspace.id not in self._read)
        causes = [self._unread(folder, state) for state in unread]
        return next(iter(causes or self._unlisted(folder, outline, is_matched=bool(found))), None)

    def of_unknown_root(self, cause: str) -> Iterator[Unpredicted]:
        """A root module whose state is not known may have any that no other one has."""
        unassigned = [each for each in self._listed.values() if each.id not in self._owners]
        if unassigned:
            is_sure = any(each.kind == "state" for each in unassigned)
            yield Unpredicted(cause, is_error=is_sure, is_temporary=not is_sure)

    def _unlisted(self, folder: str, outline: RootOutline, *, is_matched: bool) -> Iterator[Unpredicted]:
        for name in sources_of(self._settings, self._repository, folder, outline):
            polled = self._polled.get(name)
            has_answered = polled and polled.succeeded_at
            if polled and polled.error and not (is_matched and has_answered):
                cause = f"the source {name} may hold a state of {folder}, and cannot be listed: {polled.error}"
                yield Unpredicted(cause, is_temporary=True)
            elif not has_answered:
                yield Unpredicted(f"the source {name} has not been listed yet", is_error=False, is_temporary=True)

    @staticmethod
    def _unread(folder: str, state: StoredObject) -> Unpredicted:
        if state.kind:
            return Unpredicted(f"{state.key}, a state of {folder}, cannot be read: see its workspace for the cause")
        return Unpredicted(f"{state.key} has not been read yet", is_error=False, is_temporary=True)

    def _leaves_state(self, folder: str, outline: RootOutline, *, is_matched: bool) -> bool:
        before = self._on_default.get(folder)
        if not before or (self._repository.name, folder) not in self._owners.values():
            return False
        # A first backend block may only spell out what the settings say.
        return (before.has_backend or not is_matched) and any(
            old.key != new.key or (old.root != new.root and ANY_STORE not in (old.root, new.root))
            for old, new in zip(before.locators, outline.locators, strict=False)
        )

    def _unassigned(self, folder: str, state: StoredObject) -> Unpredicted:
        if state.id not in self._read:
            return self._unread(folder, state)
        matches, problems = self._next_survey
        if any(match.workspace.id == state.id for match in matches.get(folder, ())):
            return Unpredicted(f"{state.key} has not been matched to {folder} yet", is_error=False, is_temporary=True)
        # Otherwise a stranger's branch could have any state read.
        cause = f"it points {folder} at {state.key}, but tfknot reads only the states that the default branch names"
        return Unpredicted(f"{cause}. On the default branch, {problems[folder]}" if folder in problems else cause)

    @cached_property
    def _next_survey(self) -> tuple[dict[str, list[KeyMatch]], dict[str, str]]:
        return assign_roots(self._fleet, self._repository, self._on_default, self._owners)
