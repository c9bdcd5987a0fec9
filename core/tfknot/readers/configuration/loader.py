"""Loads a tree of modules from a folder, an archive or a plan's snapshot."""

import copy
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from tfknot.addrs import enclosing_modules, join, manifest_key, parent_module
from tfknot.engine import Engine
from tfknot.errors import InputError, LimitError
from tfknot.hcl.syntax import Body
from tfknot.model import Configuration, Diagnostic, Ignore, Module
from tfknot.model.places import Numbering
from tfknot.options import Limits
from tfknot.readers.configuration.declarations import COMPUTED, ModuleCall, read_module
from tfknot.readers.configuration.ignore_comments import ignores_in
from tfknot.readers.configuration.installed import MANIFEST, ManifestEntry, ModuleLocator, WorkingDirectory
from tfknot.readers.configuration.merging import MergedModule, merge
from tfknot.readers.configuration.output_uses import output_uses
from tfknot.readers.configuration.parsing import ParsedTexts, parse_files
from tfknot.readers.configuration.trees import FileTree, MemoryTree, files_below
from tfknot.readers.ignores import IGNORE_FILE, read_ignore_file
from tfknot.readers.lock_file import LockFile, read_lock_file
from tfknot.readers.origin import LOCK_FILE, named_in
from tfknot.readers.upgrade import Upgrade, engine_after
from tfknot.text import is_wide

_ENDINGS = (".tf", ".tf.json", ".tofu", ".tofu.json")


class ModuleSource(NamedTuple):
    """The files of one module, and the blocks and calls that were read from them."""

    folder: str
    """Relative to the root module, as `path.module` gives it."""
    merged: MergedModule
    calls: dict[str, ModuleCall]
    files: tuple[tuple[str, bytes], ...]
    """Each by its path from the root module."""


@dataclass(frozen=True, repr=False)
class LoadedConfiguration:
    """A configuration with its expressions and its files. It holds values, so it is never stored."""

    configuration: Configuration
    modules: dict[str, ModuleSource]
    """By module path, as in `configuration`."""
    lock_file: bytes | None
    loader: "_Loader"
    locator: ModuleLocator | None = None
    """None for a plan's snapshot, which holds no other files."""
    calls_are_evaluated: bool = False
    """As far as they can be. Until then, a module whose source or version is an expression is missing."""
    upgrades: tuple[Upgrade, ...] = ()
    """Those that were made in memory, and so are in none of the files."""

    @property
    def tree(self) -> FileTree | None:
        return self.locator.tree if self.locator else None

    @cached_property
    def locks(self) -> LockFile:
        locks = read_lock_file(self.lock_file)
        for upgrade in self.upgrades:
            if upgrade.kind == "provider":
                locks = locks.with_version(upgrade.source, str(upgrade.to))
        return locks

    @cached_property
    def files(self) -> dict[str, bytes]:
        return dict(file for module in self.modules.values() for file in module.files)

    @property
    def has_calls_to_evaluate(self) -> bool:
        # A plan's snapshot needs no source to find a module.
        if self.calls_are_evaluated or not self.locator:
            return False
        return any(COMPUTED in module.calls.values() for module in self.modules.values())

    def with_calls(self, computed: Mapping[str, ModuleCall]) -> "LoadedConfiguration":
        """Loaded again, with the values of the calls that compute their source or version, by module path."""
        assert self.locator
        return replace(_read(self.locator, self.loader, computed), upgrades=self.upgrades)

    def upgraded(self, upgrades: tuple[Upgrade, ...]) -> "LoadedConfiguration":
        """Loaded again, with those versions installed. Computed sources have to be evaluated anew."""
        assert self.locator
        locator = self.locator.upgraded(upgrades)
        return replace(_read(locator, self.loader.of_tree(locator.tree, engine_after(upgrades)), {}), upgrades=upgrades)

    def edited(self, files: Mapping[str, bytes]) -> "LoadedConfiguration":
        """With a new text for some files. The module calls must keep their sources."""
        parser, models, modules = self.loader.parser.renewed(), dict(self.configuration.modules), dict(self.modules)
        for path, module in self.modules.items():
            if any(name in files for name, _ in module.files):
                sources = tuple((name, files.get(name, data)) for name, data in module.files)
                merged, models[path], calls = parser.parse(sources)
                modules[path] = ModuleSource(module.folder, merged, calls, sources)
        return replace(self, configuration=msgspec.structs.replace(self.configuration, modules=models), modules=modules)


