"""Loads a tree of modules from a folder, an archive or a plan's snapshot."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from tfknot.errors import InputError, LimitError
from tfknot.formats.addresses import join
from tfknot.formats.configuration.declarations import Call, read_module
from tfknot.formats.configuration.hcl import parse_hcl
from tfknot.formats.configuration.hcl_json import parse_hcl_json
from tfknot.formats.configuration.merging import merge
from tfknot.formats.model import Configuration, Module
from tfknot.formats.origin import LOCK_FILE, locked_by_opentofu
from tfknot.formats.places import Numbering
from tfknot.formats.text import to_utf8
from tfknot.options import Limits

_ENDINGS = (".tf", ".tf.json", ".tofu", ".tofu.json")
_INSTALLED = ".terraform/modules/modules.json"
_EXACT_VERSION = re.compile(r"\s*=?\s*v?(\d+\.\d+\.\d+)\s*")
_GIT_REF = re.compile(r"[?&]ref=([^&]+)")


class Tree(Protocol):
    """Files by path, relative to the root module."""

    def names(self, folder: str) -> list[str]: ...
    def read(self, path: str) -> bytes | None: ...


class DiskTree:
    def __init__(self, root: Path, limits: Limits) -> None:
        self._root = root
        self._most = limits.configuration_file_size

    def names(self, folder: str) -> list[str]:
        path = self._root / folder
        return [entry.name for entry in path.iterdir() if entry.is_file()] if path.is_dir() else []

    def read(self, path: str) -> bytes | None:
        if not (self._root / path).is_file():
            return None
        with (self._root / path).open("rb") as file:
            return file.read(self._most + 1)


class MemoryTree:
    """An archive's files. No module path can lead out of it."""

    def __init__(self, files: Mapping[str, bytes], root: str = "") -> None:
        self._files = files
        self._root = root
        self._folders: dict[str, list[str]] = defaultdict(list)
        for path in files:
            self._folders[posixpath.dirname(path) or "."].append(posixpath.basename(path))

    def names(self, folder: str) -> list[str]:
        return self._folders.get(self._resolve(folder), [])

    def read(self, path: str) -> bytes | None:
        return self._files.get(self._resolve(path))

    def _resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))


class _Record(Struct, rename="pascal"):
    key: str = ""
    dir: str = ""
    source: str = ""
    version: str = ""

    def is_outdated(self, call: Call) -> bool:
        """Whether the call is pinned to another release than the one that was installed."""
        pinned = _EXACT_VERSION.fullmatch(call.version)
        if pinned and self.version:
            return pinned[1] != self.version.removeprefix("v")
        wanted, installed = _GIT_REF.search(call.source), _GIT_REF.search(self.source)
        return bool(wanted and installed and unquote(wanted[1]) != unquote(installed[1]))


class _Manifest(Struct, rename="pascal"):
    modules: list[_Record] | None = None


def is_configuration_file(name: str) -> bool:
    return name.endswith(_ENDINGS) and not name.startswith((".", "#"))


def uses_opentofu(tree: Tree) -> bool:
    has_own_files = any(name.endswith((".tofu", ".tofu.json")) for name in tree.names("."))
    return has_own_files or locked_by_opentofu(tree.read(LOCK_FILE))


def read_tree(tree: Tree, limits: Limits, *, tofu_files: bool) -> Configuration:
    if not any(map(is_configuration_file, tree.names("."))):
        raise InputError("the folder holds no .tf, .tf.json or .tofu file: name the folder of the root module")
    installed = _installed_modules(tree)

    def locate(key: str, parent: str, call: Call) -> str | None:
        source = call.source.replace("\\", "/")
        if source.startswith(("./", "../")):
            return posixpath.normpath(posixpath.join(parent, source))
        record = installed.get(key)
        return record.dir.replace("\\", "/") if record and not record.is_outdated(call) else None

    return _Loader(tree, limits, tofu_files).load(".", locate, lambda folder: folder)


