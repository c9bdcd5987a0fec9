"""Finds the root modules of a commit, and keeps of each only the names that tie it to states."""

import posixpath
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace

import msgspec
from msgspec import Struct, structs

from tfknot.errors import InputError
from tfknot.model import StateLocator
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot.readers.locator import BackendBlock, locate_state
from tfknot_connectors.git.files import folder_of, join, parents
from tfknot_connectors.revisions.reach import FilesRead
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.root_settings import RootLayout
from tfknot_connectors.roots.commits import CommitFiles
from tfknot_connectors.roots.reading import RootModule, may_hold_backend, read_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE

WORKSPACE = "{workspace}"
ANY_STORE = "*"
"""As a locator's root: the backend gives the key, and leaves the bucket to `init`."""

_NOT_DEPLOYED = frozenset({"module", "modules", "example", "examples", "test", "tests", "fixtures"})
_SIGN_OF_USE = re.compile(r"tfstate|\.tfvars|\.terraform\.lock\.hcl|(?<!\.tf)\.json$")
_STORE_ARGUMENTS = ("bucket", "storage_account_name", "container_name", "organization")


class RootOutline(Struct, frozen=True):
    """What is kept of a root module between commits. It holds names, and no values."""

    reach: FilesRead = FilesRead()
    locators: tuple[StateLocator, ...] = ()
    """The default workspace's, and one with `{workspace}` in its key for the others."""
    has_backend: bool = False
    dependencies: dict[str, str] = {}
    """The folder of each `dependency` block of a Terragrunt unit, by its label."""
    required_outputs: dict[str, tuple[str, ...]] = {}
    problem: str | None = None
    fingerprint: str = ""
    salt: str = ""
    """Of the settings that it was read with."""

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self, order="sorted")

    @classmethod
    def from_bytes(cls, data: bytes) -> "RootOutline":
        return msgspec.msgpack.decode(data, type=cls)


def find_roots(
    site: RepositoryRevision,
    tree: CommitFiles,
    layout: RootLayout,
    known: Mapping[str, RootOutline],
    salt: str,
    among: Iterable[str] | None = None,
) -> dict[str, RootOutline]:
    """A root module that is `known`, and none of whose files changed, is not read again."""
    outlines = {}
    for folder in filter(layout.watches_folder, sorted(tree.folders if among is None else tree.folders & set(among))):
        before = known.get(folder)
        if before and _is_current(before, tree, salt):
            outlines[folder] = before
        elif may_be_root(tree, folder, layout):
            found = outline_of(site, folder, layout)
            if found.problem:
                # It keeps its workspaces, or a typing mistake would end their findings.
                outlines[folder] = structs.replace(before or found, problem=found.problem)
            else:
                outlines[folder] = structs.replace(
                    found, fingerprint=tree.fingerprint(found.reach.paths(tree)), salt=salt
                )
    for stack, problem in tree.not_generated(layout.watches_folder).items() if among is None else ():
        # Here too the units keep their workspaces.
        units = {folder: outline for folder, outline in known.items() if stack in (folder, *parents(folder))}
        for folder, outline in (units or {stack: RootOutline()}).items():
            outlines[folder] = structs.replace(outline, problem=problem)
    return without_called(outlines, tree, layout)


def edits_shared_files(changed: Iterable[str], roots: Container[str]) -> bool:
    """Then the change may reach a root module of which it is not known which files it reads."""
    outside = (path for path in changed if folder_of(path) not in roots)
    return any(path.endswith(".hcl") or is_configuration_file(posixpath.basename(path)) for path in outside)


def without_called(outlines: Mapping[str, RootOutline], tree: FileTree, layout: RootLayout) -> dict[str, RootOutline]:
    called = {
        module
        for folder, outline in outlines.items()
        for module in outline.reach.modules - outline.reach.guessed - {folder}
        if module in outlines and not _has_own_state(outlines[module], outline)
    }
    # A terragrunt.hcl that the units below it include is no unit itself.
    included = {
        parent
        for folder, outline in outlines.items()
        for parent in parents(folder)
        if join(parent, UNIT_FILE) in outline.reach.files and UNIT_FILE in tree.names(parent)
    }
    used = called | included | set(_only_linked_to(outlines, tree, layout))
    return {folder: outline for folder, outline in outlines.items() if folder not in used}


