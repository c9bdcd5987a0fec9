"""Finds and fetches the state that a backend names."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfknot.errors import InputError
from tfknot.model import StateLocator
from tfknot.options import Limits
from tfknot.readers.locator import BACKEND_TYPES, BackendBlock, locate_state
from tfknot.readers.reader import read_file
from tfknot_connectors.backends.backend_settings import PIPE_IT, UnseenBackendError
from tfknot_connectors.placeholders import PLACEHOLDER, pattern_of, placeholders_in
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.backends import read_settings_file

_FROM_ENVIRONMENT = {
    "cloud": {"organization": "TF_CLOUD_ORGANIZATION", "hostname": "TF_CLOUD_HOSTNAME"},
    "http": {"address": "TF_HTTP_ADDRESS"},
}
# In `-backend-config NAME=VALUE`, the value of a list or an object is an expression. Any other is plain text.
_LIST_OR_OBJECT = re.compile(
    r"endpoints|assume_role(_with_web_identity)?|headers|\w+_(files|ids|arns|tags|keys|delegates)"
)

# Hundreds of root modules keep their named workspaces in the same folder of one bucket.
_listings: dict[str, list[str]] = {}


class UnlistedError(InputError):
    """The store does not say which workspaces there are."""


def locate(
    site: RepositoryRevision,
    candidates: Iterable[BackendBlock],
    backend_config: Sequence[str],
    workspace: str,
    folder: Path,
) -> tuple[BackendBlock, StateLocator]:
    """By the first of the backends that says where the state is. `backend_config` is as for `init`."""
    given: dict[str, object] = {}
    for entry in backend_config:
        name, equals, value = entry.partition("=")
        if not equals:
            path = Path(entry) if Path(entry).exists() else folder / entry
            given |= read_settings_file(site, read_file(path, site.limits), entry)
        elif _LIST_OR_OBJECT.fullmatch(name):
            given |= read_settings_file(site, entry.encode(), f"--backend-config {name}")
        else:
            given[name] = value
    kind, environment = "", site.environment
    for candidate in candidates:
        kind, variables = candidate.type, _FROM_ENVIRONMENT.get(candidate.type, {})
        backend = candidate.completed(given)
        unset = (name for name in variables if backend.arguments.get(name) in (None, ""))
        backend = backend.completed({name: environment.get(variables[name]) for name in unset})
        if locator := locate_state(kind, backend.arguments, workspace, folder=str(folder)):
            return backend, locator
    if kind and kind not in BACKEND_TYPES:
        raise InputError(f"tfknot does not read the {kind} backend: {PIPE_IT}")
    raise UnseenBackendError(
        "the backend's settings do not say where the state is: run `init` first, add them with "
        f"--backend-config, or {PIPE_IT}"
    )


def fetch(backend: BackendBlock, locator: StateLocator, limits: Limits, folder: Path) -> bytes | None:
    """None if there is no such state."""
    if not locator.root:
        # The engine leaves an empty file behind when it moves a state to another backend.
        return (read_file(Path(locator.key), limits) or None) if Path(locator.key).is_file() else None
    # The stores' settings are slow to import, and a local state does without them.
    from tfknot_connectors.backends.fetching import MissingError, fetch_state

    try:
        return fetch_state(locator, limits.size, backend.arguments, folder)
    except MissingError:
        return None


def matching(backend: BackendBlock, pattern: StateLocator, folder: Path) -> dict[StateLocator, dict[str, str]]:
    """The states whose keys fit, with what the placeholders stand for in each."""
    start = re.split(r"\{\w+\}|\*", pattern.key)[0]
    if pattern.root:
        from tfknot_connectors.backends.fetching import list_keys

        prefix = start.rpartition("/")[0]
        access = {name: value for name, value in backend.arguments.items() if name != "key"}
        if (asked := repr((pattern.root, prefix, access))) not in _listings:
            try:
                _listings[asked] = list_keys(pattern.root, prefix, backend.arguments, folder)
            except InputError as error:
                raise UnlistedError(f"its workspaces cannot be listed ({error}): name one with --workspace") from None
        keys = _listings[asked]
    else:
        wildcards = "*".join(map(glob.escape, PLACEHOLDER.sub("*", pattern.key).split("*")))
        keys = sorted(filter(os.path.getsize, glob.glob(wildcards)))  # noqa: PTH207 - the pattern is absolute
    expression = pattern_of(pattern.key, folders=False)
    fitting = {key: placeholders_in(expression, key) for key in keys}
    return {StateLocator(pattern.root, key): values for key, values in fitting.items() if values is not None}


def forget_listings() -> None:
    _listings.clear()
