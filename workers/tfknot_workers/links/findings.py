"""The findings about links, from the stored verdicts. No state is read for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import msgspec

from tfknot.analysis.ignoring import set_aside
from tfknot.model import Artifact, Configuration
from tfknot.report import SEVERITIES, Finding, Report
from tfknot.report.links import OutputRemovals
from tfknot.rules import broken_remote_state, stale_remote_state, workspace_cycle
from tfknot_workers import db
from tfknot_workers.db.links import StoredLink
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.statements import in_chunks
from tfknot_workers.db.workspaces import WithConfiguration

PLAN_RULE = broken_remote_state.RULE.id


def of_workspaces(connection: db.Connection, ids: Collection[str]) -> dict[str, list[Finding]]:
    """Also brings their links' statuses in step with their configurations, so that both tell the same."""
    links = db.links.of_consumers(connection, ids)
    differing = [link for link in links if link.status == "gone" or link.link.missing or link.link.changed]
    configurations = _configurations(connection, {link.consumer_id for link in differing})
    judged = [link.with_verdict(link.link.as_used_by(configurations.get(link.consumer_id))) for link in differing]
    db.links.save(connection, [new for new, old in zip(judged, differing, strict=True) if new != old])
    faulty = defaultdict(list)
    for link in judged:
        faulty[link.consumer_id].append(link.link)
    found: dict[str, list[Finding]] = defaultdict(list)
    for consumer, own in faulty.items():
        for rule in (broken_remote_state, stale_remote_state):
            found[consumer] += rule.find(own, configurations.get(consumer))
    if any(link.in_cycle for link in links):
        for holder, finding in _cycles(db.links.in_cycles(connection)):
            found[holder].append(finding)
    return found


def with_consumers(
    connection: db.Connection, report: Report, workspace_id: str, removals: OutputRemovals, proposal: str = ""
) -> Report:
    """A plan's report, with the workspaces that it would break as they are now."""
    links = [each for each in db.links.of_producers(connection, [workspace_id]) if removals.taken_from(each.link)]
    by_id = _configurations(connection, {each.consumer_id for each in links})
    configurations = {each.consumer: by_id[each.consumer_id] for each in links if each.consumer_id in by_id}
    findings = [finding for finding in report.findings if finding.rule != PLAN_RULE]
    companions = _companions(connection, links, proposal) if proposal else {}
    findings += broken_remote_state.in_plan(removals, [each.link for each in links], configurations, companions)
    findings.sort(key=lambda finding: (finding.introduced is False, -SEVERITIES.index(finding.severity)))
    ignored = tuple(each for each in report.ignored if each.finding.rule != PLAN_RULE)
    return set_aside(msgspec.structs.replace(report, findings=tuple(findings), ignored=ignored))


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
    proposed = _proposed(connection, {link.producer_id for link in links if link.producer_id})
    return {
        link.producer_id
        for link in links
        if link.producer_id and any(plan.proposal in proposals[link.consumer_id] for plan in proposed[link.producer_id])
    }


def _proposed(connection: db.Connection, ids: Collection[str]) -> defaultdict[str, list[PlanRow]]:
    found = defaultdict(list)
    for chunk in in_chunks(sorted(ids)):
        for workspace_id, plans in db.plans.by_workspace(connection, chunk).items():
            found[workspace_id] = [plan for plan in plans if plan.status == "proposed" and not plan.deleted_at]
    return found


def _companions(connection: db.Connection, links: Collection[StoredLink], proposal: str) -> dict[str, OutputRemovals]:
    """The consumers' own plans in a pull request, by their keys."""
    proposed = _proposed(connection, {link.consumer_id for link in links})
    return {
        link.consumer: msgspec.json.decode(plan.removals, type=OutputRemovals)
        for link in links
        for plan in proposed[link.consumer_id]
        if plan.proposal == proposal and plan.removals
    }


def _cycles(links: list[StoredLink]) -> Iterable[tuple[str, Finding]]:
    from tfknot.fleet.graph import FleetGraph

    # Two sources can have the same key, so the graph goes by id too.
    nodes = {link.consumer_id: f"{link.consumer}\0{link.consumer_id}" for link in links}
    pairs = [(nodes[link.consumer_id], nodes[link.producer_id]) for link in links if link.producer_id in nodes]
    for members, loop in FleetGraph(pairs).cycles():
        keys, steps = ([node.rpartition("\0")[0] for node in each] for each in (members, loop))
        yield members[0].rpartition("\0")[2], workspace_cycle.finding(keys, steps, (each.link for each in links))


def _configurations(connection: db.Connection, ids: Collection[str]) -> dict[str, Configuration]:
    found = {}
    for chunk in in_chunks(sorted(ids), 50):
        for workspace in db.workspaces.by_id(connection, chunk, WithConfiguration).values():
            if workspace.kept and (configuration := Artifact.from_bytes(workspace.kept.data).configuration):
                found[workspace.id] = configuration
    return found
