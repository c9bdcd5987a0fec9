"""Finds and fetches the state that a backend names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tfknot.errors import InputError
from tfknot.formats.locator import BACKEND_TYPES, locate_state
from tfknot.formats.model import StateLocator
from tfknot.formats.reader import read_file
from tfknot.options import Limits
from tfknot_workers.repositories.roots.backends import Backend, read_settings_file
from tfknot_workers.repositories.roots.site import Site

_FROM_ENVIRONMENT = {
    "cloud": {"organization": "TF_CLOUD_ORGANIZATION", "hostname": "TF_CLOUD_HOSTNAME"},
    "http": {"address": "TF_HTTP_ADDRESS", "username": "TF_HTTP_USERNAME", "password": "TF_HTTP_PASSWORD"},
}
_PIPE_IT = "give the state with --state, as in `terraform state pull | tfknot preview --state -`"


def locate(
    site: Site, candidates: Iterable[Backend], backend_config: Sequence[str], workspace: str, folder: Path
) -> tuple[Backend, StateLocator]:
    """By the first of the backends that says where the state is. `backend_config` is as for `init`."""
    given: dict[str, object] = {}
    for entry in backend_config:
        name, equals, value = entry.partition("=")
        path = Path(entry) if Path(entry).exists() else folder / entry
        given |= {name: value} if equals else read_settings_file(site, read_file(path, site.limits), entry)
    kind, environment = "", site.environment
    for candidate in candidates:
        kind, variables = candidate.type, _FROM_ENVIRONMENT.get(candidate.type, {})
        defaults = {name: environment[variable] for name, variable in variables.items() if variable in environment}
        backend = Backend(kind, defaults).completed(candidate.arguments).completed(given)
        if locator := locate_state(kind, backend.arguments, workspace, folder=str(folder)):
            return backend, locator
    if kind and kind not in BACKEND_TYPES:
        raise InputError(f"tfknot does not read the {kind} backend: {_PIPE_IT}")
    raise InputError(
        "the backend's settings do not say where the state is: run `init` first, add them with "
        f"--backend-config, or {_PIPE_IT}"
    )


def fetch(backend: Backend, locator: StateLocator, limits: Limits) -> bytes | None:
    """None if there is no such state."""
    if not locator.root:
        # The engine leaves an empty file behind when it moves a state to another backend.
        return (read_file(Path(locator.key), limits) or None) if Path(locator.key).is_file() else None
    # The stores' settings are slow to import, and a local state does without them.
    from tfknot_workers.sources.fetching import MissingError, fetch_state

    try:
        return fetch_state(locator, limits.size, backend.visible_arguments)
    except MissingError:
        return None
