"""Runs git with limits on time and size, and with nothing that a branch could make it execute.

Only plumbing is run, and no work tree is ever checked out, so no filter or submodule comes into play.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from tfknot.errors import InputError, LimitError
from tfknot.options import MIB
from tfknot_connectors.errors import DamagedCloneError, RemoteError
from tfknot_connectors.git.remotes import Remote

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
DAMAGE_MARKER = "tfknot-damaged"

_SETTINGS = (
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    ("core.attributesFile", os.devnull),
    ("fetch.recurseSubmodules", "false"),
    ("protocol.ext.allow", "never"),
    # A git whose job was killed must not wait for a silent server for ever.
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "600"),
    ("maintenance.auto", "false"),
    ("gc.autoDetach", "false"),
    # All that a fetch brings is then one file, to which the limit on size applies.
    ("fetch.unpackLimit", "1"),
)
_FOR_THE_NETWORK = re.compile(r"PATH|HOME|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_.*|GIT_SSL_CA.*|(?i:(https?|all|no)_proxy)")
# git sets these for a hook that it runs, and they would point every command at that repository.
_OF_ANOTHER_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|TRACE.*)")
_REDIRECTED = "error: 30[1278]"
# The first pattern that fits counts. A cause may repeat its pattern's groups.
_CAUSES = {
    r"tunnel failed, response (\d{3})|code (\d{3}) from proxy": r"the proxy refused the connection (HTTP \1\2)",
    r"(error:|HTTP) 429": "the server is limiting the rate of requests (HTTP 429)",
    r"(?:error:|HTTP) (5\d\d)": r"the server is failing or overloaded (HTTP \1)",
    "could not read (Username|Password)|Authentication failed|error: 40[13]": (
        "the server refused the token, or needs one"
    ),
    "Permission denied \\(|Load key|Identity file": "the server refused the SSH key, or the key cannot be read",
    "Host key verification failed": "the server's SSH host key is not among the known hosts",
    _REDIRECTED: "the server redirects: use the repository's final URL",
    "ssh: (command )?not found|cannot run ssh": "ssh is not installed, or not on the PATH",
    "not found|does not appear to be a git repository": "there is no such repository, or no access to it",
    "couldn't find remote ref|not our ref": "the repository has no such branch, tag or commit",
    r"(?:returned error:|HTTP) (\d{3})": r"the server answered with HTTP \1",
    "certificate": "the server's certificate is not trusted: set GIT_SSL_CAINFO",
    "gnutls_handshake|SSL[_ ]connect|SSL routines|TLS connect error": (
        "the TLS handshake failed: check the URL's port, and any proxy on the way"
    ),
    "Could not resolve|Failed to connect|Connection (refused|timed out)|is unreachable|No route to host": (
        "the server cannot be reached"
    ),
    "dubious ownership": "the repository belongs to another user: see git's safe.directory",
    "No space left": "the disk is full",
    "Read-only file system|: Permission denied": "git may not read or write its files: check their owner",
    "is this a git repository": "the server does not answer as a git host does: check the URL",
    "Empty reply|Connection (reset|closed)|early EOF|unexpected disconnect|hung up|RPC failed": (
        "the connection broke off"
    ),
}
# What git says of its own files. The lines that it passes on from a server start with `remote:`.
_DAMAGE = re.compile(
    r"^(error|fatal|warning): ("
    r"(packfile|index file|file|object file|packed object|loose object) .*"
    r"(does not match|cannot be accessed|too s|is empty|is corrupt|not a GIT packfile|objects while index)"
    r"|inflate: |wrong index |non-monotonic index|failed to read (delta|object)|unable to (read|unpack) .*[0-9a-f]{40}"
    r"|[Cc]ould not read [0-9a-f]{40}|bad object refs/|bad config line"
    r"|not a git repository|.*packed-refs|git cat-file .*: bad file|.* did not send all necessary objects)",
    re.MULTILINE,
)
_TOO_LARGE = re.compile(rf"died of signal {signal.SIGXFSZ:d}|File (too large|size limit)|invalid index-pack output")
_LONGEST_OUTPUT = 128 * MIB
_ULIMIT_UNIT = 512


@dataclass(frozen=True)
class GitLimits:
    """The most time and space that a git command may take."""

    seconds: float = 120
    fetch_size: int = 2048 * MIB


@dataclass(frozen=True)
class Git:
    """Runs git in one folder."""

    folder: Path
    remote: Remote | None = None
    limits: GitLimits = GitLimits()
    as_user: bool = False
    """Use the user's own git settings and credential helpers, as the command line should and the service must not."""
    settings: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    is_cache: bool = False
    """The folder is a clone that can be fetched again, so a command that finds it damaged marks it for that."""

    def run(self, *arguments: str) -> bytes:
        status, output, complaint = self._run(arguments)
        if not status:
            return output
        if self.remote and re.search(_REDIRECTED, complaint) and not self.remote.url.endswith(".git"):
            # GitLab redirects to this URL. Following redirects instead could lead to any host.
            remote = replace(self.remote, url=f"{self.remote.url.rstrip('/')}.git")
            try:
                return replace(self, remote=remote).run(*arguments)
            except RemoteError as error:
                raise type(error)(f"{error} (the URL redirects, so it was tried with .git added)") from None
        raise _failure(arguments[0], status, complaint)

    def ask(self, *arguments: str, no: Container[int] = range(1, 256)) -> str | None:
        """For a question whose answer may be no, such as whether a branch exists. `no` has the statuses that say so."""
        status, output, complaint = self._run(arguments)
        if status and status not in no:
            raise _failure(arguments[0], status, complaint)
        return None if status else os.fsdecode(output).removesuffix("\n")

    def listed(self, *arguments: str) -> list[str]:
        """The entries that a command prints with `-z`."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    def commit(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def create_bare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.run("init", "--quiet", "--bare", "--template=")

    def fetch(self, *refspecs: str, depth: int | None = None) -> None:
        options = ["--quiet", "--no-tags", "--no-auto-gc", "--no-write-fetch-head"]
        self.run("fetch", *options, *([f"--depth={depth}"] if depth else []), "--", "origin", *refspecs)

    @contextmanager
    def started(
        self, arguments: Sequence[str], output: IO[bytes] | int, errors: IO[bytes] | int, most: int = _LONGEST_OUTPUT
    ) -> Iterator[subprocess.Popen[bytes]]:
        """No file that git writes grows past `most`. git and its helpers end with the block."""
        if not shutil.which("git"):
            raise InputError("git is not installed, or not on the PATH")
        command = ["/bin/sh", "-c", f'ulimit -c 0; ulimit -f {most // _ULIMIT_UNIT}; exec git "$@"', "git", *arguments]
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=self._environment(),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)

    def _run(self, arguments: Sequence[str]) -> tuple[int, bytes, str]:
        most = self.limits.fetch_size if arguments[0] in ("fetch", "gc") else _LONGEST_OUTPUT
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            with self.started(arguments, output, errors, most) as process:
                try:
                    process.communicate(timeout=self.limits.seconds)
                except subprocess.TimeoutExpired:
                    raise RemoteError(f"git {arguments[0]} took more than {self.limits.seconds:g} s") from None
            errors.seek(0)
            complaint = errors.read(MIB).decode(errors="replace")
            if process.returncode and self.is_cache and _DAMAGE.search(complaint):
                with suppress(OSError):
                    (self.folder / DAMAGE_MARKER).touch()
                raise DamagedCloneError("its clone in the cache is damaged, and will be fetched again")
            broken_off = "early EOF" in complaint or "No space left" in complaint
            if process.returncode == -signal.SIGXFSZ or (_TOO_LARGE.search(complaint) and not broken_off):
                raise LimitError(f"git {arguments[0]} gave more than the limit of {most / MIB:,g} MiB")
            output.seek(0)
            return process.returncode, output.read(), complaint

    def _environment(self) -> dict[str, str]:
        if self.as_user:
            variables = {name: text for name, text in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(name)}
        else:
            variables = {name: text for name, text in os.environ.items() if _FOR_THE_NETWORK.fullmatch(name)}
            variables |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
            if self.remote:
                variables["GIT_SSH_COMMAND"] = self.remote.ssh_command()
        if self.is_cache:
            # Otherwise git would take a clone that it cannot make out for a folder of some repository around it.
            variables["GIT_DIR"] = str(self.folder)
        variables |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        # Settings go through the environment, as arguments show in the process list and a file stays on disk.
        count = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for key, value in (*self.settings, *(self.remote.git_settings() if self.remote else ()), *_SETTINGS):
            variables |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            count += 1
        return variables | {"GIT_CONFIG_COUNT": str(count)}


def _failure(command: str, status: int, complaint: str) -> RemoteError:
    """In words of our own, since git repeats URLs and whatever the server said."""
    complaint = re.sub(r"\w://\S+", "", complaint)
    known = (match.expand(cause) for pattern, cause in _CAUSES.items() if (match := re.search(pattern, complaint)))
    return RemoteError(f"git {command} failed: {next(known, f'it exited with status {status}')}")
