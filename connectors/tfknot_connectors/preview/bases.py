"""The commit that a checkout's change starts from, found once for all its root modules."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tfknot.errors import InputError
from tfknot.options import Limits
from tfknot_connectors.git.checkouts import Base, WorkTree
from tfknot_connectors.git.trees import SUBMODULE, CommitTree


class BaseRevision(NamedTuple):
    """The base of a change, with what it shares with the checkout."""

    found: Base
    ignored: list[str]
    shared: list[str]
    """What git does not version is the same on both sides: ignored var files, and submodules that did not move."""
    is_on_target: bool
    """HEAD has nothing that the branch to compare with lacks."""

    @classmethod
    def find(
        cls, work_tree: WorkTree | None, ref: str | None, scratch: Path, environment: Mapping[str, str]
    ) -> "BaseRevision | None":
        base = work_tree.base(ref, scratch, environment) if work_tree else None
        if not base or not work_tree:
            if ref:
                raise InputError("--base-ref needs a git checkout with a commit, and this folder is in none")
            return None
        unmoved = [
            path
            for path, entry in CommitTree(base.git, base.commit, Limits()).entries.items()
            if entry.mode == SUBMODULE and work_tree.git.ask("rev-parse", f":0:{path}") == entry.object_id
        ]
        ignored = work_tree.ignored()
        return cls(base, ignored, [*ignored, *unmoved], not ref and base.commit == work_tree.git.commit("HEAD"))

    @property
    def name(self) -> str:
        found_by = "" if self.found.target == "HEAD" else f", the merge base with {self.found.target}"
        return self.found.commit[:8] + found_by

    def tree(self) -> CommitTree:
        return CommitTree(self.found.git, self.found.commit, Limits())
