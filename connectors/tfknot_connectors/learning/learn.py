"""Decides which providers of a root module need a table, and writes each one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tfknot.errors import InputError
from tfknot.providers.catalog import Catalog
from tfknot.providers.tables import BUNDLED, packed
from tfknot.readers.lock_file import short_source
from tfknot.wording import counted, listed
from tfknot_connectors.learning.installed import ProviderPackage, provider_packages
from tfknot_connectors.learning.measuring import measure_provider, running
from tfknot_connectors.learning.samples import walk


def chosen_packages(root: Path, data_folder: str, sources: Sequence[str]) -> list[ProviderPackage]:
    """Those of the named providers, or else all."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    # Terragrunt runs the engine in a copy of the unit's module, and brings the lock file back to the unit.
    packages = provider_packages(root, [*root.glob(".terragrunt-cache/**/.terraform"), root / data_folder])
    if not packages:
        raise InputError(f"no provider is installed in {root}: run `terraform init` there first")
    chosen = []
    for source in dict.fromkeys(sources):
        if not (found := [package for package in packages if _is_named(package, source)]):
            raise InputError(f"{root} does not use {source}, but {listed([each.source for each in packages], 10)}")
        chosen += found
    return chosen or packages


def _is_named(package: ProviderPackage, source: str) -> bool:
    return package.source == short_source(source) or package.source.endswith(f"/{source.lower()}")


def covering_version(package: ProviderPackage, folder: Path) -> str | None:
    """That of the table which makes learning needless: a learnt one of this release, or a bundled one of its major."""
    catalog = Catalog(package.source, package.version, locked=True, learnt=folder)
    bundled = (table for table in catalog.tables if table.file.is_relative_to(BUNDLED))
    major = package.version.partition(".")[0]
    table = catalog.exact or next((table for table in bundled if table.version.startswith(f"{major}.")), None)
    return table.version if table else None


def learn_package(package: ProviderPackage, folder: Path, progress: Callable[[str], None]) -> str:
    """Writes its table, and says what that holds."""
    file = folder / package.source / f"{package.version}.xz"
    try:
        program = package.verified_program()
        file.parent.mkdir(parents=True, exist_ok=True)
        with running(program, package.source) as plugin:
            schemas = measure_provider(plugin, lambda step: progress(f"Measuring {package.source}: {step}"))
        # A prediction may be reading the folder, and must not find half a table.
        unfinished = file.with_suffix(".unfinished")
        unfinished.write_bytes(packed(schemas))
        unfinished.replace(file)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    types = [schema for name, schema in schemas.items() if "." not in name and name != "provider"]
    fields = [field for schema in types for _, field in walk(schema.fields)]
    measured = f"{sum(field.forces is not None for field in fields):,} of {counted(len(fields), 'argument')} measured"
    return f"{counted(len(types), 'resource type')}, {measured}, written to {file}"
