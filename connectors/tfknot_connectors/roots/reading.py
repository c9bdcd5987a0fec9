"""One root module of a repository, plain or a Terragrunt unit."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from tfknot.errors import InputError
from tfknot.hcl.syntax import Attribute
from tfknot.readers.configuration.backends import read_backend
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.merging import is_override
from tfknot.readers.configuration.trees import FileTree
from tfknot.readers.locator import BackendBlock
from tfknot.text import to_text
from tfknot_connectors.git.files import join
from tfknot_connectors.revisions.reach import FilesRead, reach_of, reach_through_variable
from tfknot_connectors.revisions.site import RepositoryRevision, parse
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.environment import read_unit_discreetly
from tfknot_connectors.terragrunt.units import TerragruntUnit

_BACKEND = re.compile(r'^[^#\n]*?\b(?:backend\s+"?\w+"?|cloud)\s*\{|"(?:backend|cloud)"\s*:\s*[{\[]', re.MULTILINE)


@dataclass(frozen=True, repr=False)
class RootModule:
    """The folder of a root module in one revision, with what Terragrunt adds if it is a unit."""

    site: RepositoryRevision
    folder: str
    unit: TerragruntUnit | None

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        """The module's configuration files, by path."""
        unit, files = self.unit, self.site.files
        folders = (unit.module_folder, self.folder) if unit else (self.folder,)
        paths = {name: join(folder, name) for folder in folders for name in files.names(folder)}
        sources = {path: files.read(path) or b"" for name, path in paths.items() if is_configuration_file(name)}
        for name, file in unit.generated.items() if unit else ():
            if is_configuration_file(name) and not (file.gives_way and name in paths):
                sources[paths.get(name, join(self.folder, name))] = file.data
        return sources

    @cached_property
    def backend(self) -> BackendBlock:
        unit, files = self.unit, self.site.files
        if unit and unit.remote_state:
            return unit.remote_state
        backend = self._declared_backend()
        # It may be in the file that cannot be seen. With no type it locates no state, and the user is asked for it.
        is_shown = backend.is_declared or "terraform.tfstate" in files.names(self.folder)
        return BackendBlock("") if unit and unit.unseen_files and not is_shown else backend

    def _declared_backend(self) -> BackendBlock:
        sources, limits = self._sources, self.site.limits

        @cache
        def local_values() -> dict[str, Attribute]:
            blocks = (block for path, data in sources.items() for block in parse(data, path, limits).children("locals"))
            return {name: each for block in blocks for name, each in block.attributes.items()}

        paths = [path for path, data in sources.items() if may_hold_backend(data)]
        paths.sort(key=lambda path: (is_override(path), path.endswith((".tofu", ".tofu.json")), path))
        blocks = (block for path in paths for block in parse(sources[path], path, limits).blocks)
        return read_backend(blocks, self.site.environment_in(self.folder), local_values)

    @cached_property
    def reach(self) -> FilesRead:
        own = reach_of(self.site.files, self.folder)
        if not self.unit:
            return own
        # All of a unit's own files are copied in among its source's.
        names = (name for name in self.site.files.names(self.folder) if ".tfstate" not in name)
        beside = FilesRead(files=frozenset(join(self.folder, name) for name in names))
        if self.unit.remote_source or self.unit.module_folder != self.folder:
            beside |= FilesRead(data=frozenset({self.folder}))
        for name, above in self.unit.folders_above:
            is_unseen = not name or self.unit.remote_source or self.unit.unseen_files
            whole = FilesRead(data=frozenset({above}))
            beside |= whole if is_unseen else reach_through_variable(self._sources.values(), name, above)
        return own | beside | self.unit.reach | reach_of(self.site.files, self.unit.module_folder)


def may_hold_backend(data: bytes) -> bool:
    """Far quicker than parsing, which most files of a large repository are then spared."""
    return (b"backend" in data or b"cloud" in data or b"\0" in data) and bool(_BACKEND.search(to_text(data)))


def is_root(files: FileTree, folder: str) -> bool:
    return any(name == UNIT_FILE or is_configuration_file(name) for name in files.names(folder))


def read_root(site: RepositoryRevision, folder: str) -> RootModule:
    if not is_root(site.files, folder):
        raise InputError(f"{folder} holds no .tf file and no {UNIT_FILE}")
    is_unit = UNIT_FILE in site.files.names(folder)
    return RootModule(site, folder, read_unit_discreetly(site, folder) if is_unit else None)
