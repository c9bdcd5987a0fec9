"""Loads a tree of modules from a folder, an archive or a plan's snapshot."""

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
from tfknot.model import Configuration, Module
from tfknot.options import Limits
from tfknot.readers.configuration.declarations import COMPUTED, ModuleCall
from tfknot.readers.configuration.installed import MANIFEST, ManifestEntry, ModuleLocator, WorkingDirectory
from tfknot.readers.configuration.merging import MergedModule
from tfknot.readers.configuration.parsing import ModuleFiles, ModuleParser
from tfknot.readers.configuration.trees import FileTree, MemoryTree, files_below
from tfknot.readers.ignores import IGNORE_FILE, read_ignore_file
from tfknot.readers.lock_file import LockFile, read_lock_file
from tfknot.readers.origin import LOCK_FILE, named_in
from tfknot.readers.upgrade import Upgrade, engine_after

_ENDINGS = (".tf", ".tf.json", ".tofu", ".tofu.json")


class ModuleSource(NamedTuple):
    """The files of one module, and the blocks and calls that were read from them."""

    folder: str
    """Relative to the root module, as `path.module` gives it."""
    merged: MergedModule
    calls: dict[str, ModuleCall]
    files: ModuleFiles


@dataclass(frozen=True, repr=False)
class LoadedConfiguration:
    """A configuration with its expressions and its files. It holds values, so it is never stored."""

    configuration: Configuration
    modules: dict[str, ModuleSource]
    """By module path, as in `configuration`."""
    lock_file: bytes | None
    parser: ModuleParser
    reads_tofu_files: bool = True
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

    @cached_property
    def distinct_modules(self) -> dict[str, MergedModule]:
        """A module that is called many times is one piece of text. Each is here by the path of its first call."""
        first: dict[int, str] = {}
        for path, module in self.modules.items():
            first.setdefault(id(module.merged), path)
        return {path: self.modules[path].merged for path in first.values()}

    @property
    def has_calls_to_evaluate(self) -> bool:
        # A plan's snapshot needs no source to find a module.
        if self.calls_are_evaluated or not self.locator:
            return False
        return any(COMPUTED in module.calls.values() for module in self.modules.values())

    def with_calls(self, computed: Mapping[str, ModuleCall]) -> "LoadedConfiguration":
        """Loaded again, with the values of the calls that compute their source or version, by module path."""
        assert self.locator
        return replace(_read(self.locator, self.parser, self.reads_tofu_files, computed), upgrades=self.upgrades)

    def upgraded(self, upgrades: tuple[Upgrade, ...]) -> "LoadedConfiguration":
        """Loaded again, with those versions installed. Computed sources have to be evaluated anew."""
        assert self.locator
        tofu_files = engine.behaviour.reads_tofu_files if (engine := engine_after(upgrades)) else self.reads_tofu_files
        return replace(_read(self.locator.upgraded(upgrades), self.parser, tofu_files, {}), upgrades=upgrades)

    def edited(self, files: Mapping[str, bytes]) -> "LoadedConfiguration":
        """With a new text for some files. The module calls must keep their sources."""
        parser = ModuleParser(self.parser.limits, self.parser)
        models, modules = dict(self.configuration.modules), dict(self.modules)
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
    loaded = _read(locator, ModuleParser(limits, lender.parser if lender else None), tofu_files, {})
    if lender and lender.configuration.modules == loaded.configuration.modules:
        # An edit of values alone leaves the declarations as they are, and both revisions can then share one graph.
        shared = msgspec.structs.replace(loaded.configuration, modules=lender.configuration.modules)
        return replace(loaded, configuration=shared)
    return loaded


def _read(
    locator: ModuleLocator, parser: ModuleParser, tofu_files: bool, computed: Mapping[str, ModuleCall]
) -> LoadedConfiguration:
    tree = locator.tree
    locator.outgrown.clear()
    models, modules = _load(
        parser, lambda folder: (folder, _sources(tree, folder, folder, tofu_files)), ".", locator.locate, computed
    )
    ignores, unseen = read_ignore_file(tree.read(IGNORE_FILE) or b""), locator.directory.unseen_files
    configuration = Configuration(models, ignores=ignores, outgrown=tuple(locator.outgrown), unseen_files=unseen)
    return LoadedConfiguration(configuration, modules, tree.read(LOCK_FILE), parser, tofu_files, locator)


