"""Finds a branch's edits to var files that a workspace may be planned with, although no setting says so."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from tfknot.errors import InputError
from tfknot.hcl.expressions import Expression
from tfknot.planning.prediction.variables import is_variable_file
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.parsing import parse_values
from tfknot.readers.configuration.trees import FileTree
from tfknot.text import to_text
from tfknot_connectors.git.files import folder_of, join, parents
from tfknot_connectors.placeholders import fits
from tfknot_connectors.revisions.reach import FilesRead, reach_of_files
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.root_settings import RootLayout
from tfknot_connectors.roots.outlines import outline_of
from tfknot_connectors.roots.reading import is_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE

_FOR_ILLUSTRATION = re.compile(r"(^|[/._-])(examples?|samples?|fixtures|tests)[/._-]")


class VarFileEdits:
    """Finds the root modules that a branch's edits to variable files can affect."""

    def __init__(
        self,
        base: FileTree,
        new: RepositoryRevision,
        changed: Iterable[str],
        reaches: Mapping[str, FilesRead],
        layout: RootLayout,
        var_files: Callable[[str, Mapping[str, str]], Collection[str]] | None = None,
    ) -> None:
        """`reaches` has all the repository's root modules. `var_files` gives one's, if `layout` does not name all."""
        self._base, self._new, self._reaches, self._layout = base, new, reaches, layout
        self._var_files = var_files or layout.var_files
        edited = [path for path in changed if is_variable_file(path)]
        unknown = [path for path in edited if not any(each.names(path) for each in reaches.values())]
        self._readers = {path: self._possible_readers(path) for path in unknown}

    @property
    def roots(self) -> set[str]:
        """Those that may be planned with one of the files."""
        return {folder for folders in self._readers.values() for folder in folders}

    def unread(self, workspaces: Sequence[tuple[str, Mapping[str, str]]]) -> Iterator[tuple[int, str]]:
        """For workspaces as folders and placeholders: the position of each that an edit may change unseen, and why."""
        files = self._new.files
        named = [self._var_files(*each) for each in workspaces if self._readers]
        read = reach_of_files(files, {path for paths in named for path in paths}).files
        # A workspace whose var files are all named, and there, takes no other.
        unsure = [at for at, paths in enumerate(named) if not paths or None in map(files.read, paths)]
        for path in sorted(self._readers.keys() - read):
            edited, folders = self._edited_variables(path), set(self._readers[path])
            for position in unsure:
                folder = workspaces[position][0]
                if folder in folders and self._declares(folder, edited):
                    cause = f"the change edits {path}, which may be a var file of the root module in {folder}"
                    yield position, f"{cause}: name the var files in .tfknot.yaml, with `var_files` in `roots`"

    def _possible_readers(self, path: str) -> list[str]:
        """The root module that the file lies in, or else all that lie beside it, and any whose settings name it."""
        sides = (self._new.files, self._base)
        home = next((folder for folder in parents(path) if any(is_root(files, folder) for files in sides)), ".")
        is_excluded = self._layout.excludes(folder_of(path))
        is_for_plans = not (is_excluded or _FOR_ILLUSTRATION.search(posixpath.relpath(path, home)))
        is_own = home in self._reaches and outline_of(self._new, home, self._layout).has_backend
        return [
            folder
            for folder in self._reaches
            if (is_for_plans and (folder == home or (not is_own and home in parents(folder))))
            or any(fits(path, name) for name in self._var_files(folder, {}))
        ]

    def _edited_variables(self, path: str) -> list[str] | None:
        """None where the file cannot be read."""
        try:
            before, now = (self._variables(files, path) for files in (self._base, self._new.files))
        except InputError:
            return None
        return [name for name in before | now if before.get(name) != now.get(name)]

    def _variables(self, files: FileTree, path: str) -> dict[str, Expression]:
        attributes = parse_values(data, path, self._new.limits).attributes if (data := files.read(path)) else {}
        return {name: attribute.expression for name, attribute in attributes.items()}

    def _declares(self, folder: str, variables: list[str] | None) -> bool:
        files = self._new.files
        names = files.names(folder)
        # A unit's variables are those of its source, which need not be in the repository.
        if not variables or UNIT_FILE in names:
            return variables != []
        spelled = "|".join(map(re.escape, variables))
        declaration = re.compile(rf'\bvariable\s+"?({spelled})"?\s*\{{|"({spelled})"\s*:\s*[{{\[]')
        texts = (to_text(files.read(join(folder, name)) or b"") for name in names if is_configuration_file(name))
        return any(map(declaration.search, texts))
