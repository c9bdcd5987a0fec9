"""What `init` and `workspace select` left in a working directory, and the folder of each module call."""

import copy
import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from tfknot.addrs import path_of_manifest_key
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.model import Diagnostic
from tfknot.options import Checkout, Limits, ModuleFinder
from tfknot.readers.configuration.declarations import COMPUTED, ModuleCall
from tfknot.readers.configuration.trees import DiskTree, FileTree, MountedTree
from tfknot.readers.configuration.versions import satisfies
from tfknot.readers.locator import BackendBlock
from tfknot.readers.upgrade import Upgrade
from tfknot.text import to_text, to_utf8

DATA_FOLDER = ".terraform"
MODULES_FOLDER = f"{DATA_FOLDER}/modules"
MANIFEST = "modules/modules.json"
_BEFORE_THE_HOST = re.compile(r"^(\w+::)?([\w+]+://)?([^/]*@)?(registry\.(terraform\.io|opentofu\.org)/)?")
_S3_HOST = re.compile(r"(?:([\w.-]+)\.)?s3[\w.-]*\.amazonaws\.com/")
_SUBFOLDER = re.compile(r"(?<![:/])//([^?]*)")


class ManifestEntry(Struct, rename="pascal"):
    """A module in the engine's manifest."""

    key: str = ""
    dir: str = ""
    source: str = ""
    version: str = ""

    def fits(self, call: ModuleCall) -> bool:
        """False where the call now asks for another module, or another release, than the one that was installed."""
        if self.source and _identity(self.source) != _identity(call.source):
            return False
        return not self.version or satisfies(self.version, call.version)


class _Manifest(Struct, rename="pascal"):
    modules: list[ManifestEntry] | None = None


class _SavedBackend(Struct):
    type: str = ""
    config: dict[str, Any] | None = None


class _BackendPointer(Struct):
    backend: _SavedBackend | None = None


_Decoded = TypeVar("_Decoded")