def read_snapshot(files: Mapping[str, bytes], limits: Limits) -> LoadedConfiguration | None:
    """The configuration inside a binary plan; None where it cannot be parsed, as the changes are still of use."""
    parser, tree = ModuleParser(limits), MemoryTree(files, "tfconfig")

    def read(folder: str) -> tuple[str, ModuleFiles]:
        shown = folders.get(folder, ".")
        return shown, _sources(tree, folder, shown, tofu_files=True)

    try:
        records = msgspec.json.decode(files.get("tfconfig/modules.json", b"[]"), type=list[ManifestEntry])
        folders = {f"m-{record.key}": record.dir for record in records}
        models, modules = _load(parser, read, "m-", lambda key, *_: f"m-{key}", {})
    except LimitError:
        raise
    except (InputError, msgspec.DecodeError, UnicodeDecodeError):
        return None
    return LoadedConfiguration(Configuration(models), modules, files.get(LOCK_FILE), parser) if modules else None


def engine_of(loaded: LoadedConfiguration, directory: WorkingDirectory) -> Engine:
    """The engine that a root module is meant for, by its language and by what `init` left. Terraform if none tells."""
    tree = directory.tree
    blocks = (
        block for module in loaded.distinct_modules.values() for block in (*module.blocks.values(), *module.others)
    )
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
        or block.lifecycle_setting("enabled") is not None
    )


def _load(
    parser: ModuleParser,
    read: Callable[[str], tuple[str, ModuleFiles]],
    root: str,
    locate: Callable[[str, str, ModuleCall], str | None],
    computed: Mapping[str, ModuleCall],
) -> tuple[dict[str, Module], dict[str, ModuleSource]]:
    """`read` gives a folder's `path.module` and its files."""
    models: dict[str, Module] = {}
    modules: dict[str, ModuleSource] = {}
    declarations, limits, pending = 0, parser.limits, [("", root)]
    while pending:
        path, folder = pending.pop()
        shown, sources = read(folder)
        if not sources:
            continue
        for file in (file for file, data in sources if len(data) > limits.configuration_file_size):
            raise LimitError(f"{file} is larger than the limit of {limits.configuration_file_size:,} bytes")
        merged, models[path], written = parser.parse(sources)
        calls = {name: computed.get(join(path, name), call) for name, call in written.items()}
        modules[path] = ModuleSource(shown, merged, calls, sources)
        declarations += len(models[path].declarations) + len(models[path].ignores)
        if len(enclosing_modules(parent_module(path))) >= (deepest := limits.module_depth):
            raise LimitError(f"modules are nested deeper than the limit of {deepest}: does one call itself?")
        if len(modules) > limits.entries:
            raise LimitError(f"the configuration has more than the limit of {limits.entries:,} module calls")
        if declarations > limits.declarations:
            raise LimitError(f"the configuration has more than the limit of {limits.declarations:,} declarations")
        for name, call in calls.items():
            if (child := locate(manifest_key(join(path, name)), folder, call)) is not None:
                pending.append((join(path, name), child))
    return models, modules


def _sources(tree: FileTree, folder: str, shown: str, tofu_files: bool) -> ModuleFiles:
    names = set(filter(is_configuration_file, tree.names(folder)))
    own = {name for name in names if name.endswith((".tofu", ".tofu.json"))}
    # OpenTofu reads x.tofu in place of x.tf; Terraform does not see it.
    names -= {".tf".join(name.rsplit(".tofu", 1)) for name in own} if tofu_files else own
    return tuple(
        (posixpath.normpath(posixpath.join(shown, name)), tree.read(posixpath.join(folder, name)) or b"")
        for name in sorted(names)
    )
