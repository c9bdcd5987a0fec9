"""The `dependency` blocks of the Terragrunt units in a folder. They leave nothing in a state."""

import os
import posixpath
from pathlib import Path
from typing import NamedTuple

from tfknot.errors import InputError
from tfknot.model import Diagnostic, StateLocator
from tfknot.options import Limits
from tfknot.readers.locator import locate_state
from tfknot_connectors.git.files import DiskFiles, join
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.units import TerragruntUnit


class UnitDependency(NamedTuple):
    """A Terragrunt `dependency` block, with the states at its two ends."""

    consumer: StateLocator | None
    producer: StateLocator | None
    """None where a unit's backend does not say where its state is."""
    label: str
    required_outputs: tuple[str, ...]


def read_dependencies(top: Path, limits: Limits) -> tuple[list[UnitDependency], list[Diagnostic]]:
    """Also returns why some units cannot be read."""
    if not top.is_dir():
        raise InputError(f"{top} is not a folder")
    files = DiskFiles(top, limits)
    site = RepositoryRevision(files, str(files.root), limits, os.environ)
    states: dict[str, StateLocator | None] = {}
    units: dict[str, TerragruntUnit] = {}
    problems = []
    for folder in (join(posixpath.dirname(path)) for path in files.under(".") if posixpath.basename(path) == UNIT_FILE):
        try:
            root = read_root(site, folder)
            backend = root.backend
        except InputError as error:
            problems.append(Diagnostic.of("unit-not-read", folder=folder, reason=str(error).rstrip(".")))
            continue
        states[folder] = locate_state(backend.type, backend.arguments, folder=posixpath.join(site.top, folder))
        units |= {folder: root.unit} if root.unit else {}
    dependencies = [
        UnitDependency(states[folder], states.get(needed), label, unit.required_outputs[label])
        for folder, unit in units.items()
        for label, needed in unit.dependencies.items()
    ]
    return dependencies, problems
