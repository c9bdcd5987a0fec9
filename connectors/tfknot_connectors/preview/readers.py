"""Warns of the root modules in a checkout that read an output which the change removes."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import split_module, without_keys
from tfknot.analysis.ignoring import set_aside
from tfknot.errors import InputError
from tfknot.model import Configuration
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.reader import open_input
from tfknot.readers.state.connections import read_connections
from tfknot.report import SEVERITIES
from tfknot.report.links import OutputRemovals, WorkspaceLink
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport
from tfknot.rules.registry import judge_links
from tfknot.rules.rule import FleetSubject
from tfknot_connectors.git.files import join
from tfknot_connectors.preview.local import LocalWorkspace
from tfknot_connectors.preview.parallel import on_all_cores
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner
from tfknot_connectors.roots.reading import read_root
from tfknot_connectors.terragrunt.configs import UNIT_FILE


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
    readers = [_Reader(folder, list(_dependencies(repository, folder))) for folder in roots]
    runner = dataclasses.replace(runner, only_workspace=None)
    workspaces = runner.workspaces([folder for folder in roots if _may_read_states(repository, folder)])
    runner.progress(f"Looking for readers of the removed outputs in {len(workspaces):,} workspaces")
    readers += on_all_cores(
        lambda each: _read(runner, each), workspaces, lambda each: _Reader(_name(each), [], problem="it is too large")
    )
    notes = [f"{each.name} may read a removed output, but {each.problem}" for each in readers if each.problem]
    results = tuple(_judged(repository, each, readers) for each in report.workspaces)
    return replace(report, workspaces=results, notes=(*report.notes, *notes))


def _lost_outputs(result: WorkspaceResult) -> tuple[str, ...]:
    change = result.report and result.report.change
    return tuple(item.name for item in change.outputs if item.action == "delete") if change else ()


def _name(workspace: LocalWorkspace) -> str:
    return workspace.folder if workspace.name == "default" else f"{workspace.folder} ({workspace.name})"


def _dependencies(repository: LocalRepository, folder: str) -> Iterator[WorkspaceLink]:
    is_unit = UNIT_FILE in repository.files.names(folder) and folder not in repository.unreadable
    if is_unit and (unit := read_root(repository.site, folder).unit):
        for label, producer in unit.dependencies.items():
            outputs = unit.required_outputs.get(label, ())
            yield WorkspaceLink(
                consumer=folder, producer=producer, address=f"dependency.{label}", kind="terragrunt", outputs=outputs
            )


def _may_read_states(repository: LocalRepository, folder: str) -> bool:
    files, modules = repository.files, repository.candidates[folder].modules
    paths = (join(module, name) for module in modules for name in files.names(module) if is_configuration_file(name))
    texts = (files.read(path) or b"" for path in paths)
    return folder not in repository.unreadable and any(
        b"terraform_remote_state" in t or b"tfe_outputs" in t for t in texts
    )


def _read(runner: WorkspaceRunner, workspace: LocalWorkspace) -> _Reader:
    """Its state says which states it reads, and its configuration which of their outputs it uses."""
    name, top = _name(workspace), runner.repository.top
    try:
        with runner.opened(workspace) as opened:
            connections = read_connections(open_input(opened.state(), keys=runner.keys))
            configuration = open_input(opened.new(), as_configuration=True).artifact.configuration
    except InputError as error:
        return _Reader(name, [], problem=str(error))
    links = []
    for read in connections.reads:
        if read.locator:
            place = read.locator.url if read.locator.root else join(str(top), workspace.folder, read.locator.key)
            producer = runner.short_place(place)
            links.append(
                WorkspaceLink(
                    consumer=name, producer=producer, address=read.address, kind=read.kind, outputs=read.outputs
                )
            )
    return _Reader(name, [link for link in links if _is_declared(link, configuration)], configuration)


def _is_declared(link: WorkspaceLink, configuration: Configuration | None) -> bool:
    """The same change may take the data source away."""
    path, name = split_module(without_keys(link.address))
    module = configuration.modules.get(path) if configuration else None
    return not module or name in module.declarations


def _judged(repository: LocalRepository, result: WorkspaceResult, readers: list[_Reader]) -> WorkspaceResult:
    if not result.report or not (lost := _lost_outputs(result)):
        return result
    places = (result.state, join(repository.folder, result.root))
    subject = FleetSubject(
        removals=OutputRemovals(outputs_left=(), outputs_before=lost),
        readers=[link for each in readers for link in each.links if link.producer in places],
        reader_configurations={each.name: each.configuration for each in readers if each.configuration},
    )
    findings = [*result.report.findings, *judge_links(subject)]
    findings.sort(key=lambda each: (each.introduced is False, -SEVERITIES.index(each.severity)))
    return replace(result, report=set_aside(replace(result.report, findings=tuple(findings))))
