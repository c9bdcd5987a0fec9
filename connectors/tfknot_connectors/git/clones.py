"""Bare clones in a cache, which any worker fills for itself and which can be deleted at any time."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tfknot_connectors.errors import DamagedCloneError, RemoteError
from tfknot_connectors.git.command import DAMAGE_MARKER, OBJECT_ID, Git, GitLimits
from tfknot_connectors.git.remotes import Remote

_KEPT_SECONDS = 90 * 86400
_FORGOTTEN_AT_ONCE = 20


class Refs(NamedTuple):
    """The refs of a repository, with the commit of each."""

    commits: dict[str, str]
    """By full name, such as `refs/heads/main`."""
    head: str | None
    """The full name of the default branch."""


class BranchTrees(NamedTuple):
    """Two trees that differ by what a branch brings."""

    base: str
    new: str


def list_refs(remote: Remote, limits: GitLimits, *patterns: str, as_user: bool = False) -> Refs:
    # An empty folder, so that the settings of no repository around the working directory apply.
    with tempfile.TemporaryDirectory(prefix="tfknot-") as folder:
        listing = Git(Path(folder), remote, limits, as_user).run("ls-remote", "--symref", "--", "origin", *patterns)
    commits, head = {}, None
    for line in os.fsdecode(listing).splitlines():
        target, _, name = line.partition("\t")
        if name == "HEAD" and target.startswith("ref: "):
            head = target.removeprefix("ref: ")
        elif OBJECT_ID.fullmatch(target):
            # An annotated tag is followed by the commit that it names.
            commits[name.removesuffix("^{}")] = target
    return Refs(commits, head)


class Clone:
    """The cache's bare clone of one repository."""

    def __init__(self, cache: Path, remote: Remote, limits: GitLimits) -> None:
        name = hashlib.sha256(remote.url.encode()).hexdigest()[:24]
        self.git = Git(cache.absolute() / "clones" / f"{name}.git", remote, limits, is_cache=True)

    def provide(self, wanted: Mapping[str, str]) -> None:
        """Make sure of these commits, each given under the ref that had it."""
        if self._has(wanted):
            return
        with self._locked():
            if self._has(wanted):
                return
            try:
                self._fetch(wanted)
            except DamagedCloneError:
                self._fetch(wanted)

    def _fetch(self, wanted: Mapping[str, str]) -> None:
        if not self._is_usable():
            shutil.rmtree(self.git.folder, ignore_errors=True)
            self.git.create_bare()
        self._sweep()
        try:
            # Hashed, since a branch `a` may give way to a branch `a/b`, and git cannot hold both.
            self.git.fetch(*(f"+{ref}:refs/seen/{hashlib.sha256(os.fsencode(ref)).hexdigest()}" for ref in wanted))
        finally:
            self._sweep()
        if not self._reaches(wanted):
            raise RemoteError("the branch was rewritten since the last poll")
        self._forget_old(wanted)
        self.git.ask("gc", "--auto", "--quiet")

    def compare(self, default: str, head: str) -> BranchTrees | None:
        """What merging `head` would do. None if the two share no history.

        The state follows the default branch, so the branch alone would seem to undo all that was merged since it began.
        It is taken alone only where it conflicts, or git is older than 2.38.
        """
        if not (fork := self.git.ask("merge-base", default, head, no=[1])):
            return None
        if fork == head:
            return BranchTrees(default, default)
        if fork == default:
            return BranchTrees(default, head)
        # The status is 1 for a conflict, and 129 where git does not know these options.
        merged = self.git.ask("merge-tree", "--write-tree", "--no-messages", default, head, no=[1, 129])
        return BranchTrees(default, merged) if merged else BranchTrees(fork, head)

    def committed_at(self, commit: str) -> float:
        header = self.git.run("cat-file", "commit", commit).partition(b"\n\n")[0]
        match = re.search(rb"^committer .*> (\d{1,12}) ", header, re.MULTILINE)
        return float(match[1]) if match else 0.0

    def _is_usable(self) -> bool:
        return (self.git.folder / "HEAD").exists() and not (self.git.folder / DAMAGE_MARKER).exists()

    def _has(self, wanted: Mapping[str, str]) -> bool:
        with suppress(DamagedCloneError):
            return self._is_usable() and self._reaches(wanted)
        return False

    def _reaches(self, wanted: Mapping[str, str]) -> bool:
        # Unlike a look at the commit alone, this fails if a fetch was cut short.
        return self.git.ask("rev-list", "--quiet", "--objects", *wanted.values(), "--not", "--all") is not None

    def _forget_old(self, wanted: Mapping[str, str]) -> None:
        """So that git can drop the text of branches that are long gone. One that is needed again is fetched again."""
        options = ("--sort=committerdate", f"--count={_FORGOTTEN_AT_ONCE}")
        listing = self.git.run("for-each-ref", *options, "--format=%(refname) %(objectname) 0%(committerdate:unix)")
        for ref, commit, at in map(str.split, listing.decode().splitlines()):
            if commit not in wanted.values() and int(at) < time.time() - _KEPT_SECONDS:
                self.git.ask("update-ref", "-d", ref)

    def _sweep(self) -> None:
        """Remove what a git that was killed left behind."""
        for pattern in ("objects/pack/tmp_*", "*.lock", "refs/seen/*.lock"):
            for path in self.git.folder.glob(pattern):
                path.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.git.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = self.git.folder.with_suffix(".lock").open("w")
        except OSError as error:
            raise RemoteError(f"cannot write in {self.git.folder.parent}: {error.strerror}; set cache_dir") from None
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
