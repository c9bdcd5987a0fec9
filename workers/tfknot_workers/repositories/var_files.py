"""Finds a branch's edits to var files that a workspace may be planned with, although no setting says so."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tfknot.errors import InputError
from tfknot.hcl.expressions import Expression
from tfknot.hcl.json_parser import parse_tfvars_json
from tfknot.hcl.parser import parse_hcl
from tfknot.planning.prediction.variables import is_variable_file
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot.text import to_text, to_utf8
from tfknot_connectors.fields import matches
from tfknot_connectors.git.files import join, parents
from tfknot_connectors.placeholders import pattern_of
from tfknot_connectors.roots.outlines import RootOutline
from tfknot_connectors.roots.reach import reach_of_files
from tfknot_connectors.roots.reading import is_root
from tfknot_connectors.roots.site import RepositoryRevision
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_workers.db.assignments import RootAssignment
from tfknot_workers.repositories.watched import Watched

_FOR_ILLUSTRATION = re.compile(r"(^|[/._-])(examples?|samples?|fixtures|tests)[/._-]")


class VarFileEdits:
    """Finds the root modules that a branch's edits to variable files can affect."""

    def __init__(
        self,
        watched: Watched,
        base: FileTree,
        new: RepositoryRevision,
        changed: Iterable[str],
        outlines: Mapping[str, RootOutline],
    ) -> None:
        """`outlines` are all the repository's root modules."""
        self._watched, self._base, self._new, self._outlines = watched, base, new, outlines
        edited = [path for path in changed if is_variable_file(path)]
        known = {path for each in outlines.values() for path in each.reach.files | each.reach.data} if edited else ()
        self._readers = {path: self._possible_readers(path) for path in edited if path not in known}

    @property
    def roots(self) -> set[str]:
        """Those that may be planned with one of the files."""
        return {folder for folders in self._readers.values() for folder in folders}

    def unread(self, assignments: Sequence[RootAssignment]) -> Iterator[str]:
        """Why each edit that may change one of these workspaces is not predicted."""
        files = self._new.files
        named = {
            assignment: self._watched.layout.var_files(assignment.folder, assignment.values)
            for assignment in assignments
            if self._readers
        }
        read = reach_of_files(files, {path for paths in named.values() for path in paths}).files
        # A workspace whose var files are all named, and there, takes no other.
        unsure = {
            assignment.folder for assignment, paths in named.items() if not paths or None in map(files.read, paths)
        }
        for path, folders in self._readers.items():
            if path in read or unsure.isdisjoint(folders):
                continue
            edited = self._edited_variables(path)
            if folder := next((each for each in folders if each in unsure and self._declares(each, edited)), None):
                yield (
                    f"it edits {path}, which may be a var file of the root module in {folder}: name each "
                    "workspace's var files with `var_files` in `roots`"
                )

    def _possible_readers(self, path: str) -> list[str]:
        """The root module that the file lies in, or else all that lie beside it, and any whose settings name it."""
        home = next((folder for folder in parents(path) if is_root(self._new.files, folder)), ".")
        is_for_plans = not _FOR_ILLUSTRATION.search(posixpath.relpath(path, home))
        is_for_plans = is_for_plans and not matches(posixpath.dirname(path), self._watched.repository.exclude)
        is_own = home in self._outlines and self._outlines[home].has_backend
        return [
            folder
            for folder in self._outlines
            if (is_for_plans and (folder == home or (not is_own and home in parents(folder))))
            or any(pattern_of(name).fullmatch(path) for name in self._watched.layout.var_files(folder, {}))
        ]

    def _edited_variables(self, path: str) -> list[str] | None:
        """None where the file cannot be read."""
        try:
            before, now = (self._variables(files, path) for files in (self._base, self._new.files))
        except InputError:
            return None
        return [name for name in before | now if before.get(name) != now.get(name)]

    def _variables(self, files: FileTree, path: str) -> dict[str, Expression]:
        parse = parse_tfvars_json if path.endswith(".json") else parse_hcl
        data = files.read(path)
        attributes = parse(to_utf8(data), path, self._new.limits).attributes if data else {}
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