def _only_linked_to(outlines: Mapping[str, RootOutline], tree: FileTree, layout: RootLayout) -> Iterator[str]:
    """The folders that only hold shared files, to which root modules have links."""
    users = {
        path: outline
        for outline in outlines.values()
        for path in outline.reach.files
        if (folder := folder_of(path)) in outlines and folder not in outline.reach.modules
    }
    for folder in {folder_of(path) for path in users if is_configuration_file(posixpath.basename(path))}:
        names = [*tree.names(folder), *tree.under(join(folder, "terraform.tfstate.d"))]
        unshared = (name for name in names if join(folder, name) not in users)
        if UNIT_FILE in names or layout.states(folder) or any(map(_SIGN_OF_USE.search, unshared)):
            continue
        own = outlines[folder]
        linking = (users.get(join(folder, name)) for name in filter(is_configuration_file, names))
        # One environment often has the backend, or all the code, that the others link to.
        if not own.has_backend or all(user and not _has_own_state(own, user) for user in linking):
            yield folder


def _has_own_state(module: RootOutline, caller: RootOutline) -> bool:
    """A root module stays one when an example or another environment calls it."""
    return module.has_backend and bool(module.locators) and module.locators != caller.locators


def _is_current(outline: RootOutline, tree: CommitFiles, salt: str) -> bool:
    if outline.problem or outline.salt != salt or outline.reach.is_open:
        return False
    return outline.fingerprint == tree.fingerprint(outline.reach.paths(tree))


def may_be_root(tree: FileTree, folder: str, layout: RootLayout) -> bool:
    names = tree.names(folder)
    paths = [join(folder, name) for name in names if is_configuration_file(name)]
    if UNIT_FILE in names or not paths:
        return UNIT_FILE in names
    # A folder that is itself named `test` is more often an environment than a test.
    steps = f"/{folder}".removesuffix("/test").split("/")
    if _NOT_DEPLOYED.isdisjoint(steps) or layout.states(folder) or (layout.before and layout.before.states(folder)):
        return True
    try:
        return any(may_hold_backend(tree.read(path) or b"") for path in paths)
    except InputError:
        return False


def outline_of(site: RepositoryRevision, folder: str, layout: RootLayout) -> RootOutline:
    try:
        root = read_root(site, folder)
        backend, reach = root.backend.completed(layout.backend_config(folder)), root.reach
    except InputError as error:
        return RootOutline(FilesRead(modules=frozenset({folder})), problem=str(error))
    return RootOutline(
        reach=reach,
        locators=_locators(root, backend, posixpath.join(site.top, folder)),
        has_backend=backend.is_declared,
        dependencies=root.unit.dependencies if root.unit else {},
        required_outputs=root.unit.required_outputs if root.unit else {},
    )


def _locators(root: RootModule, backend: BackendBlock, folder: str) -> tuple[StateLocator, ...]:
    # Terragrunt gives each environment a unit, and a `cloud` block with tags could mean any workspace at all.
    names = ("default",) if root.unit else ("default", WORKSPACE)

    def located(backend: BackendBlock) -> Iterable[StateLocator]:
        found = (locate_state(backend.type, backend.arguments, name, folder=folder) for name in names)
        return dict.fromkeys(locator for locator in found if locator and locator.key != WORKSPACE)

    if exact := tuple(located(backend)):
        return exact
    anywhere = replace(backend, arguments={**backend.arguments, **dict.fromkeys(_STORE_ARGUMENTS, "unknown")})
    return tuple(StateLocator(ANY_STORE, locator.key) for locator in located(anywhere))
