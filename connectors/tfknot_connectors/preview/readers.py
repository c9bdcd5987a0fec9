"""Warns of the root modules in a checkout that read an output which the change removes."""

import dataclasses
import posixpath
import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import split_module, without_keys
from tfknot.errors import InputError
from tfknot.fleet.findings import with_link_findings
from tfknot.model import Configuration
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.reader import open_input
from tfknot.readers.state.connections import RemoteRead, read_connections
from tfknot.report.links import OutputRemovals, WorkspaceLink
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport
from tfknot.rules.rule import FleetSubject
from tfknot_connectors.git.files import join
from tfknot_connectors.preview.local import LocalWorkspace, OpenWorkspace
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner
from tfknot_connectors.roots.reading import read_root

# A module that is not in the repository may read a state too. The source of a provider mostly has only one slash.
_MAY_READ_STATES = re.compile(
    rb'terraform_remote_state|tfe_outputs|\bsource"?\s*[=:]\s*(?:[^"\s]|"(?![\w-]+/[\w-]+"|\.))'
)


class _Reader(NamedTuple):
    """A workspace that reads others. A link's producer is a state's place, or a Terragrunt unit's folder."""

    name: str
    links: list[WorkspaceLink]
    configuration: Configuration | None = None
    problem: str | None = None


def with_readers(runner: WorkspaceRunner, report: WorkspacesReport) -> WorkspacesReport:
    """The other states are read only if an output is lost."""
    if not any(map(_lost_outputs, report.workspaces)):
        return report
    repository = runner.repository
    roots = repository.roots(anywhere=True)
    readers = [_dependencies(repository, folder) for folder in roots]
    runner = dataclasses.replace(runner, only_workspace=None)
    workspaces = runner.workspaces([folder for folder in roots if _may_read_states(repository, folder)])
    for workspace, read in runner.each(partial(_read, runner), workspaces, "Looking for readers of removed outputs"):
        readers.append(_Reader(_name(repository, workspace), [], problem=read) if isinstance(read, str) else read)
    notes = [f"{each.name} may read a removed output, but {each.problem}" for each in readers if each.problem]
    results = tuple(_judged(runner, each, readers) for each in report.workspaces)
    return replace(report, workspaces=results, notes=(*report.notes, *notes))


def _lost_outputs(result: WorkspaceResult) -> tuple[str, ...]:
    change = result.report and result.report.change
    return tuple(item.name for item in change.outputs if item.action == "delete") if change else ()


def _name(repository: LocalRepository, workspace: LocalWorkspace) -> str:
    folder = posixpath.relpath(workspace.folder, repository.home)
    return folder if workspace.name == "default" else f"{folder} ({workspace.name})"


def _dependencies(repository: LocalRepository, folder: str) -> _Reader:
    name = _name(repository, LocalWorkspace(folder, "default"))
    try:
        unit = read_root(repository.site, folder).unit
    except InputError as error:
        return _Reader(name, [], problem=str(error))
    if not unit:
        return _Reader(name, [])
    links = [
        RemoteRead.of_dependency(label, unit.required_outputs[label]).link(name, producer)
        for label, producer in unit.dependencies.items()
    ]
    return _Reader(name, links)


def _may_read_states(repository: LocalRepository, folder: str) -> bool:
    if folder in repository.unreadable:
        return False
    files, modules = repository.files, repository.candidates[folder].modules
    unit = read_root(repository.site, folder).unit
    if unit and (unit.remote_source or any(_MAY_READ_STATES.search(file.data) for file in unit.generated.values())):
        return True
    paths = (join(module, name) for module in modules for name in files.names(module) if is_configuration_file(name))
    return any(_MAY_READ_STATES.search(files.read(path) or b"") for path in paths)


def _read(runner: WorkspaceRunner, opened: OpenWorkspace) -> _Reader:
    """Its state says which states it reads, and its configuration which of their outputs it uses."""
    name, configuration = _name(opened.repository, opened.workspace), None
    reads = read_connections(open_input(opened.state(), keys=runner.keys)).reads
    # Without the configuration, it may need any output that it has copied.
    with suppress(InputError):
        configuration = open_input(opened.new(), as_configuration=True).artifact.configuration if reads else None
    links = [
        read.link(name, runner.short_place(at.url if at.root else join(str(opened.path), at.key)))
        for read in reads
        if (at := read.locator) and _is_declared(read.address, configuration)
    ]
    return _Reader(name, links, configuration)


def _is_declared(address: str, configuration: Configuration | None) -> bool:
    """The same change may take the data source away."""
    path, name = split_module(without_keys(address))
    module = configuration.modules.get(path) if configuration else None
    return not module or name in module.declarations


def _judged(runner: WorkspaceRunner, result: WorkspaceResult, readers: list[_Reader]) -> WorkspaceResult:
    if not result.report or not (lost := _lost_outputs(result)):
        return result
    folder, state = join(runner.repository.folder, result.root), result.state
    if not state:
        # It was given with --state, and its readers know it by its place in the backend.
        with suppress(InputError), runner.opened(LocalWorkspace(folder, result.workspace)) as opened:
            state = runner.short_place(opened.states.locate(result.workspace)[1].url)
    subject = FleetSubject(
        removals=OutputRemovals(outputs_left=(), outputs_before=lost),
        readers=[link for each in readers for link in each.links if link.producer in (state, folder)],
        reader_configurations={each.name: each.configuration for each in readers if each.configuration},
    )
    return replace(result, report=with_link_findings(result.report, subject))