def is_configuration_file(name: str) -> bool:
    return name.endswith(_ENDINGS) and not name.startswith((".", "#"))


def sensitive_variables(*revisions: LoadedConfiguration | None) -> frozenset[str]:
    """The root variables that are, or may be, sensitive or ephemeral in any of these."""
    blocks = (body for loaded in revisions if loaded for body in loaded.modules[""].merged.blocks.values())
    return frozenset(
        body.labels[0]
        for body in blocks
        if body.type == "variable" and any(body.flag(mark) is not False for mark in ("sensitive", "ephemeral"))
    )


def read_tree(
    locator: ModuleLocator, limits: Limits, *, tofu_files: bool, lender: LoadedConfiguration | None = None
) -> LoadedConfiguration:
    """What is the same as in `lender`, another revision, is not parsed again."""
    if not any(map(is_configuration_file, locator.tree.names("."))):
        raise InputError("the folder holds no .tf, .tf.json or .tofu file: name the folder of the root module")
    loader = _Loader(locator.tree, limits, tofu_files)
    if lender:
        loader.parser.borrow_from(lender.loader.parser)
    return _read(locator, loader, {})


def _read(locator: ModuleLocator, loader: "_Loader", computed: Mapping[str, ModuleCall]) -> LoadedConfiguration:
    tree = locator.tree
    locator.outgrown.clear()
    configuration, modules = loader.load(".", locator.locate, lambda folder: folder, computed)
    ignores = read_ignore_file(tree.read(IGNORE_FILE) or b"")
    configuration = msgspec.structs.replace(
        configuration, ignores=ignores, outgrown=tuple(locator.outgrown), unseen_files=locator.directory.unseen_files
    )
    return LoadedConfiguration(configuration, modules, tree.read(LOCK_FILE), loader, locator)


def read_snapshot(files: Mapping[str, bytes], limits: Limits) -> LoadedConfiguration | None:
    """The configuration inside a binary plan; None where it cannot be parsed, as the changes are still of use."""
    try:
        records = msgspec.json.decode(files.get("tfconfig/modules.json", b"[]"), type=list[ManifestEntry])
        folders = {f"m-{record.key}": record.dir for record in records}
        loader = _Loader(MemoryTree(files, "tfconfig"), limits, tofu_files=True)
        configuration, modules = loader.load(
            "m-", lambda key, _parent, _call: f"m-{key}", lambda folder: folders.get(folder, "."), {}
        )
    except LimitError:
        raise
    except (InputError, msgspec.DecodeError, UnicodeDecodeError):
        return None
    return LoadedConfiguration(configuration, modules, files.get(LOCK_FILE), loader) if modules else None


def engine_of(loaded: LoadedConfiguration, directory: WorkingDirectory) -> Engine:
    """The engine that a root module is meant for, by its language and by what `init` left. Terraform if none tells."""
    tree = directory.tree
    merged = [module.merged for module in loaded.modules.values()]
    blocks = (block for module in merged for block in (*module.blocks.values(), *module.others))
    if any(name.endswith((".tofu", ".tofu.json")) for name in tree.names(".")) or any(map(_is_opentofu_only, blocks)):
        return Engine("opentofu")
    installed = " ".join(files_below(tree, f"{directory.data_folder}/providers")).encode()
    name = named_in(loaded.lock_file or b"") or named_in(installed) or named_in(directory.read(MANIFEST))
    # Version managers read this file.
    name = name or ("opentofu" if ".opentofu-version" in tree.names(".") else None)
    return Engine(name) if name else directory.named_engine or Engine(assumed=True)


