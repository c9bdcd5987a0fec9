"""Where a repository is, and how git proves who asks."""

import base64
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tfknot.errors import InputError

_SCP_LIKE = re.compile(r"(?:(\w[\w.-]*)@)?(\w[\w.-]+):(?!//)(.+)")
_HOST = re.compile(r"(\w[\w.-]*|\[[0-9a-f:]+\])(:\d+)?")
_ANY_USER = "x-access-token"
_SHORTEST_TOKEN = 20


@dataclass(frozen=True)
class Credentials:
    """The token or the SSH key with which git signs in to a host."""

    token: str = field(default="", repr=False)
    username: str = _ANY_USER
    ssh_key_file: Path | None = None
    known_hosts_file: Path | None = None


@dataclass(frozen=True)
class Remote:
    """The parsed URL of a git repository, with the credentials for it."""

    url: str
    """With no password or token."""
    scheme: str
    host: str
    """With its port, if the URL has one. Empty for a local path."""
    path: str
    credentials: Credentials = Credentials()
    user: str = ""
    """The user's name in an HTTPS URL."""

    @classmethod
    def parse(cls, url: str, credentials: Credentials | None = None) -> "Remote":
        """A password in the URL moves into the credentials, which git gets through its environment."""
        credentials = credentials or Credentials()
        if not url.isprintable() or url.startswith("-") or "::" in url.partition("//")[0]:
            raise InputError("a git URL is https://host/path, ssh://host/path, user@host:path or a local path")
        if match := _SCP_LIKE.fullmatch(url):
            return cls(url, "ssh", match[2].lower(), match[3], credentials)
        if "://" not in url or url.startswith("file://"):
            path = str(Path(url.removeprefix("file://")).expanduser().absolute())
            return cls(path, "file", "", path)
        try:
            parts = urlsplit(url)
        except ValueError:
            raise InputError("the git URL is malformed") from None
        user, _, host = parts.netloc.rpartition("@")
        if parts.scheme not in ("https", "http", "ssh") or not _HOST.fullmatch(host.lower()):
            raise InputError("a git URL starts with https:// or ssh://, and then names a host")
        if parts.scheme == "ssh":
            if not re.fullmatch(r"(\w[\w.-]*)?", user):
                raise InputError("an ssh:// URL may name a user, but no password")
            return cls(f"ssh://{parts.netloc}{parts.path}", "ssh", host.lower(), parts.path, credentials)
        if user and parts.password is None and _is_name(user, parts.path):
            # It stays in the URL, where git's credential helpers look for it.
            url = f"{parts.scheme}://{parts.netloc}{parts.path}"
            return cls(url, parts.scheme, host.lower(), parts.path, credentials, unquote(user))
        if parts.password:
            credentials = Credentials(unquote(parts.password), unquote(parts.username or ""))
        elif user and not credentials.token:
            credentials = Credentials(unquote(parts.username or ""))
        return cls(f"{parts.scheme}://{host}{parts.path}", parts.scheme, host.lower(), parts.path, credentials)

    @property
    def project(self) -> str:
        """`owner/name`, as a forge's API spells it."""
        return self.path.strip("/").removesuffix(".git")

    def git_settings(self) -> list[tuple[str, str]]:
        settings = [
            ("remote.origin.url", self.url),
            ("protocol.allow", "never"),
            (f"protocol.{self.scheme}.allow", "always"),
            # A redirect could lead to a host that the settings do not allow.
            ("http.followRedirects", "false"),
        ]
        if self.scheme == "file":
            # A mounted repository often belongs to another user. Serving a fetch runs nothing that it configures.
            settings.append(("remote.origin.uploadpack", "git -c safe.directory='*' upload-pack"))
        token, username = self.credentials.token, self.credentials.username
        if self.user and username == _ANY_USER:
            username = self.user
        if token and self.scheme in ("https", "http"):
            basic = base64.b64encode(f"{username}:{token}".encode()).decode()
            settings.append((f"http.{self.scheme}://{self.host}/.extraHeader", f"Authorization: Basic {basic}"))
        return settings

    def ssh_command(self) -> str:
        words = ["ssh", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes", "-o", "ServerAliveInterval=60"]
        if key := self.credentials.ssh_key_file:
            words += ["-F", "/dev/null", "-o", "IdentitiesOnly=yes", "-i", str(key.absolute())]
        if known_hosts := self.credentials.known_hosts_file:
            words += ["-o", f'UserKnownHostsFile="{known_hosts.absolute()}"']
        return shlex.join(words)


def _is_name(user: str, path: str) -> bool:
    """GitHub takes a token in the place of the user. Azure DevOps puts the organization there, and in the path."""
    return len(user) < _SHORTEST_TOKEN or user.lower() in path.lower().split("/")
