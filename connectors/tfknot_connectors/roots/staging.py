"""Puts on disk the files that a root module reads, laid out as the engine would find them."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from tfknot.errors import InputError
from tfknot.model import Diagnostic
from tfknot.options import Checkout, Limits, ModuleFinder, Variables
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot_connectors.git.files import DiskFiles, Writer, folder_of, join
from tfknot_connectors.revisions.reach import reach_of, reach_of_variables
from tfknot_connectors.revisions.site import parse
from tfknot_connectors.roots.reading import RootModule
from tfknot_connectors.terragrunt.configs import download
from tfknot_connectors.terragrunt.environment import inputs_to_hide
from tfknot_connectors.terragrunt.failures import clashes
from tfknot_connectors.terragrunt.units import TerragruntUnit, read_inputs

_DOWNLOADED = ".downloaded"


def stage(
    root: RootModule, top: Path, modules: ModuleFinder, variables: Variables, given: Variables | None = None
) -> Checkout:
    """Into the new folder `top`. The files of `variables` are paths in the repository.

    So are those of `given`, which the prediction gets in another way, and for which only the files are needed.
    """
    files, writer = root.site.files, Writer(top, root.site.limits)
    reach = root.reach
    for each in filter(None, (variables, given)):
        reach |= reach_of_variables(files, root.folder, each.named_files, each.texts)
    paths = reach.paths(files)
    writer.copy(files, paths)
    # A module's folder that holds only other files must not look deleted: the engine takes it for an empty module.
    for module in root.reach.modules - set(map(folder_of, paths)):
        if files.resolve(module) == module and (left := next(files.under(module), None)) and left not in paths:
            writer.write(join(module, ".keep"), b"")
    folder, refusals = _assemble(root, root.unit, writer, modules) if root.unit else (root.folder, ())
    writer.finish()
    if root.unit:
        inputs = read_inputs(root.site, root.folder, _declared_variables(top, folder, root.site.limits))
        hidden = inputs_to_hide(root.site, root.folder) | inputs.sensitive
        variables = structs.replace(_with_unit(variables, inputs, root.unit.arguments), sensitive=hidden)
    present = variables.with_files_at(lambda path: top / path if (top / path).is_file() else None)
    checkout = Checkout(top / folder, top, modules, present, refusals=refusals, is_left_out=partial(_has, root))
    if not (unit := root.unit):
        return checkout
    original = root.site.top, files
    return structs.replace(checkout, unseen_files=unit.unseen_files, engine=unit.engine, original=original)


def _has(root: RootModule, path: str) -> bool:
    return any(root.site.files.under(join(root.unit.module_folder if root.unit else root.folder, path)))


def _declared_variables(top: Path, folder: str, limits: Limits) -> Iterator[str]:
    files = DiskFiles(top, limits)
    for name in filter(is_configuration_file, files.names(folder)):
        # The prediction reports a file that does not parse.
        with suppress(InputError):
            body = parse(files.read(join(folder, name)) or b"", name, limits)
            yield from ("".join(block.labels) for block in body.children("variable"))


def _assemble(
    root: RootModule, unit: TerragruntUnit, writer: Writer, modules: ModuleFinder
) -> tuple[str, tuple[Diagnostic, ...]]:
    """The source, then the unit's own files over it, then the generated ones. Returns the folder and refusals."""
    files, folder = root.site.files, unit.module_folder
    source, inner = files, folder
    if unit.remote_source:
        package, inner = download(unit.remote_source, modules)
        source = DiskFiles(package, root.site.limits)
        writer.copy(source, reach_of(source, inner).paths(source), _DOWNLOADED)
        folder = join(_DOWNLOADED, inner)
    if folder != root.folder:
        for path in root.reach.paths(files):
            if root.folder == "." or path.startswith(f"{root.folder}/"):
                writer.copy_content(files, path, join(folder, posixpath.relpath(path, root.folder)))
    for name, file in unit.generated.items():
        if not (file.gives_way and writer.has(join(folder, name))):
            writer.write(join(folder, name), file.data)

    def existing(path: str) -> bytes | None:
        own = files.read(join(root.folder, path))
        return source.read(join(inner, path)) if own is None else own

    return folder, (*unit.failures, *clashes(unit.claims, existing, copies_all=unit.copies_all))


def _with_unit(given: Variables, inputs: Variables, arguments: Variables) -> Variables:
    """A variable in the environment wins over an input."""
    environment = {**inputs.environment, **arguments.environment, **given.environment}
    return Variables(
        options=(*arguments.in_order, *given.in_order),
        environment=environment,
        values={name: value for name, value in inputs.values.items() if f"TF_VAR_{name}" not in environment},
        unversioned=given.unversioned,
    )
