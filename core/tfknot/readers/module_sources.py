"""Where modules come from, in a form that is safe to store and is the same for every version and way of access."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from tfknot.addrs import enclosing_modules, join
from tfknot.model import Configuration

_LONGEST = 1024
_ADDRESS = re.compile(r"(?:(?P<getter>\w+)::)?(?:(?P<scheme>[\w+.-]+)://)?(?P<rest>.*)", re.DOTALL)
_HOST_AND_PATH = re.compile(r"[\w.-]+(:\d+)?/[^:]*")
_PUBLIC_REGISTRY = re.compile(r"^registry\.(terraform\.io|opentofu\.org)/")
_REGISTRY_SOURCE = re.compile(r"(?!(?:github\.com|bitbucket\.org)/)(?:\w[\w.:-]*+/)?\w[\w-]*+/\w[\w-]*+/\w++(?://.*)?")
_PLAIN = re.compile(r"[\w./*~+%:\[\] -]+")
_VERSION = re.compile(r"[\w./+~<>=!, -]{1,100}")
_GIT_REF = re.compile(r"[?&]ref=([^&]+)")


def cleaned_source(source: str) -> str:
    """Host and path, without what can hold a credential: user, password and query. Empty if that is in doubt.

    `git::https://user:token@github.com/acme/modules.git//vpc?ref=v1` becomes `github.com/acme/modules//vpc`.
    """
    address = _ADDRESS.fullmatch(source.strip())
    if not address or len(source) > _LONGEST:
        return ""
    place, *query = re.split(r"[?#]", address["rest"], maxsplit=1)
    if not place.startswith(("./", "../")):
        # An @ after the ? may end a password that holds a ?, unless all before is plainly a host and a path.
        if "@" in "".join(query) and not _HOST_AND_PATH.fullmatch(place.removeprefix("git@")):
            return ""
        place = _package_and_folder(place.rpartition("@")[2], address["getter"], address["scheme"])
    return place if _PLAIN.fullmatch(place) else ""


def is_registry_source(source: str) -> bool:
    return _REGISTRY_SOURCE.fullmatch(source) is not None


def asked_version(source: str, constraint: str) -> str:
    """The constraint, or else the source's git ref. Empty if it is more than a plain name."""
    ref = _GIT_REF.search(source)
    asked = constraint or (unquote(ref[1]) if ref else "")
    return asked if _VERSION.fullmatch(asked) else ""


def _package_and_folder(place: str, getter: str | None, scheme: str | None) -> str:
    package, slashes, folder = place.partition("//")
    if not scheme:
        package = package.replace(":", "/", 1) if not _HOST_AND_PATH.fullmatch(package) else package
    host, _, path = package.partition("/")
    if scheme in ("http", "https") and not getter and not path.endswith(".git") and "/" in path:
        # Download services put their tokens in the path.
        package = f"{host}/{path.rpartition('/')[2]}"
    return _PUBLIC_REGISTRY.sub("", package).rstrip("/").removesuffix(".git") + slashes + folder.rstrip("/")


def sources_by_module(configuration: Configuration) -> dict[str, str]:
    """By module path, such as `module.a.module.b`."""
    return {join(path, call.name): call.source for path, call in configuration.all_declarations() if call.source}


def sources_holding(addresses: Iterable[str], sources: Mapping[str, str]) -> list[str]:
    """Of every module that one of the addresses lies in, at any depth."""
    paths = (path for address in addresses for path in enclosing_modules(address))
    return sorted({sources[path] for path in paths if path in sources})
