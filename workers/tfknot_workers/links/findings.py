"""The findings about links, from the stored verdicts. No state is read for them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tfknot.analysis.locating import locations_in
from tfknot.fleet.findings import with_link_findings
from tfknot.grouping import grouped
from tfknot.model import Artifact, Configuration
from tfknot.report import Finding, Report
from tfknot.report.links import OutputRemovals, WorkspaceCycle, WorkspaceLink
from tfknot.rules.registry import judge_links
from tfknot.rules.rule import FleetSubject
from tfknot_workers import db
from tfknot_workers.db.links import StoredLink
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.statements import in_chunks
from tfknot_workers.db.workspaces import WithConfiguration


class LinkFindings(NamedTuple):
    """The findings about one workspace's links."""

    findings: Sequence[Finding] = ()
    told_elsewhere: Collection[str] = ()
    """The ids of those that another workspace has too, and alerts for."""


def of_workspaces(connection: db.Connection, ids: Collection[str]) -> dict[str, LinkFindings]:
    """Also brings their links' statuses in step with their configurations, so that both tell the same."""
    links = db.links.of_consumers(connection, ids)
    differing = [link for link in links if link.status == "gone" or link.link.missing or link.link.changed]
    configurations = _configurations(connection, {link.consumer_id for link in differing})
    judged = [link.with_verdict(link.link.as_used_by(configurations.get(link.consumer_id))) for link in differing]
    db.links.save(connection, [new for new, old in zip(judged, differing, strict=True) if new != old])
    current = {link.id: link for link in (*links, *judged)}
    reads = grouped((link.consumer_id, link.link) for link in current.values())
    cycles = _cycles(db.links.in_cycles(connection)) if any(link.in_cycle for link in links) else {}
    return {name: _judged(own, cycles.get(name), configurations.get(name)) for name, own in reads.items()}


def _judged(
    reads: list[WorkspaceLink], cycle: WorkspaceCycle | None, configuration: Configuration | None
) -> LinkFindings:
    found = judge_links(FleetSubject(reads=reads, cycle=cycle, configuration=configuration))
    found = [replace(each, locations=locations_in(each, configuration or Configuration())) for each in found]
    return LinkFindings(found, [each.id for each in found if each.loop and cycle and not cycle.is_first])


def with_consumers(
    connection: db.Connection, report: Report, workspace_id: str, removals: OutputRemovals, proposal: str = ""
) -> Report:
    """A plan's report, with the workspaces that it would break as they are now."""
    links = [each for each in db.links.of_producers(connection, [workspace_id]) if removals.taken_from(each.link)]
    by_id = _configurations(connection, {each.consumer_id for each in links})
    subject = FleetSubject(
        removals=removals,
        readers=[each.link for each in links],
        reader_configurations={each.consumer: by_id[each.consumer_id] for each in links if each.consumer_id in by_id},
        reader_plans=_companions(connection, links, proposal) if proposal else {},
    )
    return with_link_findings(report, subject)


def renewed(connection: db.Connection, plan: PlanRow, report: Report) -> Report:
    """A stored plan's report. Consumers come and go while a plan waits, so its finding about them is made anew."""
    if not plan.removals or not plan.workspace_id:
        return report
    removals = msgspec.json.decode(plan.removals, type=OutputRemovals)
    return with_consumers(connection, report, plan.workspace_id, removals, plan.proposal)


def producers_in_same_proposal(connection: db.Connection, plans: Mapping[str, Sequence[PlanRow]]) -> set[str]:
    """The workspaces whose plans' findings depend on these `plans`, which go by the id of their workspace."""
    proposals = {consumer: {plan.proposal for plan in own if plan.proposal} for consumer, own in plans.items()}
    links = db.links.of_consumers(connection, [consumer for consumer, own in proposals.items() if own])
    plans_upstream = db.plans.proposed_for(connection, {link.producer_id for link in links if link.producer_id})
    upstream = grouped((plan.workspace_id, plan.proposal) for plan in plans_upstream)
    shared = (link for link in links if not proposals[link.consumer_id].isdisjoint(upstream[link.producer_id]))
    return {link.producer_id for link in shared if link.producer_id}


def _companions(connection: db.Connection, links: Collection[StoredLink], proposal: str) -> dict[str, OutputRemovals]:
    """The consumers' own plans in a pull request, by their keys."""
    keys = {link.consumer_id: link.consumer for link in links}
    return {
        keys[plan.workspace_id]: msgspec.json.decode(plan.removals, type=OutputRemovals)
        for plan in db.plans.proposed_for(connection, keys)
        if plan.workspace_id and plan.proposal == proposal and plan.removals
    }


def _cycles(links: list[StoredLink]) -> dict[str, WorkspaceCycle]:
    """By the id of each member."""
    from tfknot.fleet.graph import cycles_by_member

    # Members are ordered by key. Two sources can have the same key, so a name holds the id too.
    names = {link.consumer_id: f"{link.consumer}\0{link.consumer_id}" for link in links}
    inside = (each for each in links if each.producer_id in names)
    edges = {(names[each.consumer_id], names[each.producer_id or ""]): each.link for each in inside}
    return {name.rpartition("\0")[2]: cycle for name, cycle in cycles_by_member(edges).items()}


def _configurations(connection: db.Connection, ids: Collection[str]) -> dict[str, Configuration]:
    found = {}
    for chunk in in_chunks(sorted(ids), 50):
        for workspace in db.workspaces.by_id(connection, chunk, WithConfiguration).values():
            if workspace.kept and (configuration := Artifact.from_bytes(workspace.kept.data).configuration):
                found[workspace.id] = configuration
    return found
