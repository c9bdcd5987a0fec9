"""Keeps the table of links in step with states and Terragrunt units, and enqueues the checks that follow."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import structs

from tfknot.readers.state.connections import Connections, RemoteRead
from tfknot_workers import db
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.links import Names, StoredLink, StoredParameter
from tfknot_workers.db.workspaces import WorkspaceName
from tfknot_workers.digests import object_id
from tfknot_workers.links.locating import target_of, url_of
from tfknot_workers.settings import Settings

KIND = "links"


def record_states(
    settings: Settings, connection: db.Connection, states: Sequence[tuple[Job, WorkspaceName, Connections]]
) -> list[Job]:
    """Returns a check for each state that is at either end of a link."""
    ids = [workspace.id for _, workspace, _ in states]
    before = {link.id: link for link in db.links.of_consumers(connection, ids) if link.kind != "terragrunt"}
    links = [_link(settings, workspace, read) for _, workspace, found in states for read in found.reads]
    merged = {link.id: _with_last_verdict(link, before.get(link.id)) for link in links}
    db.links.save(connection, [link for link in merged.values() if link != before.get(link.id)])
    dropped = [link for link in before.values() if link.id not in merged]
    db.links.remove(connection, *(link.id for link in dropped))
    parameters = [
        StoredParameter(workspace_id=workspace.id, **structs.asdict(parameter))
        for _, workspace, found in states
        for parameter in found.parameters
    ]
    db.links.replace_parameters(connection, ids, parameters)

    offered = {parameter.arn: parameter.workspace_id for parameter in parameters}
    offered |= {url_of(source, each.key): each.id for _, each, _ in states if (source := settings.source(each.source))}
    linked = {link.consumer_id for link in (*before.values(), *links)}
    linked |= {offered[link.target] for link in db.links.with_targets(connection, offered)}
    linked |= {link.producer_id for link in db.links.of_producers(connection, ids) if link.producer_id}
    checks = [
        Job(KIND, workspace.id, workspace.source, priority=max(job.priority, Priority.CHANGE), quiet=job.quiet)
        for job, workspace, _ in states
        if workspace.id in linked
    ]
    return [*checks, *_checks_of_producers(dropped)]


def record_removed(connection: db.Connection, ids: Collection[str]) -> None:
    """The links that start at these workspaces go, and those that lead to them are checked."""
    own, reading = db.links.of_consumers(connection, ids), db.links.of_producers(connection, ids)
    db.links.remove(connection, *(link.id for link in own), *(link.id for link in reading if link.kind == "terragrunt"))
    db.links.replace_parameters(connection, ids, ())
    db.jobs.enqueue(connection, _checks_of_producers((*own, *reading)))


def record_dependencies(
    connection: db.Connection, unit_ids: Collection[str], dependencies: Mapping[tuple[str, str], RemoteRead]
) -> list[Job]:
    """Terragrunt's `dependencies` go by the ids of their consumer and their producer."""
    keys = {each.id: each.key for each in db.workspaces.names(connection, set().union(*dependencies))}
    links = {
        object_id(consumer, producer): StoredLink(
            id=object_id(consumer, producer),
            consumer_id=consumer,
            consumer=keys[consumer],
            producer_id=producer,
            producer=keys[producer],
            address=read.address,
            kind=read.kind,
            names=Names(read.outputs, awaited=read.outputs).to_text(),
        )
        for (consumer, producer), read in dependencies.items()
        if consumer in keys and producer in keys
    }
    before = {link.id: link for link in db.links.of_consumers(connection, unit_ids) if link.kind == "terragrunt"}
    merged = (_with_what_was_seen(link, before.get(link.id)) for link in links.values())
    new = [link for link in merged if link != before.get(link.id)]
    dropped = [link for link in before.values() if link.id not in links]
    db.links.save(connection, new)
    db.links.remove(connection, *(link.id for link in dropped))
    # No check of a producer reaches a consumer that has dropped its link, and the findings of that link must end.
    return [*_checks_of_producers((*new, *dropped)), *(Job(KIND, link.consumer_id) for link in dropped)]


def _checks_of_producers(links: Iterable[StoredLink]) -> list[Job]:
    """A producer's plans and cycles depend on who reads it."""
    return [Job(KIND, producer) for producer in sorted({link.producer_id for link in links if link.producer_id})]


def _link(settings: Settings, workspace: WorkspaceName, read: RemoteRead) -> StoredLink:
    source = settings.source(workspace.source)
    target = target_of(settings, source, workspace.key, read) if source else None
    name = read.parameter.arn if read.parameter else target.locator.url if target else ""
    return StoredLink(
        id=object_id(workspace.id, f"{read.address}\0{name}"),
        consumer_id=workspace.id,
        consumer=workspace.key,
        address=read.address,
        kind=read.kind,
        target=name,
        target_root=target.locator.root if target else "",
        is_certain=target.is_certain if target else True,
        version=read.parameter.version if read.parameter else None,
        names=Names(read.outputs).to_text(),
    )


def _with_last_verdict(link: StoredLink, before: StoredLink | None) -> StoredLink:
    """It stands until the check has run, so that a finding does not end and open again."""
    if not before:
        return link
    last = before.link if link.kind == "ssm_parameter" else structs.replace(before.link, outputs=link.link.outputs)
    return structs.replace(before.with_verdict(last), version=link.version)


def _with_what_was_seen(link: StoredLink, before: StoredLink | None) -> StoredLink:
    """For a Terragrunt unit. Only an output that it has just begun to take is awaited."""
    if not before:
        return link
    outputs, last = link.link.outputs, before.link
    missing = tuple(name for name in outputs if name in last.missing)
    awaited = tuple(name for name in outputs if name in last.awaited or name not in last.outputs)
    names = Names(outputs, missing, awaited=awaited, renamed=last.renamed).to_text()
    return structs.replace(link, names=names, status=before.status, checked=before.checked, in_cycle=before.in_cycle)