def read_snapshot(files: Mapping[str, bytes], limits: Limits) -> Configuration | None:
    """The configuration inside a binary plan; None where it cannot be parsed, as the changes are still of use."""
    try:
        records = msgspec.json.decode(files.get("tfconfig/modules.json", b"[]"), type=list[_Record])
        folders = {f"m-{record.key}": record.dir for record in records}
        loader = _Loader(MemoryTree(files, "tfconfig"), limits, tofu_files=True)
        configuration = loader.load(
            "m-", lambda key, _parent, _call: f"m-{key}", lambda folder: folders.get(folder, ".")
        )
    except LimitError:
        raise
    except (InputError, msgspec.DecodeError, UnicodeDecodeError):
        return None
    return configuration if configuration.modules else None


def _installed_modules(tree: Tree) -> dict[str, _Record]:
    try:
        manifest = msgspec.json.decode(to_utf8(tree.read(_INSTALLED) or b"{}"), type=_Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"{_INSTALLED} is damaged: run `terraform init` again") from None
    return {record.key: record for record in manifest.modules or ()}


class _Loader:
    def __init__(self, tree: Tree, limits: Limits, tofu_files: bool) -> None:
        self._tree = tree
        self._limits = limits
        self._tofu_files = tofu_files
        self._number = Numbering()
        # One module is often called many times, and a plan repeats its source for each call.
        self._parsed: dict[tuple[tuple[str, bytes], ...], tuple[Module, dict[str, Call]]] = {}

    def load(
        self, root: str, locate: Callable[[str, str, Call], str | None], shown: Callable[[str], str]
    ) -> Configuration:
        modules: dict[str, Module] = {}
        declarations = 0
        pending = [("", "", root)]
        while pending:
            path, key, folder = pending.pop()
            sources = self._sources(folder, shown(folder))
            if not sources:
                continue
            if sources not in self._parsed:
                self._parsed[sources] = self._parse(sources)
            modules[path], calls = self._parsed[sources]
            declarations += len(modules[path].declarations)
            self._check(len(modules), declarations, key.count("."))
            for name, call in calls.items():
                child_key = join(key, name.removeprefix("module."))
                if (child := locate(child_key, folder, call)) is not None:
                    pending.append((join(path, name), child_key, child))
        return Configuration(modules)

    def _check(self, modules: int, declarations: int, depth: int) -> None:
        if depth >= self._limits.module_depth:
            raise LimitError(
                f"modules are nested deeper than the limit of {self._limits.module_depth}: does one call itself?"
            )
        if modules > self._limits.entries:
            raise LimitError(f"the configuration has more than the limit of {self._limits.entries:,} module calls")
        if declarations > self._limits.declarations:
            raise LimitError(f"the configuration has more than the limit of {self._limits.declarations:,} declarations")

    def _sources(self, folder: str, shown: str) -> tuple[tuple[str, bytes], ...]:
        names = set(filter(is_configuration_file, self._tree.names(folder)))
        own = {name for name in names if name.endswith((".tofu", ".tofu.json"))}
        # OpenTofu reads x.tofu in place of x.tf; Terraform does not see it.
        names -= {".tf".join(name.rsplit(".tofu", 1)) for name in own} if self._tofu_files else own
        sources = []
        for name in sorted(names):
            file = posixpath.normpath(posixpath.join(shown, name))
            data = self._tree.read(posixpath.join(folder, name)) or b""
            if len(data) > self._limits.configuration_file_size:
                raise LimitError(f"{file} is larger than the limit of {self._limits.configuration_file_size:,} bytes")
            sources.append((file, data))
        return tuple(sources)

    def _parse(self, sources: tuple[tuple[str, bytes], ...]) -> tuple[Module, dict[str, Call]]:
        files, overrides = [], []
        for file, data in sources:
            body = (parse_hcl_json if file.endswith(".json") else parse_hcl)(to_utf8(data), file, self._limits)
            stem = posixpath.basename(file).removesuffix(".json").rpartition(".")[0]
            if stem == "override" or stem.endswith("_override"):
                overrides.append(body)
            else:
                files.append(body)
        return read_module(merge(files, overrides), self._number)
