"""Gets the package that a unit's or a stack's `source` names."""

from pathlib import Path

from tfknot.errors import InputError
from tfknot.options import ModuleFinder
from tfknot_connectors.git.files import join
from tfknot_connectors.modules.addresses import UNIT_SOURCE, split_folder


def download(source: str, modules: ModuleFinder) -> tuple[Path, str]:
    """The package, and the module's folder in it."""
    inner = join(split_folder(source.partition("?")[0])[1] or ".")
    if inner.startswith("..") or not (found := modules(UNIT_SOURCE, source, "")):
        raise InputError("the unit's source cannot be had")
    return (found if inner == "." else found.parents[inner.count("/")]), inner
