"""The report of `tfknot fleet`. Its JSON form is a public format: add fields, with defaults, and never change one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from tfknot.analysis.ignoring import ignore_of
from tfknot.fleet.graph import FleetGraph
from tfknot.model import Artifact, Configuration
from tfknot.report import SEVERITIES, Finding, IgnoredFinding
from tfknot.report.links import OutputRemovals, WorkspaceLink
from tfknot.rules import broken_remote_state, stale_remote_state, workspace_cycle


class FleetWorkspace(Struct, frozen=True, kw_only=True):
    key: str
    source: str
    error: str | None = None
    """Why its state cannot be read."""
    stage: int | None = None
    """Its place in the order of applies, from 1. None where it has no link to a watched workspace."""
    producers: tuple[str, ...] = ()
    consumers: tuple[str, ...] = ()


class FleetFinding(Finding, frozen=True, kw_only=True):
    workspace: str
    """The key of the state that must act."""


class FleetReport(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    workspaces: tuple[FleetWorkspace, ...]
    links: tuple[WorkspaceLink, ...]
    findings: tuple[FleetFinding, ...]
    """The most severe first."""
    order: tuple[tuple[str, ...], ...] = ()
    """The linked workspaces in stages. Each stage needs only earlier ones."""
    notes: tuple[str, ...] = ()
    ignored: tuple[IgnoredFinding, ...] = ()
    """Those that the configuration of their workspace accepts."""


def fleet_report(
    workspaces: Sequence[FleetWorkspace],
    links: Sequence[WorkspaceLink],
    configurations: Mapping[str, Configuration],
    plans: Iterable[tuple[str, Artifact]] = (),
    notes: Sequence[str] = (),
) -> FleetReport:
    """`configurations` and `plans` go by the key of their workspace."""
    links = [link.as_used_by(configurations.get(link.consumer)) for link in links]
    graph = FleetGraph((link.consumer, link.producer) for link in links if link.producer and link.status != "gone")
    stage_of = {key: number for number, stage in enumerate(graph.stages, 1) for key in stage}
    findings, ignored = [], []
    for key, item in _findings(graph, links, configurations, plans):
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
        notes=tuple(notes),
        ignored=tuple(ignored),
    )


def _findings(
    graph: FleetGraph,
    links: Sequence[WorkspaceLink],
    configurations: Mapping[str, Configuration],
    plans: Iterable[tuple[str, Artifact]],
) -> Iterator[tuple[str, Finding]]:
    by_consumer = defaultdict(list)
    for link in links:
        by_consumer[link.consumer].append(link)
    for consumer, own in by_consumer.items():
        for rule in (broken_remote_state, stale_remote_state):
            yield from ((consumer, finding) for finding in rule.find(own, configurations.get(consumer)))
    for members, loop in graph.cycles():
        yield members[0], workspace_cycle.finding(members, loop, (link for key in loop for link in by_consumer[key]))
    planned = [(key, removals) for key, plan in plans if (removals := OutputRemovals.of(plan))]
    for producer, removals in planned:
        reading = [link for link in links if link.producer == producer]
        found = broken_remote_state.in_plan(removals, reading, configurations, dict(planned))
        yield from ((producer, finding) for finding in found)
