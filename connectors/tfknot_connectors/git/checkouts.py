"""A user's checkout, and the commit that its changes start from. Nothing in it is written to."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tfknot.errors import InputError
from tfknot.options import Limits
from tfknot_connectors.errors import RemoteError
from tfknot_connectors.git.command import Git
from tfknot_connectors.git.trees import SUBMODULE, CommitTree

# In which CI systems name the branch that a pull request is to be merged into.
_TARGET_VARIABLES = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "BASE_BRANCH_NAME",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "CHANGE_TARGET",
)
_USUAL_TARGETS = ("origin/HEAD", "origin/main", "origin/master")
_LOCAL_TARGETS = ("main", "master", "trunk")
_DEPTHS = (50, 1000, 2**31 - 1)
_ACCESS_SETTINGS = ("http.", "credential.", "url.", "core.sshcommand", "remote.origin.url")


class Base(NamedTuple):
    """The commit that a checkout's change starts from, with what it shares with the checkout."""

    git: Git
    """The repository that has the commit."""
    commit: str
    target: str
    """The branch that it was found with."""
    ignored: Sequence[str] = ()
    """The paths that git ignores. A folder that is ignored as a whole is one entry."""
    unmoved: Sequence[str] = ()
    """The submodules that the change leaves alone."""
    is_on_target: bool = False
    """HEAD has nothing that the branch to compare with lacks."""

    @property
    def name(self) -> str:
        return self.commit[:8] + ("" if self.target == "HEAD" else f", the merge base with {self.target}")

    def tree(self) -> CommitTree:
        return CommitTree(self.git, self.commit, Limits())


class WorkTree:
    """A git checkout on disk."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.git = Git(top, as_user=True)

    @classmethod
    def around(cls, folder: Path) -> "WorkTree | None":
        top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
        return cls(top) if top else None

    @property
    def branch(self) -> str | None:
        return self.git.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def base(self, ref: str | None, scratch: Path, environment: Mapping[str, str]) -> Base | None:
        """The merge base of HEAD and `ref`, or of the branch that CI or the remote names. None before any commit."""
        self.git.run("rev-parse", "--git-dir")
        if not (head := self.git.commit("HEAD")):
            return None
        base = self._merge_base(head, ref, scratch, environment)
        ignored = self.git.listed("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        submodules = {path: entry.object_id for path, entry in base.tree().entries.items() if entry.mode == SUBMODULE}
        return base._replace(
            ignored=[name.rstrip("/") for name in ignored],
            unmoved=[path for path, commit in submodules.items() if self.git.ask("rev-parse", f":0:{path}") == commit],
            is_on_target=not ref and base.commit == head,
        )

    def _merge_base(self, head: str, ref: str | None, scratch: Path, environment: Mapping[str, str]) -> Base:
        has_origin = self.git.ask("config", "remote.origin.url") is not None
        wanted = ref or next(filter(None, map(environment.get, _TARGET_VARIABLES)), "").removeprefix("refs/heads/")
        candidates: tuple[str, ...]
        if wanted:
            # A local branch of that name may be far behind the one that the pull request is for.
            candidates = (ref, f"origin/{ref}") if ref else (f"origin/{wanted}", wanted)
        else:
            candidates = _USUAL_TARGETS if has_origin and self._is_shallow() else (*_USUAL_TARGETS, *_LOCAL_TARGETS)
        target = next((name for name in candidates if self.git.commit(name)), None)
        if target and (commit := self.git.ask("merge-base", head, self.git.commit(target) or "")):
            return Base(self.git, commit, target)
        if has_origin and (not target or self._is_shallow()):
            return self._fetched(head, (wanted or target or "HEAD").removeprefix("origin/"), scratch)
        if target:
            raise InputError(f"{target} and HEAD have no common history: name another branch with --base-ref")
        if wanted:
            raise InputError(f"git has no branch or commit {wanted}")
        return Base(self.git, head, "HEAD")

    def files(self) -> list[str]:
        """Those that git has or would add. One that is deleted but not yet committed is among them."""
        return self.git.listed("ls-files", "-z", "--cached") + self._untracked

    def uncommitted(self) -> list[str]:
        staged = self.git.listed("diff-index", "-z", "--cached", "--name-only", "--no-renames", "HEAD")
        return staged + self.git.listed("ls-files", "-z", "--modified") + self._untracked

    @cached_property
    def _untracked(self) -> list[str]:
        return self.git.listed("ls-files", "-z", "--others", "--exclude-standard")

    def _is_shallow(self) -> bool:
        return self.git.ask("rev-parse", "--is-shallow-repository") == "true"

    def _own_file(self, name: str) -> Path:
        return self.top / os.fsdecode(self.git.run("rev-parse", "--git-path", name)).removesuffix("\n")

    def _fetched(self, head: str, target: str, scratch: Path) -> Base:
        """Fetch the missing history into a repository of our own, which borrows the checkout's objects."""
        if target.startswith(("-", "+")) or set(target) & set(":*"):
            raise InputError(f"git has no branch or commit {target}")
        git = replace(self.git, folder=scratch / "history.git", settings=tuple(self._access()))
        git.create_bare()
        (git.folder / "objects/info/alternates").write_text(f"{self._own_file('objects')}\n")
        cut_at = self._own_file("shallow").read_text().split() if self._is_shallow() else []
        if cut_at:
            (git.folder / "shallow").write_text("".join(f"{commit}\n" for commit in cut_at))
        git.run("update-ref", "refs/heads/checkout", head)
        # The remote may not know HEAD, but it knows the commits at which HEAD's history was cut.
        ends = set(cut_at) & set(git.run("rev-list", "--max-parents=0", head).decode().split())
        relative = target.startswith(("HEAD~", "HEAD^"))
        refspecs = [*sorted(ends), *(() if relative else (f"+{target}:refs/heads/target",))]
        try:
            for depth in _DEPTHS if cut_at else (None,):
                git.fetch(*refspecs, depth=depth)
                tip = git.commit(target.replace("HEAD", head, 1) if relative else "refs/heads/target")
                if tip and (commit := git.ask("merge-base", head, tip)):
                    return Base(git, commit, target if relative else f"origin/{target}")
        except RemoteError as error:
            raise InputError(
                f"this clone lacks the history of origin/{target}, which the change is compared with, and {error}. "
                "Fetch it, name another branch with --base-ref, or pass --no-base"
            ) from None
        raise InputError(f"origin/{target} and HEAD have no common history: name another branch with --base-ref")

    def _access(self) -> list[tuple[str, str]]:
        """The checkout's own settings by which CI lets git reach the remote."""
        entries = self.git.listed("config", "--local", "--includes", "--list", "-z")
        settings = {entry.partition("\n")[::2]: None for entry in entries if entry.startswith(_ACCESS_SETTINGS)}
        return [
            (key, str(self.top / value) if key == "remote.origin.url" and value.startswith(".") else value)
            for key, value in settings
        ]
