"""What `file()` and its kin may read: the repository, and nothing around it."""

import itertools
import posixpath
import re

from tfknot.errors import LimitError
from tfknot.lang.errors import OutOfReach, TooLargeToRead
from tfknot.options import Limits
from tfknot.planning.prediction.variables import is_variable_file
from tfknot.readers.configuration.trees import FileTree, TooLargeError, files_below, is_in_repository
from tfknot.readers.secrets import is_state_or_plan

# They hold the backend's credentials or every secret of the workspace, and a configuration has no use for them.
_PRIVATE_NAME = re.compile(r"(.*\.)?(tfstate((\.\d+)?\.backup)?|tfplan(\.json)?)", re.DOTALL)


class RepositoryFiles:
    """The files of a tree that a configuration may read, with relative paths taken from one folder."""

    def __init__(
        self, tree: FileTree, root: str, limits: Limits, *, top: str | None = None, hides_variables: bool = False
    ) -> None:
        """`root` is the absolute path that the configuration believes itself at. A base is given the new one's.

        The tree's own paths start there too, or else at the absolute path `top`.
        """
        self._top = top
        self.root = root
        self.has_read_variables = False
        """A `.tfvars` file holds the values of sensitive variables too."""
        self._hides_variables = hides_variables
        self._tree = tree
        self._limits = limits

    def read(self, path: str) -> bytes | None:
        relative = self.inside(path)
        name = posixpath.basename(self._tree.resolve(relative) or "")
        self.has_read_variables |= is_variable_file(name)
        if _PRIVATE_NAME.fullmatch(name) or (self._hides_variables and is_variable_file(name)):
            raise OutOfReach
        try:
            data = self._tree.read(relative)
        except OSError:
            raise OutOfReach from None
        except TooLargeError:
            raise TooLargeToRead from None
        if data and len(data) > self._limits.configuration_file_size:
            raise TooLargeToRead
        if data and is_state_or_plan(data):
            raise OutOfReach
        return data

    def walk(self, folder: str) -> list[str]:
        most = self._limits.entries
        try:
            names = list(itertools.islice(files_below(self._tree, self.inside(folder)), most + 1))
        except OSError:
            raise OutOfReach from None
        if len(names) > most:
            raise LimitError(f"a folder that the configuration lists has more than the limit of {most:,} files")
        return names

    def inside(self, path: str) -> str:
        """As the tree names it."""
        if path.startswith("~") or "\0" in path:
            raise OutOfReach
        relative = path
        if self._top or posixpath.isabs(path):
            relative = posixpath.relpath(posixpath.join(self.root, path), self._top or self.root)
        if not is_in_repository(self._tree, relative):
            raise OutOfReach
        return relative
