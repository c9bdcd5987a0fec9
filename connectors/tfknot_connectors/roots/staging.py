"""Puts on disk the files that a root module reads, laid out as the engine would find them."""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from msgspec import structs

from tfknot.errors import InputError
from tfknot.options import Checkout, ModuleFinder, Variables
from tfknot.readers.configuration.trees import FileTree, TooLargeError
from tfknot_connectors.git.files import DiskFiles, Writer, join
from tfknot_connectors.modules.addresses import UNIT_SOURCE, split_folder
from tfknot_connectors.roots.reach import reach_of, reach_of_files
from tfknot_connectors.roots.reading import RootModule
from tfknot_connectors.terragrunt.environment import inputs_to_hide
from tfknot_connectors.terragrunt.units import TerragruntUnit, read_inputs

_DOWNLOADED = ".downloaded"


def stage(
    root: RootModule, top: Path, modules: ModuleFinder, variables: Variables, named: Iterable[str] = ()
) -> Checkout:
    """Into the new folder `top`. The files of `variables`, and those `named` besides, are paths in the repository."""
    files, writer = root.site.files, Writer(top, root.site.limits)
    paths = (root.reach | reach_of_files(files, [*variables.named_files, *named])).paths(files)
    links = _copy(files, paths, writer)
    folder = root.folder
    if root.unit:
        folder = _assemble(root, root.unit, writer, modules, links)
        variables = _with_unit(variables, read_inputs(root.site, root.folder), root.unit.arguments)
        variables = structs.replace(variables, sensitive=inputs_to_hide(root.site, root.folder))
    writer.link(links)
    present = variables.with_files_at(lambda path: top / path if (top / path).is_file() else None)
    return Checkout(top / folder, top, modules, present)


def _copy(files: FileTree, paths: Iterable[str], writer: Writer, into: str = ".") -> list[tuple[str, str]]:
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
        package, inner = _download(unit.remote_source, modules)
        downloaded = DiskFiles(package, root.site.limits)
        links += _copy(downloaded, reach_of(downloaded, inner).paths(downloaded), writer, _DOWNLOADED)
        folder = join(_DOWNLOADED, inner)
    if folder != root.folder:
        for path in root.reach.paths(files):
            if root.folder == "." or path.startswith(f"{root.folder}/"):
                writer.write(join(folder, posixpath.relpath(path, root.folder)), _content(files, path))
    for name, file in unit.generated.items():
        if not (file.gives_way and writer.has(join(folder, name))):
            writer.write(join(folder, name), file.data)
    return folder


def _download(source: str, modules: ModuleFinder) -> tuple[Path, str]:
    """The package, and the module's folder in it."""
    inner = join(split_folder(source.partition("?")[0])[1] or ".")
    if inner.startswith("..") or not (found := modules(UNIT_SOURCE, source, "")):
        raise InputError("the unit's source cannot be had")
    return (found if inner == "." else found.parents[inner.count("/")]), inner


def _with_unit(given: Variables, inputs: Variables, arguments: Variables) -> Variables:
    """A variable in the environment wins over an input."""
    environment = {**inputs.environment, **arguments.environment, **given.environment}
    return Variables(
        options=(*arguments.in_order, *given.in_order),
        environment=environment,
        values={name: value for name, value in inputs.values.items() if f"TF_VAR_{name}" not in environment},
        unversioned=given.unversioned,
    )