def _is_opentofu_only(block: Body) -> bool:
    return (
        (block.type == "terraform" and bool(block.children("encryption")))
        or (block.type == "provider" and "for_each" in block.attributes)
        or any("enabled" in lifecycle.attributes for lifecycle in block.children("lifecycle"))
    )


class _Loader:
    def __init__(self, tree: FileTree, limits: Limits, tofu_files: bool) -> None:
        self._tree = tree
        self._limits = limits
        self._tofu_files = tofu_files
        self.parser = _Parser(limits, Numbering())

    def of_tree(self, tree: FileTree, engine: Engine | None) -> "_Loader":
        """It parses no file again. With an `engine`, it reads the files that this one sees."""
        other = copy.copy(self)
        other._tree = tree
        other._tofu_files = engine.behaviour.reads_tofu_files if engine else self._tofu_files
        return other

    def load(
        self,
        root: str,
        locate: Callable[[str, str, ModuleCall], str | None],
        shown: Callable[[str], str],
        computed: Mapping[str, ModuleCall],
    ) -> tuple[Configuration, dict[str, ModuleSource]]:
        modules: dict[str, Module] = {}
        module_sources: dict[str, ModuleSource] = {}
        declarations = 0
        pending = [("", root)]
        while pending:
            path, folder = pending.pop()
            sources = self._sources(folder, shown(folder))
            if not sources:
                continue
            merged, modules[path], written = self.parser.parse(sources)
            calls = {name: computed.get(join(path, name), call) for name, call in written.items()}
            module_sources[path] = ModuleSource(shown(folder), merged, calls, sources)
            declarations += len(modules[path].declarations) + len(modules[path].ignores)
            self._check(len(modules), declarations, len(enclosing_modules(parent_module(path))))
            for name, call in calls.items():
                if (child := locate(manifest_key(join(path, name)), folder, call)) is not None:
                    pending.append((join(path, name), child))
        return Configuration(modules), module_sources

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


_Sources = tuple[tuple[str, bytes], ...]
_Parsed = tuple[MergedModule, Module, dict[str, ModuleCall]]


class _Parser:
    def __init__(self, limits: Limits, number: Numbering) -> None:
        self._limits = limits
        self._number = number
        self._tokens = 0
        self._texts: ParsedTexts = {}
        # One module is often called many times, and a plan repeats its source for each call.
        self._parsed: dict[_Sources, tuple[_Parsed, int]] = {}
        self._borrowed: dict[_Sources, tuple[_Parsed, int]] = {}

    def renewed(self) -> "_Parser":
        """With nothing parsed yet. It gives accounts and regions the same numbers."""
        return _Parser(self._limits, self._number)

    def borrow_from(self, other: "_Parser") -> None:
        if other._limits == self._limits:
            self._number, self._texts, self._borrowed = other._number, dict(other._texts), other._parsed

    def parse(self, sources: _Sources) -> _Parsed:
        if sources not in self._parsed:
            if borrowed := self._borrowed.get(sources):
                self._count(borrowed[1])
            self._parsed[sources] = borrowed or self._parse(sources)
        return self._parsed[sources][0]

    def _count(self, tokens: int) -> None:
        self._tokens += tokens
        if self._tokens > (most := self._limits.configuration_tokens):
            raise LimitError(f"the configuration has more than the limit of {most:,} names, literals and symbols")

    def _parse(self, sources: _Sources) -> tuple[_Parsed, int]:
        """The module, and the number of its tokens."""
        files = []
        ignores: list[Ignore] = []
        for body, text in parse_files(sources, self._limits, self._texts):
            ignores += ignores_in(body, text)
            self._count(body.tokens)
            files.append(body)
        merged = merge(files)
        module, calls = read_module(merged, self._number)
        wide = (Diagnostic.of("not-utf8", "", (file, 0)) for file, data in sources if is_wide(data))
        module = msgspec.structs.replace(
            module, output_uses=output_uses(merged), ignores=tuple(ignores), diagnostics=(*module.diagnostics, *wide)
        )
        return (merged, module, calls), sum(body.tokens for body in files)
