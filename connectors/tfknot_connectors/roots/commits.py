"""A commit as the service reads it: with the units that its stacks generate."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from tfknot.options import ModuleFinder
from tfknot_connectors.git.files import folder_of
from tfknot_connectors.git.trees import CommitTree
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.terragrunt.stacks import StackFiles


class CommitFiles(StackFiles):
    """The files of a commit, and those of its stacks' units."""

    def __init__(self, tree: CommitTree, site: RepositoryRevision, modules: ModuleFinder) -> None:
        # A stranger's branch could otherwise copy a secret of the environment into a unit's values.
        super().__init__(replace(site, files=tree, hides_environment=True), modules)
        self._tree = tree

    @cached_property
    def folders(self) -> set[str]:
        """Those that hold files, less the ones that stacks copy their units from."""
        self.generate_all(self._tree.entries)
        return self.without_templates({*self._tree.folders, *map(folder_of, self.generated)})

    def generated_differently(self, base: "CommitFiles") -> set[str]:
        return self.differences(base, self._tree.entries.keys() | base._tree.entries.keys())

    def fingerprint(self, paths: Iterable[str], salt: str = "") -> str:
        """Of git's own names for the files' contents, so that no committed file is read."""
        entries: list[tuple[str, ...]] = []
        for path in paths:
            if path in self.generated:
                entries.append((path, hashlib.sha256(self.generated[path]).hexdigest()))
            elif path in self._tree.entries:
                entries.append((path, *self._tree.entries[path]))
        return hashlib.sha256(ascii((salt, entries)).encode()).hexdigest()[:32]
