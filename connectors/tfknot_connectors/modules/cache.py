"""Finds the folder of a remote module, and downloads it unless the cache has it.

A package's folder is named by what cannot change (a commit, a released version) and appears in one rename, so any
number of processes can share the cache.
"""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.addrs import path_of_manifest_key
from tfknot.errors import InputError
from tfknot.grouping import grouped
from tfknot.model import Diagnostic
from tfknot.options import MIB, Limits
from tfknot.readers.archives import Unpacker, is_archive, is_compressed
from tfknot.readers.configuration.versions import newest_fitting
from tfknot.readers.upgrade import Upgrade
from tfknot.report import Report
from tfknot.rules.refusals import findings_of
from tfknot.wording import listed
from tfknot_connectors.errors import MissingFolderError, RemoteError
from tfknot_connectors.git.clones import list_refs
from tfknot_connectors.git.command import Git, GitLimits
from tfknot_connectors.git.files import Writer
from tfknot_connectors.git.remotes import Remote
from tfknot_connectors.git.trees import CommitTree
from tfknot_connectors.modules.addresses import (
    UNIT_SOURCE,
    Archive,
    GitPackage,
    ModuleAddress,
    RegistryModule,
    as_module_call,
    parse_source,
)
from tfknot_connectors.modules.hosts import Hosts

if TYPE_CHECKING:
    from tfknot_connectors.modules.registry import Registry

# It holds the package's size, and its time is that of the last use.
PACKAGE_MARKER = ".tfknot-package"
MOST_PACKAGES = 200
_PACKAGE_LIMITS = Limits(size=256 * MIB, unpacked_size=256 * MIB, configuration_file_size=256 * MIB)
_GIT_LIMITS = GitLimits(fetch_size=_PACKAGE_LIMITS.size)
_MOST_CAUSES = 5
_FRESH_SECONDS = 600
_IN_USE_SECONDS = 3600
_COMMIT = re.compile(r"[0-9a-f]{40}")
_SHORT_COMMIT = re.compile(r"[0-9a-f]{7,39}")


