"""The report of `tfknot fleet`. Its JSON form is a public format: add fields, with defaults, and never change one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from tfknot.analysis.ignoring import ignore_of
from tfknot.fleet.graph import FleetGraph, cycles_by_member
from tfknot.grouping import grouped
from tfknot.model import Artifact, Configuration, Diagnostic
from tfknot.report import SEVERITIES, Finding, IgnoredFinding
from tfknot.report.links import OutputRemovals, WorkspaceCycle, WorkspaceLink
from tfknot.rules.registry import judge_links
from tfknot.rules.rule import FleetSubject
from tfknot.wording import listed


class FleetWorkspace(Struct, frozen=True, kw_only=True):
    """A workspace of the fleet, with those that it reads and those that read it."""

    key: str
    source: str
    error: str | None = None
    """Why its state cannot be read."""
    stage: int | None = None
    """Its place in the order of applies, from 1. None where it has no link to a watched workspace."""
    producers: tuple[str, ...] = ()
    consumers: tuple[str, ...] = ()


class FleetFinding(Finding, frozen=True, kw_only=True):
    """A finding about the links of one workspace."""

    workspace: str
    """The key of the state that must act."""


class FleetReport(Struct, frozen=True, kw_only=True):
    """The links between the workspaces of a fleet, their findings, and the order to apply them in."""

    schema_version: int = 1
    workspaces: tuple[FleetWorkspace, ...]
    links: tuple[WorkspaceLink, ...]
    findings: tuple[FleetFinding, ...]
    """The most severe first."""
    order: tuple[tuple[str, ...], ...] = ()
    """The linked workspaces in stages. Each stage needs only earlier ones."""
    notes: tuple[str, ...] = ()
    """The diagnostics, in words."""
    ignored: tuple[IgnoredFinding, ...] = ()
    """Those that the configuration of their workspace accepts."""
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def unseen(self) -> list[Diagnostic]:
        """What may hide a finding, and so keeps a check from passing."""
        return [item for item in self.diagnostics if item.hides_change]


def fleet_report(
    workspaces: Sequence[FleetWorkspace],
    links: Sequence[WorkspaceLink],
    configurations: Mapping[str, Configuration],
    plans: Iterable[tuple[str, Artifact]] = (),
    diagnostics: Iterable[Diagnostic] = (),
) -> FleetReport:
    """`configurations` and `plans` go by the key of their workspace."""
    links = [link.as_used_by(configurations.get(link.consumer)) for link in links]
    edges = {(link.consumer, link.producer): link for link in links if link.producer and link.status != "gone"}
    graph = FleetGraph(edges)
    stage_of = {key: number for number, stage in enumerate(graph.stages, 1) for key in stage}
    diagnostics = (*_not_checked(workspaces, links), *diagnostics)
    findings, ignored = [], []
    for key, subject in _subjects(links, cycles_by_member(edges), configurations, plans):
        for item in judge_links(subject):
            finding = FleetFinding(**asdict(item), workspace=key)
            if key in configurations and (ignore := ignore_of(finding, configurations[key])):
                ignored.append(IgnoredFinding(finding=finding, ignore=ignore))
            else:
                findings.append(finding)
    return FleetReport(
        workspaces=tuple(
            replace(
                item,
                stage=stage_of.get(item.key),
                producers=tuple(graph.producers(item.key)),
                consumers=tuple(graph.consumers(item.key)),
            )
            for item in workspaces
        ),
        links=tuple(links),
        findings=tuple(
            sorted(findings, key=lambda item: (-SEVERITIES.index(item.severity), item.rule, item.workspace))
        ),
        order=tuple(map(tuple, graph.stages)),
        notes=tuple(item.message() for item in diagnostics),
        diagnostics=diagnostics,
        ignored=tuple(ignored),
    )


def _not_checked(workspaces: Sequence[FleetWorkspace], links: Iterable[WorkspaceLink]) -> Iterator[Diagnostic]:
    if not workspaces:
        yield Diagnostic.of("no-states")
    yield from (
        Diagnostic.of("state-not-read", key=item.key, reason=item.error.rstrip("."))
        for item in workspaces
        if item.error
    )
    if outside := sorted({link.consumer for link in links if link.status == "unwatched"}):
        yield Diagnostic.of("link-unwatched", keys=listed(outside))


def _subjects(
    links: Sequence[WorkspaceLink],
    cycles: Mapping[str, WorkspaceCycle],
    configurations: Mapping[str, Configuration],
    plans: Iterable[tuple[str, Artifact]],
) -> Iterator[tuple[str, FleetSubject]]:
    """One for each workspace that reads another and one for each plan, with the workspace's key."""
    for key, reads in grouped((link.consumer, link) for link in links).items():
        # One list for the whole fleet needs each cycle only once.
        cycle = cycles[key] if key in cycles and cycles[key].is_first else None
        yield key, FleetSubject(reads=reads, cycle=cycle, configuration=configurations.get(key))
    planned = [(key, removals) for key, plan in plans if (removals := OutputRemovals.of(plan))]
    for key, removals in planned:
        readers = [link for link in links if link.producer == key]
        subject = FleetSubject(
            removals=removals, readers=readers, reader_configurations=configurations, reader_plans=dict(planned)
        )
        yield key, subject
