"""Reads the dependency lock file, in which `init` records the version of each provider that it chose."""

from typing import NamedTuple

from tfknot.errors import InputError
from tfknot.options import Limits
from tfknot.readers.json_values import items
from tfknot.readers.origin import LOCK_FILE
from tfknot.text import to_utf8

_PUBLIC_REGISTRIES = ("registry.terraform.io", "registry.opentofu.org")
# A state from before 0.13 names no namespace, and OpenTofu publishes its builds of HashiCorp's providers as its own.
_DEFAULT_NAMESPACES = ("", "-", "opentofu")


class LockedProvider(NamedTuple):
    """One `provider` block of the lock file."""

    source: str
    """As the file writes it: `registry.terraform.io/hashicorp/aws`."""
    version: str
    hashes: tuple[str, ...] = ()


class LockFile(NamedTuple):
    """The providers of a lock file, or the reason why it could not be read."""

    providers: tuple[LockedProvider, ...] = ()
    problem: str = ""

    def get(self, source: str) -> LockedProvider | None:
        """A folder that both engines have used has an entry for each registry, so the very same source comes first."""
        alike = [entry for entry in self.providers if short_source(entry.source) == short_source(source)]
        return min(alike, key=lambda entry: entry.source != source, default=None)

    def with_version(self, source: str, version: str) -> "LockFile":
        """As `init -upgrade` leaves it, once that has chosen this version of one provider."""
        short = short_source(source)
        others = (entry for entry in self.providers if short_source(entry.source) != short)
        # Each engine heeds only the entry for its own registry.
        names = [short] if short.count("/") > 1 else [f"{host}/{short}" for host in _PUBLIC_REGISTRIES]
        return self._replace(providers=(*others, *(LockedProvider(name, version) for name in names)))


def short_source(source: str) -> str:
    """One spelling for each provider: `hashicorp/aws` in either public registry, and with its host in any other."""
    rest, _, name = source.lower().rpartition("/")
    host, _, namespace = rest.rpartition("/")
    if host and host not in _PUBLIC_REGISTRIES:
        return source.lower()
    return f"{'hashicorp' if namespace in _DEFAULT_NAMESPACES else namespace}/{name}"


def read_lock_file(data: bytes | None, limits: Limits = Limits()) -> LockFile:
    # The parser is imported on use: a state needs none.
    from tfknot.hcl.parser import parse_hcl

    try:
        blocks = parse_hcl(to_utf8(data or b""), LOCK_FILE, limits).children("provider")
    except InputError as error:
        return LockFile(problem=str(error))
    providers = []
    for block in blocks:
        version = block.get("version")
        if len(block.labels) != 1 or not isinstance(version, str):
            return LockFile(problem=f"{LOCK_FILE}, line {block.line}: a provider block needs a source and a version")
        hashes = tuple(item for item in items(block.get("hashes")) if isinstance(item, str))
        providers.append(LockedProvider(block.labels[0], version, hashes))
    return LockFile(tuple(providers))