class Modules:
    """A `ModuleFinder` for one prediction."""

    def __init__(
        self,
        cache: Path,
        hosts: Hosts,
        *,
        default_registry: str | None = None,
        cache_size: int = 2048 * MIB,
        as_user: bool = False,
    ) -> None:
        self._folder = cache.absolute() / "modules"
        self._hosts = hosts
        self._default_registry = default_registry or hosts.public_registry
        self._cache_size = cache_size
        self._as_user = as_user
        self._found: dict[tuple[str, str], Path | InputError] = {}
        self.failures: dict[str, InputError] = {}
        """Why each call that was not found was not, by its key."""
        self.versions: dict[tuple[str, str], str] = {}
        """The release that a registry gave for each source and constraint."""

    def __call__(self, key: str, source: str, constraint: str) -> Path | None:
        if (source, constraint) not in self._found:
            try:
                self._found[source, constraint] = self._find(source, constraint)
            except InputError as error:
                self._found[source, constraint] = error
            except OSError as error:
                self._found[source, constraint] = RemoteError(f"the module cache cannot be used: {error.strerror}")
        found = self._found[source, constraint]
        if isinstance(found, Path):
            return found
        self.failures[key] = found
        if key == UNIT_SOURCE:
            raise type(found)(f"the unit's source cannot be fetched: {found}")
        return None

    @cached_property
    def _registry(self) -> "Registry":
        # The HTTP client is slow to import, and local modules do without it.
        from tfknot_connectors.modules.registry import Registry

        return Registry(self._hosts)

    @property
    def complaint(self) -> str | None:
        return next((f"module {key} cannot be fetched: {error}" for key, error in self.failures.items()), None)

    @property
    def may_work_later(self) -> bool:
        return any(isinstance(error, RemoteError) for error in self.failures.values())

    def explained(self, report: Report, upgrades: Sequence[Upgrade] = ()) -> Report:
        """With the reasons why modules are missing, in place of the advice to run `init`."""
        by_cause = grouped((str(error), path_of_manifest_key(key)) for key, error in self.failures.items())
        causes = [f"{listed(names)} could not be fetched: {cause}." for cause, names in by_cause.items()]
        folders = [each.to for each in upgrades if isinstance(each.to, Path)]
        causes = causes or [f"{folder} has no .tf file where the module's call expects one." for folder in folders]
        advice = ["Or run `init` first."] if self._as_user and not upgrades else []
        message = " ".join([*causes[:_MOST_CAUSES], *advice])
        # The failure may be the base's, so the module must be missing from the report too.
        missing = {item.address for item in report.diagnostics if item.code == "module-not-installed"}
        for key, error in self.failures.items():
            if isinstance(error, MissingFolderError) and path_of_manifest_key(key) in missing:
                report = with_missing_folder(report, path_of_manifest_key(key))
        return report.with_diagnostics(
            Diagnostic.of("module-not-fetched", item.address, causes=message)
            if causes and item.code == "module-not-installed"
            else item
            for item in report.diagnostics
        )

    def package_of(self, source: str) -> str:
        """What `releases` takes. It holds no credential, and is empty for an archive or a host that is not allowed."""
        with suppress(InputError):
            package = parse_source(source, self._default_registry).package
            if isinstance(package, RegistryModule):
                self._hosts.origin(package.host)
                return f"{package.host}/{package.name}"
            if isinstance(package, GitPackage):
                return f"git::{self._hosts.remote(package.url).url}"
        return ""

    def releases(self, source: str) -> list[str]:
        """A registry's versions of a module, or the tags of its git repository."""
        package = parse_source(source, self._default_registry).package
        if isinstance(package, RegistryModule):
            return self._registry.versions(package)
        refs = list_refs(self._hosts.remote(package.url), _GIT_LIMITS, "refs/tags/*", as_user=self._as_user)
        return [name.removeprefix("refs/tags/") for name in refs.commits]

    def _find(self, source: str, constraint: str) -> Path:
        if len(self._found) >= MOST_PACKAGES:
            raise InputError(f"the configuration names more than the limit of {MOST_PACKAGES} remote modules")
        if source.startswith("tfr://"):
            source, constraint = as_module_call(source)
        address = parse_source(source, self._default_registry)
        if isinstance(address.package, RegistryModule):
            package, folder = self._from_registry(source, address.package, constraint)
        else:
            package, folder = self._package(address.package, str(time.time() // _FRESH_SECONDS)), ""
        return _inside(package, folder, address.folder)

    def _from_registry(self, source: str, module: RegistryModule, constraint: str) -> tuple[Path, str]:
        self._hosts.origin(module.host)

        def newest() -> str:
            if version := newest_fitting(self._registry.versions(module), constraint):
                return version
            raise InputError(f"{module.host} has no version of {module.name} that fits its constraint")

        # The choice is remembered and not the list, so that a branch can ask for a release of a minute ago.
        version = self.versions[source, constraint] = self._remembered(f"{module!r} fitting {constraint}", newest)
        release = f"{module!r} {version}"
        # Its location is not kept, since it is often signed.
        note = self._folder / "answers" / _name(release)
        with suppress(OSError):
            name, _, folder = note.read_text().partition("\n")
            (self._folder / "packages" / name / PACKAGE_MARKER).touch()
            return self._folder / "packages" / name, folder
        address: ModuleAddress = parse_source(self._registry.location(module, version), "", from_registry=True)
        assert not isinstance(address.package, RegistryModule)
        package = self._package(address.package, release)
        self._note(note, f"{package.name}\n{address.folder}")
        return package, address.folder

    def _package(self, package: GitPackage | Archive, edition: str) -> Path:
        """An archive's URL does not say whether its content has changed, so the caller's `edition` does."""
        if isinstance(package, Archive):
            self._hosts.headers(package.url)
            return self._kept(f"{package.url} {edition}", lambda folder: self._unpack(package.url, folder))
        remote = self._hosts.remote(package.url)
        commit = package.ref
        if not _COMMIT.fullmatch(commit):
            commit = self._remembered(f"{remote.url} {package.ref}", lambda: self._commit(remote, package.ref))
        return self._kept(f"{remote.url} {commit}", lambda folder: self._export(remote, commit, folder))

    def _commit(self, remote: Remote, ref: str) -> str:
        names = (ref, f"refs/tags/{ref}", f"refs/heads/{ref}")
        patterns = (*names, *(f"{name}^{{}}" for name in names))
        commits = list_refs(remote, _GIT_LIMITS, *patterns, as_user=self._as_user).commits
        if commit := next(filter(None, map(commits.get, names)), ref if _SHORT_COMMIT.fullmatch(ref) else None):
            return commit
        raise InputError(f"its repository on {remote.host} has no branch or tag {ref}")

    def _export(self, remote: Remote, commit: str, folder: Path) -> None:
        git = Git(folder.with_name("clone"), remote, _GIT_LIMITS, self._as_user)
        git.create_bare()
        if _COMMIT.fullmatch(commit):
            git.fetch(commit, depth=1)
        else:
            git.fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        if not (full := git.commit(commit)):
            raise InputError(f"its repository on {remote.host} has no commit {commit}")
        with CommitTree(git, full, _PACKAGE_LIMITS) as tree:
            writer = Writer(folder, _PACKAGE_LIMITS)
            writer.copy(tree, tree.under("."))
            writer.finish()

    def _unpack(self, url: str, folder: Path) -> None:
        from tfknot_connectors import web

        data = web.request(url, self._hosts.headers, most=_PACKAGE_LIMITS.size, seconds=120).checked().body
        unpacker, writer = Unpacker(_PACKAGE_LIMITS), Writer(folder, _PACKAGE_LIMITS)
        data = unpacker.decompress(data) if is_compressed(data) else data
        if not is_archive(data):
            raise InputError(f"{web.host_of(url)} did not send a zip or tar archive")
        for path, content in unpacker.members(data).items():
            writer.write(path, content)

    def _kept(self, identity: str, fill: Callable[[Path], None]) -> Path:
        package = self._folder / "packages" / _name(identity)
        if not package.exists():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            package.parent.mkdir(exist_ok=True)
            self._make_room()
            with tempfile.TemporaryDirectory(prefix="unfinished-", dir=self._folder) as scratch:
                fill(new := Path(scratch, "package"))
                size = sum(path.lstat().st_size for path in new.rglob("*"))
                (new / PACKAGE_MARKER).unlink(missing_ok=True)
                (new / PACKAGE_MARKER).write_text(str(size))
                # Another process may have been quicker.
                with suppress(OSError):
                    new.rename(package)
        (package / PACKAGE_MARKER).touch()
        return package

    def _make_room(self) -> None:
        """Drop the packages that were used longest ago, and what a killed process left."""
        idle_since = time.time() - _IN_USE_SECONDS
        with suppress(OSError, ValueError):
            for scratch in self._folder.glob("unfinished-*"):
                if scratch.stat().st_mtime < idle_since:
                    shutil.rmtree(scratch)
            markers = {path: path.stat().st_mtime for path in self._folder.glob(f"packages/*/{PACKAGE_MARKER}")}
            total = 0
            for marker in sorted(markers, key=markers.__getitem__, reverse=True):
                total += int(marker.read_text())
                if total > self._cache_size and markers[marker] < idle_since:
                    with tempfile.TemporaryDirectory(prefix="unfinished-", dir=self._folder) as scratch_name:
                        marker.parent.rename(Path(scratch_name, "package"))

    def _remembered(self, question: str, ask: Callable[[], str]) -> str:
        """A recent answer, or an older one while the server is away."""
        note = self._folder / "answers" / _name(question)
        if note.exists() and time.time() - note.stat().st_mtime < _FRESH_SECONDS:
            return note.read_text()
        try:
            answer = ask()
        except RemoteError:
            if note.exists():
                return note.read_text()
            raise
        self._note(note, answer)
        return answer

    def _note(self, note: Path, text: str) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.parent.mkdir(exist_ok=True)
        draft = note.with_suffix(f".{os.getpid()}")
        draft.write_text(text)
        draft.replace(note)


def with_missing_folder(report: Report, address: str = "") -> Report:
    """With the finding that a module's package lacks its folder. A Terragrunt unit's source has no address."""
    refusal = Diagnostic.of("module-folder-missing", address, name=address or "the unit's module")
    report = replace(report, findings=(*findings_of([refusal], report.engine), *report.findings))
    return report.with_diagnostics((refusal, *report.diagnostics))


def _name(identity: str) -> str:
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:32]


def _inside(package: Path, *folders: str) -> Path:
    found = package
    for name in "/".join(folders).split("/"):
        # A registry names the one folder at the top of a forge's archive as `*`.
        inner = [path for path in found.iterdir() if path.is_dir()] if name == "*" and found.is_dir() else []
        found = inner[0] if len(inner) == 1 else found / name
    if "\0" in str(found) or not found.resolve().is_relative_to(package.resolve()) or not found.is_dir():
        # `init` also fetches git submodules, and one of those may hold the folder.
        is_sure = "*" not in found.parts and not os.path.lexists(found) and not any(package.rglob(".gitmodules"))
        raise (MissingFolderError if is_sure else InputError)("the folder after // in its source does not exist")
    return found.resolve()
