"""What a module's `source` names."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs

from tfknot.errors import InputError

UNIT_SOURCE = ""
"""The key under which a `ModuleFinder` is asked for a Terragrunt unit's source, which is the root module."""

_NAME = r"[0-9A-Za-z][\w-]*"
_REGISTRY = re.compile(rf"(?:([\w-]+(?:\.[\w-]+)+(?::\d+)?|localhost:\d+)/)?({_NAME}/{_NAME}/[0-9a-z]+)")
_SHORTHAND = re.compile(r"(?:git::)?(github\.com|bitbucket\.org)/([\w.-]+/[\w.-]+?)(?:\.git)?(?:/(.*))?")
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$")
_REF = re.compile(r"\w[\w./+@-]*")


class RegistryModule(NamedTuple):
    """A module that a registry lists."""

    host: str
    name: str
    """`namespace/name/provider`."""


class GitPackage(NamedTuple):
    """A git repository that holds modules, at one ref."""

    url: str
    ref: str


class Archive(NamedTuple):
    """An archive of modules that is downloaded from a URL."""

    url: str


class ModuleAddress(NamedTuple):
    """The parsed `source` of a module call."""

    package: RegistryModule | GitPackage | Archive
    folder: str
    """What follows `//`."""


def split_folder(source: str) -> tuple[str, str]:
    """`a//b` as `a` and `b`. The slashes after a scheme do not count."""
    package, *folder = re.split(r"(?<![:/])//", source, maxsplit=1)
    return package, "".join(folder).strip("/")


def as_module_call(source: str) -> tuple[str, str]:
    """Terragrunt's `tfr://host/module?version=1.0.0` as a module block's source and version."""
    location, _, query = source.removeprefix("tfr://").partition("?")
    return location.removeprefix("/"), parse_qs(query).get("version", [""])[0]


def parse_source(source: str, default_registry: str, *, from_registry: bool = False) -> ModuleAddress:
    """No error repeats the source, which can hold a token."""
    location, _, query = source.partition("?")
    package, folder = split_folder(location)
    if shorthand := _SHORTHAND.fullmatch(package):
        package = f"git::https://{shorthand[1]}/{shorthand[2]}.git"
        folder = "/".join(filter(None, (shorthand[3], folder)))
    elif not from_registry and (registry := _REGISTRY.fullmatch(package)):
        return ModuleAddress(RegistryModule((registry[1] or default_registry).lower(), registry[2]), folder)
    options = parse_qs(query)
    if package.startswith(("git::", "git@")):
        ref = options.get("ref", ["HEAD"])[0]
        if not _REF.fullmatch(ref):
            raise InputError("its ref is not the name of a branch, a tag or a commit")
        return ModuleAddress(GitPackage(package.removeprefix("git::"), ref), folder)
    is_archive = from_registry or "archive" in options or _ARCHIVE.search(package)
    if package.startswith(("https://", "http://")) and is_archive:
        # The rest stays as it is spelled, since it may be signed.
        kept = "&".join(part for part in query.split("&") if part and not part.startswith("archive="))
        return ModuleAddress(Archive(f"{package}?{kept}" if kept else package), folder)
    raise InputError("tfknot gets modules only from registries, git and archives over HTTPS")
