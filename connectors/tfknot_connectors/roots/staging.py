"""Puts on disk the files that a root module reads, laid out as the engine would find them."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from tfknot.errors import InputError
from tfknot.options import Checkout, ModuleFinder, Variables
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree, TooLargeError
from tfknot_connectors.git.files import DiskFiles, Writer, join
from tfknot_connectors.revisions.evaluation import parse
from tfknot_connectors.revisions.reach import reach_of, reach_of_files
from tfknot_connectors.roots.reading import RootModule
from tfknot_connectors.terragrunt.environment import inputs_to_hide
from tfknot_connectors.terragrunt.sources import download
from tfknot_connectors.terragrunt.units import TerragruntUnit, read_inputs

_DOWNLOADED = ".downloaded"


def stage(
    root: RootModule, top: Path, modules: ModuleFinder, variables: Variables, named: Iterable[str] = ()
) -> Checkout:
    """Into the new folder `top`. The files of `variables`, and those `named` besides, are paths in the repository."""
    files, writer = root.site.files, Writer(top, root.site.limits)
    paths = (root.reach | reach_of_files(files, [*variables.named_files, *named])).paths(files)
    links = copy_files(files, paths, writer)
    # A module's folder that holds only other files must not look deleted: the engine takes it for an empty module.
    for module in root.reach.modules - {posixpath.dirname(path) or "." for path in paths}:
        if files.resolve(module) == module and (left := next(files.under(module), None)) and left not in paths:
            writer.write(join(module, ".keep"), b"")
    folder = root.folder
    if root.unit:
        folder = _assemble(root, root.unit, writer, modules, links)
    writer.link(links)
    if root.unit:
        inputs = read_inputs(
            root.site, root.folder, _declared_variables(DiskFiles(top, root.site.limits), folder, root)
        )
        hidden = inputs_to_hide(root.site, root.folder) | inputs.sensitive
        variables = structs.replace(_with_unit(variables, inputs, root.unit.arguments), sensitive=hidden)
    present = variables.with_files_at(lambda path: top / path if (top / path).is_file() else None)
    unseen_files, engine = (root.unit.unseen_files, root.unit.engine) if root.unit else ((), None)
    return Checkout(top / folder, top, modules, present, unseen_files=unseen_files, engine=engine)


def _declared_variables(files: FileTree, folder: str, root: RootModule) -> Iterator[str]:
    for name in filter(is_configuration_file, files.names(folder)):
        # The prediction reports a file that does not parse.
        with suppress(InputError):
            body = parse(files.read(join(folder, name)) or b"", name, root.site.limits)
            yield from ("".join(block.labels) for block in body.children("variable"))


def copy_files(files: FileTree, paths: Iterable[str], writer: Writer, into: str = ".") -> list[tuple[str, str]]:
    """Returns the links, which are made last."""
    links = []
    for path in paths:
        target = files.resolve(path)
        if target and target != path:
            links.append((join(into, path), join(into, target)))
        elif target:
            writer.write(join(into, path), _content(files, path))
    return links


def _content(files: FileTree, path: str) -> bytes | None:
    try:
        return files.read(path)
    except TooLargeError as error:
        # The prediction would not read it either, but must find it too large rather than absent.
        return bytes(error.most + 1)


def _assemble(
    root: RootModule, unit: TerragruntUnit, writer: Writer, modules: ModuleFinder, links: list[tuple[str, str]]
) -> str:
    """The source, then the unit's own files over it, then the generated ones. Returns the folder."""
    files, folder = root.site.files, unit.module_folder
    if unit.remote_source:
        package, inner = download(unit.remote_source, modules)
        downloaded = DiskFiles(package, root.site.limits)
        links += copy_files(downloaded, reach_of(downloaded, inner).paths(downloaded), writer, _DOWNLOADED)
        folder = join(_DOWNLOADED, inner)
    if folder != root.folder:
        for path in root.reach.paths(files):
            if root.folder == "." or path.startswith(f"{root.folder}/"):
                writer.write(join(folder, posixpath.relpath(path, root.folder)), _content(files, path))
    for name, file in unit.generated.items():
        if not (file.gives_way and writer.has(join(folder, name))):
            writer.write(join(folder, name), file.data)
    return folder


def _with_unit(given: Variables, inputs: Variables, arguments: Variables) -> Variables:
    """A variable in the environment wins over an input."""
    environment = {**inputs.environment, **arguments.environment, **given.environment}
    return Variables(
        options=(*arguments.in_order, *given.in_order),
        environment=environment,
        values={name: value for name, value in inputs.values.items() if f"TF_VAR_{name}" not in environment},
        unversioned=given.unversioned,
    )