class WorkingDirectory:
    """The engine's data folder for one root module: `.terraform`, or the one that `TF_DATA_DIR` names."""

    def __init__(self, tree: FileTree, data_folder: str = DATA_FOLDER) -> None:
        self.tree = MountedTree(tree)
        """The root module's files, with the data folder among them."""
        self.data_folder = data_folder
        self.backend_file = f"{data_folder}/terraform.tfstate"
        self.unseen_files: tuple[str, ...] = ()
        self.named_engine: Engine | None = None
        self.refusals: tuple[Diagnostic, ...] = ()
        self.is_left_out: Callable[[str], bool] | None = None
        self.is_unit = False
        """These five are as the `Checkout` says."""

    @classmethod
    def on_disk(cls, checkout: Checkout, limits: Limits) -> Self:
        root = Path(checkout.root)
        data_folder = posixpath.normpath(checkout.data_folder or DATA_FOLDER)
        found = cls(DiskTree(root, limits, checkout.repository), data_folder)
        if checkout.original:
            top, files = checkout.original
            found.tree.mount(os.path.relpath(top, root), files, ".")
            found.is_unit = True
        found.unseen_files = checkout.unseen_files
        found.refusals, found.is_left_out = checkout.refusals, checkout.is_left_out
        found.named_engine = Engine.parse(checkout.engine) if checkout.engine else None
        if checkout.data_folder:
            # The user chose it, so what the engine keeps there is read even outside the repository.
            data = DiskTree(root / data_folder, limits, root / data_folder)
            # The manifest spells it as it was given, and `file()` from the root module.
            for spelling in (data_folder, os.path.relpath(root / data_folder, root.resolve())):
                for name in ("modules", "providers", "environment", "terraform.tfstate"):
                    found.tree.mount(f"{spelling}/{name}", data, name)
        return found

    def selected_workspace(self) -> str:
        """Empty if none was selected."""
        return to_text(self.read("environment")).strip()

    def backend(self) -> BackendBlock | None:
        """With the settings that were given to `init`, less those that have no value."""
        saved = self._decode("terraform.tfstate", _BackendPointer).backend
        if not saved or not saved.type:
            return None
        settings = saved.config or {}
        return BackendBlock(saved.type, {name: value for name, value in settings.items() if value is not None})

    def modules(self) -> dict[str, ManifestEntry]:
        """By the key of their call."""
        return {record.key: record for record in self._decode(MANIFEST, _Manifest).modules or ()}

    def read(self, name: str) -> bytes:
        """A file of the data folder. It is empty if there is none."""
        try:
            return self.tree.read(f"{self.data_folder}/{name}") or b""
        except OSError as error:
            raise InputError(f"cannot read {self.data_folder}/{name}: {error.strerror}") from None

    def _decode(self, name: str, kind: type[_Decoded]) -> _Decoded:
        try:
            return msgspec.json.decode(to_utf8(self.read(name) or b"{}"), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise InputError(f"{self.data_folder}/{name} is damaged: run `terraform init` again") from None


class ModuleLocator:
    """Finds the folder of each module call: a local path, what `init` installed, or a copy from elsewhere."""

    def __init__(
        self,
        directory: WorkingDirectory,
        limits: Limits,
        finder: ModuleFinder | None = None,
        lender: "ModuleLocator | None" = None,
        upgrades: tuple[Upgrade, ...] = (),
    ) -> None:
        """`lender` is another revision of the same root, whose modules serve where a call is written the same."""
        self.directory = directory
        self.tree = directory.tree
        self._limits = limits
        self._finder = finder
        self._lender = lender
        self._upgrades = upgrades
        self._installed = directory.modules()
        self._found: dict[ModuleCall, str] = {}
        self.outgrown: list[str] = []
        """The paths of the calls that the installed module no longer fits."""

    def upgraded(self, upgrades: tuple[Upgrade, ...]) -> "ModuleLocator":
        """Its mounts lie over this one's, which stays as it is and lends it the modules that do not change."""
        directory = copy.copy(self.directory)
        directory.tree = MountedTree(self.tree)
        return ModuleLocator(directory, self._limits, self._finder, self, upgrades)

    def locate(self, key: str, parent: str, call: ModuleCall) -> str | None:
        # What `init` installed for such a call may come from other variables, or from another revision.
        if call == COMPUTED:
            return None
        source = call.source.replace("\\", "/")
        local = posixpath.normpath(posixpath.join(parent, source)) if call.is_local else None
        if upgrade := next((each for each in self._upgrades if each.moves_module(source)), None):
            self.outgrown.append(path_of_manifest_key(key))
            return self._locate_upgraded(key, source, local, upgrade)
        if local:
            return local
        record = self._installed.get(key)
        if record and not record.fits(call):
            self.outgrown.append(path_of_manifest_key(key))
        folder = record.dir.replace("\\", "/") if record and record.fits(call) else self._mount(key, call)
        if folder is not None:
            self._found[call] = folder
        return folder

    def _locate_upgraded(self, key: str, source: str, local: str | None, upgrade: Upgrade) -> str | None:
        if isinstance(upgrade.to, str):
            call, record = ModuleCall(*upgrade.rewritten(source)), self._installed.get(key)
            is_installed = record and record.version and record.fits(call)
            return record.dir.replace("\\", "/") if record and is_installed else self._mount(key, call)
        folder, subfolder, at = upgrade.to.resolve(), _subfolder(source), local or f"{MODULES_FOLDER}/{key}"
        if subfolder.startswith(".."):
            return None
        # Where the folder is the module's own, the package around it holds the neighbours that it may call.
        steps = subfolder.split("/") if upgrade.names_subfolder else []
        package = folder.parents[len(steps) - 1] if steps and list(folder.parts[-len(steps) :]) == steps else folder
        tree, inside = DiskTree(package, self._limits, package), posixpath.normpath(posixpath.join(at, subfolder))
        self.tree.mount(inside if steps and package == folder else at, tree, ".")
        return inside

    def _mount(self, key: str, call: ModuleCall) -> str | None:
        """The whole package is mounted, since a module in a subfolder may call its neighbours."""
        subfolder = _subfolder(call.source)
        if subfolder.startswith(".."):
            return None
        upwards = [] if subfolder == "." else [".."] * len(subfolder.split("/"))
        at = f"{MODULES_FOLDER}/{key}"
        # `init` links to a folder that is named by its absolute path, so that holds the other revision's edits.
        is_link = call.source.startswith(("/", "file:"))
        if self._lender and not is_link and (lent := self._lender._found.get(call)):
            self.tree.mount(at, self._lender.tree, posixpath.normpath(posixpath.join(lent, *upwards)))
        elif self._finder and (path := self._finder(key, call.source, call.version)):
            package = Path(posixpath.normpath(path.joinpath(*upwards)))
            self.tree.mount(at, DiskTree(package, self._limits, package), ".")
        else:
            return None
        return posixpath.normpath(posixpath.join(at, subfolder))


def _subfolder(source: str) -> str:
    return posixpath.normpath(match[1].strip("/")) if (match := _SUBFOLDER.search(source)) else "."


def _identity(source: str) -> tuple[list[str], set[str]]:
    """What stays the same when the engine spells a source out for its manifest, or a credential in it changes."""
    location, _, query = unquote(source).partition("?")
    place = _BEFORE_THE_HOST.sub("", location)
    if bucket := _S3_HOST.match(place):
        place = f"s3/{bucket[1] or ''}/{place[bucket.end() :]}"
    steps = [step.removesuffix(".git") for step in re.split(r"[/:\\]", place.lower()) if step not in ("", ".")]
    return steps, {option for option in query.split("&") if option.startswith(("ref=", "rev=", "version="))}
