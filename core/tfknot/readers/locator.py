"""Where each backend keeps a workspace's state."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from tfknot.model import S3Backend, StateLocator

Arguments = Mapping[str, Any]

_DEFAULT = "default"
# A user name and password before the host, and a query, are matched only to be left out.
_GITLAB_ADDRESS = re.compile(
    r"https?://(?:[^/]*@)?(?P<host>[\w.:-]+)(?:/[^?#]*)?"
    r"/api/v4/projects/(?P<project>[^/?#]+)/terraform/state/(?P<name>[^/?#]+)/?(?:\?.*)?"
)


@dataclass(frozen=True)
class BackendBlock:
    """The type and the arguments of a backend. They can hold credentials, so it is never stored."""

    type: str = "local"
    arguments: Arguments = field(default_factory=dict, repr=False)
    is_declared: bool = True

    def completed(self, arguments: Arguments) -> "BackendBlock":
        return replace(self, arguments={**self.arguments, **arguments})


def locate_state(
    backend_type: str, settings: Arguments, workspace: str | None = None, *, folder: str = ""
) -> StateLocator | None:
    """None for another backend, or where an argument that names the state is missing or is not text.

    `settings` are the arguments of a `backend` or `cloud` block, or the `config` of a `terraform_remote_state`.
    The local backend's relative path is taken from `folder`.
    """
    locate = _BACKENDS.get(backend_type)
    locator = locate(settings, workspace or _DEFAULT) if locate else None
    if locator and not locator.root:
        return StateLocator("", posixpath.normpath(posixpath.join(folder, locator.key)))
    return locator


def nested_block(settings: Arguments, name: str) -> Arguments:
    """A block is an object in some files, and a list of one object in others."""
    block = settings.get(name)
    if isinstance(block, list | tuple) and len(block) == 1:
        block = block[0]
    return block if isinstance(block, Mapping) else {}


def _text(settings: Arguments, name: str, default: str | None = None) -> str | None:
    """None for a value that is not text, such as one that is not known: the default may then be wrong."""
    value = settings.get(name)
    if value is None:
        return default
    return value if isinstance(value, str) else None


def _s3(settings: Arguments, workspace: str) -> StateLocator | None:
    bucket, key = _text(settings, "bucket"), _text(settings, "key")
    prefix = _text(settings, "workspace_key_prefix", "env:")
    if not bucket or not key or (prefix is None and workspace != _DEFAULT):
        return None
    return S3Backend(bucket, key, workspace, prefix or "").locator


def _local(settings: Arguments, workspace: str) -> StateLocator | None:
    if workspace == _DEFAULT:
        path = _text(settings, "path", "")
        return None if path is None else StateLocator("", path or "terraform.tfstate")
    folder = _text(settings, "workspace_dir", "")
    if folder is None:
        return None
    return StateLocator("", f"{folder or 'terraform.tfstate.d'}/{workspace}/terraform.tfstate")


def _gcs(settings: Arguments, workspace: str) -> StateLocator | None:
    bucket, prefix = _text(settings, "bucket"), _text(settings, "prefix", "")
    if not bucket or prefix is None:
        return None
    key = posixpath.normpath(posixpath.join(prefix.lstrip("/"), f"{workspace}.tfstate"))
    return StateLocator(f"gs://{bucket}", key)


def _azurerm(settings: Arguments, workspace: str) -> StateLocator | None:
    account, container, key = (_text(settings, name) for name in ("storage_account_name", "container_name", "key"))
    if not account or not container or not key:
        return None
    return StateLocator(f"az://{account}/{container}", key if workspace == _DEFAULT else f"{key}env:{workspace}")


def _hcp_terraform(settings: Arguments, workspace: str) -> StateLocator | None:
    """The block names one workspace, or a prefix or tags that the chosen workspace completes."""
    host, organization = _text(settings, "hostname", ""), _text(settings, "organization")
    workspaces = nested_block(settings, "workspaces")
    name, prefix = _text(workspaces, "name", ""), _text(workspaces, "prefix", "")
    if host is None or not organization or name is None or prefix is None or not (name or workspace != _DEFAULT):
        return None
    name = name or prefix + workspace.removeprefix(prefix)
    return StateLocator(f"tfe://{host.lower() or 'app.terraform.io'}/{organization}", name)


def _gitlab(settings: Arguments, workspace: str) -> StateLocator | None:
    """The http backend has no workspaces. Any address but GitLab's may be a secret in itself, and is not kept."""
    address = _GITLAB_ADDRESS.fullmatch(_text(settings, "address") or "")
    if not address:
        return None
    return StateLocator(f"gitlab://{address['host'].lower()}/{unquote(address['project'])}", unquote(address["name"]))


_BACKENDS: dict[str, Callable[[Arguments, str], StateLocator | None]] = {
    "s3": _s3,
    "local": _local,
    "gcs": _gcs,
    "azurerm": _azurerm,
    "remote": _hcp_terraform,
    "cloud": _hcp_terraform,
    "http": _gitlab,
}
BACKEND_TYPES = frozenset(_BACKENDS)
