"""Shows the units of each `terragrunt.stack.hcl` where `terragrunt stack generate` would put them."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from tfknot.errors import InputError, LimitError
from tfknot.hcl.syntax import Body
from tfknot.lang.values import is_known
from tfknot.options import ModuleFinder
from tfknot.readers.configuration.output_uses import required_references
from tfknot.readers.configuration.trees import FileTree
from tfknot_connectors.git.files import DiskFiles, folder_of, is_inside, join, parents
from tfknot_connectors.modules.addresses import split_folder
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.terragrunt.configs import (
    STACK_FILE,
    UNIT_FILE,
    VALUES_FILE,
    Config,
    UnitContext,
    download,
)
from tfknot_connectors.terragrunt.writing import as_arguments

STACK_FOLDER = ".terragrunt-stack"
_DEEPEST = 100


class StackFiles:
    """A repository's files with those that its stacks generate, which are worked out as they are asked for.

    What an earlier run of Terragrunt left on disk may be stale, so it shows only where a unit cannot be generated.
    """

    def __init__(self, site: RepositoryRevision, modules: ModuleFinder) -> None:
        self._files, self._modules = site.files, modules
        self.site = replace(site, files=self)
        self.generated: dict[str, bytes] = {}
        self.templates: set[str] = set()
        """The folders that units and stacks are copied from."""
        self.problems: dict[str, str] = {}
        """Why a unit, or a whole stack, cannot be generated, by its folder."""
        self._names: dict[str, set[str]] = {}
        self._visited: set[str] = set()

    def generate_all(self, paths: Iterable[str]) -> None:
        """Generates the stacks among these files, and those that they hold."""
        waiting = {folder_of(path) for path in paths if path.endswith(STACK_FILE)}
        while waiting:
            for folder in sorted(waiting):
                self._visit(folder)
            waiting = {folder_of(path) for path in self.generated if path.endswith(STACK_FILE)} - self._visited

    def without_templates(self, folders: set[str]) -> set[str]:
        return {folder for folder in folders if not self.is_template(folder)} if self.templates else folders

    def differences(self, base: "StackFiles", paths: Collection[str]) -> set[str]:
        """The files that the two generate differently, from the stacks among `paths`."""
        base.generate_all(paths)
        self.generate_all(paths)
        return {path for path, _ in base.generated.items() ^ self.generated.items()}

    def not_generated(self, is_watched: Callable[[str], bool]) -> dict[str, str]:
        """The `problems` of the folders that count."""
        folders = self.without_templates(set(filter(is_watched, self.problems)))
        return {folder: self.problems[folder] for folder in sorted(folders)}

    def is_template(self, folder: str) -> bool:
        return not self.templates.isdisjoint((folder, *parents(folder)))

    def resolve(self, path: str) -> str | None:
        return self._files.resolve(path)

    def names(self, folder: str) -> list[str]:
        self._visit(folder := join(folder))
        written = [] if self._is_stale(folder) else self._files.names(folder)
        return sorted(self._names[folder].union(written)) if folder in self._names else written

    def under(self, path: str) -> Iterator[str]:
        self._visit(path := join(path))
        yield from (each for each in self._files.under(path) if each not in self.generated and not self._is_stale(each))
        if path in self._names:
            yield from sorted(each for each in self.generated if each.startswith(f"{path}/"))

    def read(self, path: str) -> bytes | None:
        self._visit(folder_of(plain := join(path)))
        if plain in self.generated:
            return self.generated[plain]
        return None if self._is_stale(plain) else self._files.read(path)

    def _is_stale(self, path: str) -> bool:
        return STACK_FOLDER in path and self.problems.keys().isdisjoint((path, *parents(path)))

    def _visit(self, folder: str) -> None:
        """Generates the stacks in the folder and above it, the outermost first."""
        if folder in self._visited or not is_inside(folder):
            return
        if folder != ".":
            self._visit(folder_of(folder))
        if folder in self._visited:
            return
        self._visited.add(folder)
        if STACK_FILE not in self._names.get(folder, ()) and STACK_FILE not in self._files.names(folder):
            return
        try:
            config = UnitContext(self.site, folder).open(join(folder, STACK_FILE))
        except InputError as error:
            self.problems[folder] = str(error)
            return
        if config and config.path not in self.generated and _lacks_values(config.body, self.names(folder)):
            self.templates.add(folder)
        elif config:
            for block in config.body.children("unit", "stack"):
                self._generate(config, block, folder)

    def _generate(self, config: Config, block: Body, folder: str) -> None:
        target = folder
        try:
            path, is_plain = config.argument(block, "path"), config.argument(block, "no_dot_terragrunt_stack")
            if not isinstance(path, str) or not is_inside(path) or not is_known(is_plain):
                raise InputError("its path cannot be worked out, or is outside the stack's folder")
            target = join(folder, "." if is_plain else STACK_FOLDER, path)
            if target.count("/") > _DEEPEST or len(self.generated) > self.site.limits.entries:
                raise LimitError("the stacks generate too many files: does a stack contain itself?")
            files = self._template(config, block, folder)
            if isinstance(values := config.argument(block, "values"), dict):
                files[VALUES_FILE] = as_arguments(values).encode(errors="replace")
            elif values is not None:
                raise InputError("its values cannot be worked out")
        except InputError as error:
            self.problems[target] = f"{config.path}, {block.type} {''.join(block.labels)}: {error}"
            return
        for name, data in files.items():
            self.generated[path := join(target, name)] = data
            self._names.setdefault(folder_of(path), set()).add(posixpath.basename(path))
            for parent in parents(path):
                self._names.setdefault(parent, set())

    def _template(self, config: Config, block: Body, folder: str) -> dict[str, bytes]:
        """The files of the block's source, by their paths in it."""
        source = config.argument(block, "source")
        if not isinstance(source, str):
            raise InputError("its source cannot be worked out")
        files: FileTree = self._files
        if config.is_remote(source):
            top, start = download(source, self._modules)
            files = DiskFiles(top, self.site.limits)
        elif not (start := config.in_repository(join(*split_folder(source))) or ""):
            raise InputError("its source is a folder outside the repository")
        if (needed := UNIT_FILE if block.type == "unit" else STACK_FILE) not in files.names(start):
            raise InputError(f"its source holds no {needed}")
        start = files.resolve(start) or start
        if files is self._files and start not in (folder, *parents(folder)):
            self.templates.add(start)
        paths = (path for path in files.under(start) if ".tfstate" not in path and STACK_FOLDER not in path)
        return {posixpath.relpath(path, start): data for path in paths if (data := files.read(path)) is not None}


def _lacks_values(body: Body, names: list[str]) -> bool:
    """Terragrunt could not run such a stack where it is, so it is only there to be copied."""
    return VALUES_FILE not in names and any(steps[0] == "values" for steps in required_references(body))
