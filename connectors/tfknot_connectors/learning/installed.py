"""Finds the providers that `init` installed, and checks them against the lock file."""

import base64
import hashlib
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tfknot.errors import InputError
from tfknot.options import Limits
from tfknot.readers.configuration.versions import version_numbers
from tfknot.readers.lock_file import read_lock_file, short_source
from tfknot.readers.origin import LOCK_FILE
from tfknot.readers.reader import read_file

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class ProviderPackage(NamedTuple):
    """One release of a provider that a working directory uses."""

    source: str
    """As `short_source` spells it."""
    version: str
    folder: Path | None
    """None where it is locked but not installed."""
    hashes: tuple[str, ...] = ()

    def verified_program(self) -> Path:
        """The program to start, once its package is found to be the one that is locked."""
        if self.folder is None:
            raise InputError("it is not installed: run `terraform init` first, with -backend=false if you like")
        if self.hashes and package_hash(self.folder) not in self.hashes:
            raise InputError(
                f"the installed package matches none of the hashes in {LOCK_FILE}, so it was not started: "
                "run `terraform init` again"
            )
        programs = sorted(self.folder.glob(f"terraform-provider-{self.source.rpartition('/')[2]}*"))
        if not (program := next(filter(Path.is_file, programs), None)):
            raise InputError(f"{self.folder} holds no provider: run `terraform init` again")
        return program.absolute()


def provider_packages(root: Path, data_folders: Iterable[Path]) -> list[ProviderPackage]:
    """Those of the lock file, or with no such file all that are installed."""
    installed: dict[tuple[str, str], Path] = {}
    # HOST/NAMESPACE/TYPE/VERSION/PLATFORM, where the last may be a link into the plugin cache.
    folders = (folder for data in data_folders for folder in data.glob("providers/*/*/*/*/*"))
    for folder in sorted(folders, key=lambda folder: folder.name == _platform()):
        if folder.is_dir() and version_numbers(folder.parent.name):
            installed["/".join(folder.parts[-5:-2]), folder.parent.name] = folder
    if not (root / LOCK_FILE).exists():
        return [ProviderPackage(short_source(source), version, at) for (source, version), at in installed.items()]
    locks = read_lock_file(read_file(root / LOCK_FILE, Limits()))
    if locks.problem:
        raise InputError(locks.problem)
    packages = [
        ProviderPackage(short_source(source), version, installed.get((source.lower(), version)), hashes)
        for source, version, hashes in locks.providers
    ]
    # A folder that both engines have used locks each provider twice, and only one of the two need be installed.
    present = {package.source for package in packages if package.folder}
    return [package for package in packages if package.folder or package.source not in present]


def package_hash(folder: Path) -> str:
    """The `h1:` hash: a SHA-256 over the SHA-256 and the name of each file."""
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    summary = hashlib.sha256()
    for name in names:
        with (folder / name).open("rb") as file:
            summary.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return "h1:" + base64.b64encode(summary.digest()).decode()


def _platform() -> str:
    machine = platform.machine().lower()
    return f"{platform.system().lower()}_{_GO_ARCHITECTURES.get(machine, machine)}"
