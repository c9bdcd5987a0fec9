"""The `dependency` blocks of the Terragrunt units in a folder. They leave nothing in a state."""

import os
import posixpath
from pathlib import Path

from tfknot.errors import InputError
from tfknot.model import Diagnostic, StateLocator
from tfknot.options import Limits
from tfknot.readers.locator import locate_state
from tfknot.readers.state.connections import RemoteRead
from tfknot_connectors.git.files import DiskFiles, join
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE
from tfknot_connectors.terragrunt.units import TerragruntUnit


def read_dependencies(
    top: Path, limits: Limits
) -> tuple[list[tuple[StateLocator | None, RemoteRead]], list[Diagnostic]]:
    """Each block with its own unit's state, where the backend says where that is, and why some units cannot be read."""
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
        (states[folder], RemoteRead.of_dependency(label, unit.required_outputs[label], states.get(needed)))
        for folder, unit in units.items()
        for label, needed in unit.dependencies.items()
    ]
    return dependencies, problems
