"""Which workspaces each root module is for: by a pattern in the settings, or else by its backend."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tfknot.grouping import grouped
from tfknot.model import StateLocator
from tfknot.wording import listed
from tfknot_connectors.placeholders import filled, pattern_of, placeholders_in
from tfknot_connectors.repository_settings import RepositorySettings
from tfknot_connectors.roots.outlines import ANY_STORE, RootOutline
from tfknot_workers.db.workspaces import WorkspaceName
from tfknot_workers.settings import Settings

_WILDCARD = re.compile(r"\{\w+\}|\*")
_LAST_CHARACTER = chr(0x10FFFF)


class KeyMatch(NamedTuple):
    """A workspace whose key fits a root module."""

    workspace: WorkspaceName
    values: dict[str, str]
    """What the placeholders stand for, `workspace` among them."""


class WorkspaceIndex:
    """Finds keys by pattern without trying each, as there may be thousands of both."""

    def __init__(self, settings: Settings, workspaces: Iterable[WorkspaceName]) -> None:
        self._sources = {source.name: source for source in settings.sources}
        self._by_key = grouped((each.key, each) for each in workspaces if each.source in self._sources)
        self._keys = sorted(self._by_key)
        self._reversed_keys = sorted(key[::-1] for key in self._by_key)

    def by_pattern(self, pattern: str, source: str | None = None) -> Iterator[KeyMatch]:
        literals = _WILDCARD.split(pattern)
        starting, ending = _range(self._keys, literals[0]), _range(self._reversed_keys, literals[-1][::-1])
        if len(starting) <= len(ending):
            keys = [self._keys[at] for at in starting]
        else:
            keys = [self._reversed_keys[at][::-1] for at in ending]
        expression = pattern_of(pattern, folders=False)
        for key in keys:
            if (values := placeholders_in(expression, key)) is not None:
                for workspace in self._by_key[key]:
                    name = self._sources[workspace.source].split_workspace(key)[0]
                    if source in (None, workspace.source):
                        yield KeyMatch(workspace, {"workspace": name} | values)

    def by_locator(self, locator: StateLocator) -> Iterator[KeyMatch]:
        # Only `{workspace}` is a pattern here.
        if "*" in locator.key:
            return
        if locator.root == ANY_STORE:
            yield from self.by_pattern(locator.key)
        for source in self._sources.values():
            if key := source.key_of(locator):
                yield from self.by_pattern(key, source.name)


def _range(keys: Sequence[str], prefix: str) -> range:
    return range(bisect_left(keys, prefix), bisect_left(keys, prefix + _LAST_CHARACTER))


def assign_roots(
    fleet: WorkspaceIndex,
    repository: RepositorySettings,
    outlines: Mapping[str, RootOutline],
    owners: Mapping[str, tuple[str, str]],
) -> tuple[dict[str, list[KeyMatch]], dict[str, str]]:
    """By folder, each root module's workspaces, and why one has none. `owners` are the assignments so far."""
    found, problems = {}, {}
    for folder, outline in outlines.items():
        found[folder], problem = matches_of(fleet, repository, folder, outline)
        if problem := outline.problem or problem:
            problems[folder] = problem
    claims = grouped((match.workspace.id, folder) for folder, matches in found.items() for match in matches)
    for folder, matches in found.items():
        for match in list(matches):
            rivals = [rival for rival in claims[match.workspace.id][:4] if rival != folder]
            owner, owning_folder = owners.get(match.workspace.id, (repository.name, None))
            if owner != repository.name:
                rivals = [f"the repository {owner}"]
            if rivals:
                problems[folder] = (
                    f"{match.workspace.key} is also claimed by {listed(rivals)}: put all but one in `exclude`"
                )
            # The one that has the state keeps it, or a copied folder would end the original's findings.
            if rivals and (owner, owning_folder) != (repository.name, folder):
                matches.remove(match)
    return found, problems


def matches_of(
    fleet: WorkspaceIndex, repository: RepositorySettings, folder: str, outline: RootOutline
) -> tuple[list[KeyMatch], str | None]:
    entries = list(repository.layout.settings_of(folder))
    given = repository.layout.placeholders(folder)
    patterns = {filled(entry.state, values): entry.source for entry, values in entries if entry.state}
    if patterns:
        found = [match for pattern, source in patterns.items() for match in fleet.by_pattern(pattern, source)]
    else:
        found = [match for locator in outline.locators for match in fleet.by_locator(locator)]
    unique = list({match.workspace.id: KeyMatch(match.workspace, match.values | given) for match in found}.values())
    if not unique:
        return [], f"no watched state has the key {listed(list(patterns))}" if patterns else _why_none(outline)
    if not patterns and outline.locators[0].root == ANY_STORE and len({each.workspace.source for each in unique}) > 1:
        return (
            [],
            "its backend does not name the bucket, and several sources have its key: set backend_config in `roots`",
        )
    return unique, None


def is_placed(fleet: WorkspaceIndex, repository: RepositorySettings, folder: str, outline: RootOutline) -> bool:
    """Whether a root module that matches no state surely has none that is watched."""
    if any(entry.state for entry, _ in repository.layout.settings_of(folder)):
        return True
    # With no backend block, whatever runs the engine may add one.
    is_named = outline.has_backend and bool(outline.locators)
    return is_named and not any(match for locator in outline.locators for match in fleet.by_locator(locator))


def sources_of(settings: Settings, repository: RepositorySettings, folder: str, outline: RootOutline) -> list[str]:
    """The names of those that may hold a state of this root module."""
    if named := {entry.source for entry, _ in repository.layout.settings_of(folder) if entry.state}:
        return [source.name for source in settings.sources if None in named or source.name in named]
    anywhere = not outline.has_backend or all(locator.root == ANY_STORE for locator in outline.locators)
    return [source.name for source in settings.sources if anywhere or any(map(source.key_of, outline.locators))]


def _why_none(outline: RootOutline) -> str:
    advice = "set `state` or `backend_config` for it in `roots`"
    if not outline.has_backend:
        return f"it has no backend block, and no source has a state beside it: {advice}"
    if not outline.locators:
        return f"its backend does not say where the state is, or is of a kind that tfknot does not read: {advice}"
    locator = outline.locators[0]
    place = locator.key if locator.root == ANY_STORE else locator.url
    return f"no watched source has its state ({place})"
