"""Which watched state a data source reads."""

import posixpath
import re
from typing import NamedTuple

from tfknot.model import StateLocator
from tfknot.readers.state.connections import RemoteRead
from tfknot_connectors.backends.source import SourceSettings
from tfknot_workers.settings import Settings

_WORKSPACE_FOLDER = re.compile(r"(^|/)terraform\.tfstate\.d/[^/]+$")


class Target(NamedTuple):
    """The state that a data source reads."""

    locator: StateLocator
    is_certain: bool = True
    """False where only a state that is there proves it: for a local path in a state that is not local, and for a
    Terragrunt unit, which may never have been applied."""


def target_of(settings: Settings, source: SourceSettings, key: str, read: RemoteRead) -> Target | None:
    """For a data source of the state with this key."""
    locator = read.locator
    if not locator:
        return None
    if read.kind == "tfe_outputs":
        organization = locator.root.rpartition("/")[2]
        roots = (
            each.root for each in settings.sources if re.fullmatch(rf"tfe://.+/{re.escape(organization)}", each.root)
        )
        return Target(StateLocator(next(roots, locator.root), locator.key))
    if read.kind == "terragrunt":
        return Target(locator, is_certain=False)
    if locator.root or posixpath.isabs(locator.key):
        return Target(locator)
    # The engine runs in the root module, which is where the default workspace's state lies.
    path = posixpath.join(_WORKSPACE_FOLDER.sub("", posixpath.dirname(key)), locator.key)
    if "://" in source.root:
        return Target(StateLocator(source.root, posixpath.normpath(path)), is_certain=False)
    return Target(StateLocator("", posixpath.normpath(posixpath.join(source.root, path))))


def url_of(source: SourceSettings, key: str) -> str:
    """As `StateLocator.url` spells it."""
    return f"{source.root.rstrip('/')}/{key}"
