"""Where the old state is, and where each part's will be."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfknot.errors import InputError
from tfknot.lang.conversion import to_json
from tfknot.lang.environment import Environment
from tfknot.lang.values import is_known
from tfknot.readers.configuration.backends import read_backend
from tfknot.readers.locator import locate_state
from tfknot.split.rewriting import quoted
from tfknot.split.root import SplitRoot

DEFAULT_WORKSPACE = "default"
_KEY_SETTINGS = {"s3": "key", "azurerm": "key", "gcs": "prefix", "consul": "path"}
_CREDENTIAL = re.compile(
    r"access_key|secret|token$|password|credentials$|certificate$|customer_key|^encryption_key$|http_auth"
)
_PASSWORD_IN_URL = re.compile(r"://[^/@]*:[^/@]*@")


@dataclass(frozen=True, repr=False)
class SplitBackend:
    """The root module's backend, from which each part's own is derived."""

    type: str
    settings: dict[str, Any]
    workspace: str
    left_out: tuple[str, ...] = ()
    """Credentials that `init` was given. They are not written into files."""
    state_file: Path | None = None
    """For the local backend."""

    def key(self, part: str) -> str:
        """Beside the old state."""
        if self.type == "local":
            folder = "" if self.workspace == DEFAULT_WORKSPACE else f"terraform.tfstate.d/{self.workspace}/"
            return f"{folder}terraform.tfstate"
        folder, name = posixpath.split(old := str(self.settings[_KEY_SETTINGS[self.type]]).rstrip("/"))
        if name == "terraform.tfstate":
            return posixpath.join(folder, part, name)
        stem, ending = posixpath.splitext(old)
        return f"{stem}-{part}{ending}".removeprefix("-")

    def block(self, part: str) -> str:
        return _block(self.type, self._settings_of(part)) if self.type != "local" else ""

    def old_block(self, folder: Path) -> str:
        """Reaches the old state from an empty folder."""
        if self.state_file:
            return _block("local", {"path": os.path.relpath(self.state_file, folder)})
        return _block(self.type, self.settings)

    def remote_state(self, name: str, part: str, folder: str) -> str:
        """`folder` leads to the part's root module."""
        settings = self._settings_of(part) if self.type != "local" else {"path": f"{folder}/terraform.tfstate"}
        if self.type == "local" and self.workspace != DEFAULT_WORKSPACE:
            settings = {"workspace_dir": f"{folder}/terraform.tfstate.d"}
        return (
            f'data "terraform_remote_state" "{name}" {{\n  backend   = "{self.type}"\n'
            f"  workspace = terraform.workspace\n\n  config = {{\n{_arguments(settings)}  }}\n}}\n"
        )

    def _settings_of(self, part: str) -> dict[str, Any]:
        return self.settings | {_KEY_SETTINGS[self.type]: self.key(part)}


def backend_of(root: SplitRoot, state_name: str, workspace: str | None) -> SplitBackend:
    """`state_name` is the path or URL that the state was read from."""
    # Without local values and files, so that no credential is written out that the block itself does not show.
    block = read_backend(root.merged.others, Environment(root.engine, None, root.limits))
    kind, saved = block.type, root.directory.backend()
    _refuse_unsupported(root, kind)
    written = {name: to_json(value) for name, value in block.arguments.items() if is_known(value)}
    # `init` completes the settings with -backend-config.
    given = saved.arguments if saved and saved.type == kind else {}
    left_out = tuple(name for name in given if _is_credential(name, given[name]) and given[name] != written.get(name))
    settings = written | {name: _without_nulls(value) for name, value in given.items() if name not in left_out}
    workspace = workspace or _workspace(root, state_name)
    if kind == "gcs":
        settings.setdefault("prefix", "")
    locator = locate_state(kind, settings, workspace)
    is_located = "path" in settings if kind == "consul" else locator is not None
    if not is_located or block.arguments.keys() - written.keys() - given.keys():
        raise InputError(f"the {kind} backend's settings are not all in its block: run `init` in the root module first")
    if kind != "local" or not locator:
        return SplitBackend(kind, settings, workspace, left_out)
    # Where the root module has a state of its own, that is the one to close, even if a copy was analysed.
    state_file = own if (own := root.folder / locator.key).is_file() else Path(state_name)
    if not state_file.is_file():
        raise InputError(f"the root module uses the local backend, but has no {locator.key}")
    return SplitBackend(kind, settings, workspace, state_file=state_file.resolve())


def _refuse_unsupported(root: SplitRoot, kind: str) -> None:
    if (root.folder / "terragrunt.hcl").exists():
        raise InputError("a Terragrunt unit cannot be split: its inputs and backend come from outside the root module")
    if kind == "cloud":
        raise InputError("a workspace of HCP Terraform cannot be split: each part would need a new workspace there")
    if any(block.children("encryption") or "encryption" in block.attributes for block in root.merged.others):
        raise InputError("an encrypted state cannot be split: the script would leave it on disk in the clear")
    if kind != "local" and kind not in _KEY_SETTINGS:
        raise InputError(
            f"tfknot cannot split a state in the {kind} backend, only in local, {', '.join(_KEY_SETTINGS)}"
        )


def _workspace(root: SplitRoot, state_name: str) -> str:
    if Path(state_name).resolve() == root.folder / "terraform.tfstate":
        return DEFAULT_WORKSPACE
    return root.directory.selected_workspace() or DEFAULT_WORKSPACE


def _is_credential(name: str, value: object) -> bool:
    return bool(_CREDENTIAL.search(name) or (isinstance(value, str) and _PASSWORD_IN_URL.search(value)))


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: item for name, item in value.items() if item is not None and not _is_credential(name, item)}


def _block(kind: str, settings: dict[str, Any]) -> str:
    return f'terraform {{\n  backend "{kind}" {{\n{_arguments(settings)}  }}\n}}\n'


def _arguments(settings: dict[str, Any]) -> str:
    width = max(map(len, settings), default=0)
    return "".join(f"    {name:{width}} = {quoted(value)}\n" for name, value in settings.items())
