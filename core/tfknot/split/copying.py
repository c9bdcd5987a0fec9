"""The files around the root module. A path's text can end up in an attribute, as `${path.module}/app.zip` does, so
each part gets them at the very same relative paths. Only a shared module that shows no path is used where it is."""

import os
import posixpath
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from tfknot.addrs import enclosing_modules, kind_of, manifest_key, split_module, top_module
from tfknot.errors import InputError, LimitError
from tfknot.hcl.uses import Found, NamedPath, Use
from tfknot.readers.configuration.installed import DATA_FOLDER, MANIFEST, MODULES_FOLDER
from tfknot.readers.secrets import is_state_or_plan
from tfknot.split.root import SplitRoot
from tfknot.text import to_utf8

_NEVER_COPIED = frozenset({".terraform", ".git", ".terragrunt-cache", "terraform.tfstate.d"})


def _is_state_or_plan(name: str) -> bool:
    return ".tfstate" in name or name.endswith("tfplan")


def _holds_secrets(entry: Path) -> bool:
    """A state or a plan under another name. It is linked, so that no copy of it gets committed with the parts."""
    if not entry.is_file():
        return False
    with entry.open("rb") as file:
        return is_state_or_plan(file.read(200))


class FileCopier:
    """Copies the files that the root module uses to where each part finds them."""

    def __init__(self, root: SplitRoot, out: Path) -> None:
        self._root = root
        self._out = out
        self._copied_files = 0
        self._folders = {path: module.folder for path, module in root.loaded.modules.items() if path}
        self._installed = {path for path in self._folders if self._is_installed(path)}
        self._states: set[str] = set()
        """States inside the root module that a data source reads."""
        self.shared_calls = {path for path in self._folders if path == top_module(path) and self._is_outside(path)}
        everything = list(self._everything())
        for path, found in everything:
            _refuse_absolute_paths(found)
            if any(use.target == "path.module" and _is_stored(use) for use in found.uses):
                self.shared_calls.discard(top_module(path))
        named = (self._resolved(path, item) for path, found in everything for item in found.paths)
        self._named = {str(folder) for path in named for folder in (path, *Path(path).parents)}
        """The folders in which some expression names a file."""
        wanted: dict[str, bool] = {}
        for path, found in everything:
            for name, is_copy in self._named_paths(path, found):
                wanted[name] = is_copy or wanted.get(name, False)
        for path, folder in self._folders.items():
            if self._is_outside(path) and top_module(path) not in self.shared_calls:
                wanted[folder] = True
        self.outside = _outermost(wanted)
        """For each path outside the root module that the parts need: whether it is copied, and not linked."""
        depth = max((name.split("/").count("..") for name in self.outside), default=1)
        self.parent = "/".join(root.folder.parent.parts[1:][-(depth - 1) :]) if depth > 1 else ""
        """The folder of the parts, deep enough for every path that leads upwards to stay in the output."""

    def new_sources(self, part: Path) -> dict[str, str]:
        paths = {call: os.path.relpath(self._root.folder / self._folders[call], part) for call in self.shared_calls}
        return {call: Path(path).as_posix() for call, path in paths.items()}

    def copy_outside(self, part: Path) -> None:
        for name, is_copy in self.outside.items():
            source, target = (Path(os.path.normpath(start / name)) for start in (self._root.folder, part))
            if is_copy:
                self._copy(source, target, ())
            else:
                _link(source, target)

    def copy_inside(self, part: Path, units: Collection[str], skipped: Collection[str]) -> None:
        """All but the `skipped` files and the modules that only other parts call."""
        called = {folder for path, folder in self._folders.items() if top_module(path) in units}
        kept = called | {str(parent) for folder in called for parent in Path(folder).parents}
        others = (self._root.folder / name for name in (*skipped, *set(self._folders.values()) - kept - self._named))
        self._copy(self._root.folder, part, {*others, self._root.folder / self._root.directory.data_folder})
        for name in self._states:
            _link(self._root.folder / name, part / name)
        if any(top_module(path) in units for path in self._installed):
            self._copy_installed(part, [path for path in self._folders if top_module(path) in units])

    def _everything(self) -> Iterator[tuple[str, Found]]:
        for path in self._root.loaded.modules:
            for name, found in self._root.found_in_module(path).items():
                # Of arguments that are in no plan, only the files that they name matter.
                is_in_no_plan = kind_of(name) == "provider" or self._root.is_switched_off(path, name)
                yield path, Found(paths=found.paths) if is_in_no_plan else found

    def _is_installed(self, path: str) -> bool:
        """Whether the module came from a registry or the like, or lies within one that did."""
        calls = map(split_module, enclosing_modules(path))
        return not all(self._root.loaded.modules[parent].calls[name].is_local for parent, name in calls)

    def _is_outside(self, path: str) -> bool:
        return path not in self._installed and _leads_outside(self._folders[path])

    def _resolved(self, module: str, item: NamedPath) -> str:
        return posixpath.normpath(posixpath.join(self._folders.get(module, ".") if item.anchor else ".", item.path))

    def _named_paths(self, module: str, found: Found) -> Iterator[tuple[str, bool]]:
        calls = {call.source for call in self._root.loaded.modules[module].calls.values()}
        for item in found.paths:
            name = self._resolved(module, item)
            is_elsewhere = item.anchor and (top_module(module) in self.shared_calls or module in self._installed)
            if is_elsewhere or (item.path in calls and not item.anchor) or not os.path.exists(self._root.folder / name):  # noqa: PTH110 - Path.exists raises on a long name
                continue
            if set(name.split("/")) == {".."}:
                raise InputError(
                    f"{item.file}, line {item.line}: this path names a folder above the root module, so tfknot cannot "
                    "tell which files the parts need. Put the name of a file or a subfolder after the ../"
                )
            if _leads_outside(name):
                yield name, not (item.only_read or _is_state_or_plan(name))
            elif _is_state_or_plan(name):
                self._states.add(name)

    def _copy(self, source: Path, target: Path, skipped: Collection[Path]) -> None:
        if source.is_file():
            self._copied_files += 1
            if self._copied_files > (most := self._root.limits.entries):
                raise LimitError(f"the parts would hold more than the limit of {most:,} files")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target)
            return
        target.mkdir(parents=True, exist_ok=True)
        for entry in source.iterdir():
            if entry.name in _NEVER_COPIED or _is_state_or_plan(entry.name) or entry in skipped or entry == self._out:
                continue
            if entry.is_symlink() or _holds_secrets(entry):
                _link(entry.resolve(), target / entry.name)
            elif entry.is_file() or entry.is_dir():
                self._copy(entry, target / entry.name, skipped)

    def _copy_installed(self, part: Path, paths: list[str]) -> None:
        """With these, `init` keeps the releases that the state was applied with, and does not take newer ones."""
        by_key = {manifest_key(path): path for path in paths}
        manifest = msgspec.json.decode(to_utf8(self._root.directory.read(MANIFEST)))
        # Local calls are listed too: `init` installs anew all that lies below a call that it does not find.
        records = [record for record in manifest["Modules"] if record.get("Key") in by_key]
        sources = self.new_sources(part)
        for record in records:
            path = by_key[record["Key"]]
            steps = self._folders[path].split("/")
            record["Source"] = sources.get(path, record.get("Source"))
            if "/".join(steps[:2]) == MODULES_FOLDER:
                if not (package := part.joinpath(*steps[:3])).exists():
                    source = self._root.folder.joinpath(*steps[:3])
                    shutil.copytree(source, package, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            elif path in self._installed or top_module(path) in self.shared_calls:
                record["Dir"] = os.path.relpath(self._root.folder / self._folders[path], part)
        (part / MODULES_FOLDER).mkdir(parents=True, exist_ok=True)
        (part / DATA_FOLDER / MANIFEST).write_bytes(msgspec.json.encode({"Modules": records}))


def _refuse_absolute_paths(found: Found) -> None:
    for use in (*found.uses, *found.calls):
        if use.target in ("path.cwd", "abspath") and _is_stored(use):
            raise InputError(
                f"{use.file}, line {use.line}: {use.target} gives another value in another folder, so a part could "
                "plan a change. Write the value out, or make it a variable"
            )


def _is_stored(use: Use) -> bool:
    return not use.only_read and use.argument not in ("provisioner", "connection")


def _leads_outside(path: str) -> bool:
    return posixpath.normpath(path).split("/")[0] == ".."


def _outermost(wanted: dict[str, bool]) -> dict[str, bool]:
    """Nothing may be written below a link: it would land among the user's own files."""
    kept: dict[str, bool] = {}
    for name in sorted(wanted, key=len):
        outer = next((str(parent) for parent in Path(name).parents if str(parent) in kept), name)
        kept[outer] = wanted[name] or kept.get(outer, False)
    return kept


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.symlink_to(os.path.relpath(source, target.parent))
