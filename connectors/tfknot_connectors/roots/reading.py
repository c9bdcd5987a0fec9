"""One root module of a repository, plain or a Terragrunt unit."""

from dataclasses import dataclass
from functools import cached_property

from tfknot.errors import InputError
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot.readers.locator import BackendBlock
from tfknot_connectors.git.files import join
from tfknot_connectors.revisions.reach import FilesRead, reach_of
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.backends import read_backend
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.environment import read_unit_discreetly
from tfknot_connectors.terragrunt.units import TerragruntUnit


@dataclass(frozen=True, repr=False)
class RootModule:
    site: RepositoryRevision
    folder: str
    unit: TerragruntUnit | None

    @cached_property
    def backend(self) -> BackendBlock:
        unit, files = self.unit, self.site.files
        if unit and unit.remote_state:
            return unit.remote_state
        folders = (unit.module_folder, self.folder) if unit else (self.folder,)
        paths = {name: join(folder, name) for folder in folders for name in files.names(folder)}
        sources = {path: files.read(path) or b"" for name, path in paths.items() if is_configuration_file(name)}
        for name, file in unit.generated.items() if unit else ():
            if is_configuration_file(name) and not (file.gives_way and name in paths):
                sources[paths.get(name, join(self.folder, name))] = file.data
        backend = read_backend(self.site, self.folder, sources)
        # It may be in the file that cannot be seen. With no type it locates no state, and the user is asked for it.
        is_shown = backend.is_declared or "terraform.tfstate" in files.names(self.folder)
        return BackendBlock("") if unit and unit.unseen_files and not is_shown else backend

    @cached_property
    def reach(self) -> FilesRead:
        own = reach_of(self.site.files, self.folder)
        if not self.unit:
            return own
        # All of a unit's own files are copied in among its source's.
        beside = FilesRead(files=frozenset(join(self.folder, name) for name in self.own_files))
        return own | beside | self.unit.reach | reach_of(self.site.files, self.unit.module_folder)

    @property
    def own_files(self) -> list[str]:
        return [name for name in self.site.files.names(self.folder) if ".tfstate" not in name]


def is_root(files: FileTree, folder: str) -> bool:
    return any(name == UNIT_FILE or is_configuration_file(name) for name in files.names(folder))


def read_root(site: RepositoryRevision, folder: str) -> RootModule:
    if not is_root(site.files, folder):
        raise InputError(f"{folder} holds no .tf file and no {UNIT_FILE}")
    is_unit = UNIT_FILE in site.files.names(folder)
    return RootModule(site, folder, read_unit_discreetly(site, folder) if is_unit else None)
