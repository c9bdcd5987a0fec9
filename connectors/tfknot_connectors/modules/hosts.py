"""The hosts that modules may come from, and the credentials for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from tfknot.errors import InputError
from tfknot_connectors.git.remotes import Credentials, Remote

_TERRAFORM, _OPENTOFU = "registry.terraform.io", "registry.opentofu.org"


@dataclass(frozen=True)
class Hosts:
    """The hosts from which modules may be fetched, with their credentials."""

    allowed: Sequence[str] = ()
    """`host` or `host:port`, with `*` for any text. Only `http://host` allows plain HTTP."""
    credentials: Mapping[str, Credentials] = field(default_factory=dict)
    setting: str = "module_hosts"
    """What the user must change to allow one more."""
    registry_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Unlike `credentials`, these never take the place of the user's own for git."""

    @property
    def public_registry(self) -> str:
        """For a source that names no host. Both registries offer the same modules."""
        only_opentofu = self._allows("https", _OPENTOFU) and not self._allows("https", _TERRAFORM)
        return _OPENTOFU if only_opentofu else _TERRAFORM

    def origin(self, host: str) -> str:
        """Where a registry answers."""
        scheme = "http" if self._allows("http", host) else "https"
        self.check(scheme, host)
        return f"{scheme}://{host}"

    def check(self, scheme: str, host: str) -> None:
        if scheme not in ("https", "http", "ssh") or not host:
            raise InputError("a remote module must come over HTTPS or SSH")
        if not self._allows(scheme, host):
            name = f"http://{host}" if scheme == "http" else host
            raise InputError(f"{name} is not an allowed host: add it to {self.setting}")

    def headers(self, url: str) -> dict[str, str]:
        # The HTTP client is slow to import, and local modules do without it.
        from tfknot_connectors.web import host_of

        self.check(url.partition("://")[0], host := host_of(url))
        token = self.credentials.get(host, Credentials()).token or self.registry_tokens.get(host)
        return {"Authorization": f"Bearer {token}"} if token else {}

    def remote(self, url: str) -> Remote:
        remote = Remote.parse(url)
        self.check(remote.scheme, remote.host)
        if remote.credentials.token:
            return remote
        return replace(remote, credentials=self.credentials.get(remote.host, Credentials()))

    def _allows(self, scheme: str, host: str) -> bool:
        entries = (entry for entry in self.allowed if entry.startswith("http://") == (scheme == "http"))
        return any(fnmatchcase(host, entry.rpartition("://")[2].rstrip("/").lower()) for entry in entries)
