"""Checks the links at either end of which a workspace lies. Outputs are compared here, and only names are kept."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from msgspec import structs

from tfknot.errors import InputError
from tfknot.model import StateLocator
from tfknot.readers.reader import open_input
from tfknot.readers.state.connections import StateOutputs, read_outputs
from tfknot_connectors.backends import GoneError, SourceError
from tfknot_workers import db, digests
from tfknot_workers.alerts.tracking import Occasion
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.links import StoredLink
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, Postponed
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.links.comparing import LinkEnds, Place, judged
from tfknot_workers.links.locating import url_of
from tfknot_workers.logs import log
from tfknot_workers.settings import Settings

# A workspace that hundreds read is checked in turns, each well within a job's time.
_LINKS_AT_ONCE = 50
_COMPARED = Occasion(
    "Found by comparing this state with the states that it reads.",
    "This state and those that it reads no longer show it.",
)


class Checked(JobOutcome):
    """The links that one job has checked."""

    links: list[StoredLink]
    has_more: bool


class _Check(NamedTuple):
    """What a link is checked against."""

    ends: LinkEnds
    stamp: str
    """Changes when either state does. It is made of the digests of whole files, as workspaces store them."""
    has_lost_parameter: bool
    """The workspace that managed the parameter is still watched, and no watched one manages it now."""


def run(batch: Batch, workspace_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        links = _links_of(batch.settings, connection, workspace_id)
        checks = _checks(batch.settings, connection, links)
    due = [link for link in links if link.id in checks and link.checked != checks[link.id].stamp]
    outputs_at, checked, failure = _Outputs(batch).at, [], None
    for link in due:
        try:
            checked.append(_checked(link, checks[link.id], outputs_at))
        except SourceError as error:
            failure = str(error)
        if len(checked) == _LINKS_AT_ONCE:
            return Checked(checked, has_more=True)
    return Postponed(failure, Checked(checked, False)) if failure else Checked(checked, False)


def _links_of(settings: Settings, connection: db.Connection, workspace_id: str) -> list[StoredLink]:
    targets = db.links.arns_of(connection, workspace_id)
    for workspace in db.workspaces.names(connection, [workspace_id]):
        targets += [url_of(source, workspace.key)] if (source := settings.source(workspace.source)) else []
    links = db.links.of_consumers(connection, [workspace_id]) + db.links.of_producers(connection, [workspace_id])
    links += db.links.with_targets(connection, targets)
    return list({link.id: link for link in links}.values())


def _checks(settings: Settings, connection: db.Connection, links: Collection[StoredLink]) -> dict[str, _Check]:
    parameters = db.links.parameters(connection, {link.target for link in links if link.kind == "ssm_parameter"})
    places = {link.id: _places(settings, link) for link in links}
    ids = {end for link in links for end in (link.consumer_id, link.producer_id, *places[link.id]) if end}
    known = db.workspaces.by_id(connection, ids | {each.workspace_id for each in parameters.values()}, WorkspaceRow)
    live = {name: workspace for name, workspace in known.items() if not workspace.deleted_at}
    checks = {}
    for link in links:
        if not (consumer := live.get(link.consumer_id)):
            continue
        parameter, is_unit = parameters.get(link.target), link.kind == "terragrunt" and link.producer_id
        candidates = [link.producer_id] if is_unit else [parameter.workspace_id] if parameter else places[link.id]
        read = next((live[name] for name in candidates if name in live), None)
        producer = (read.source, read.key) if read else next(iter(places[link.id].values()), None)
        producer_id = producer and digests.object_id(*producer)
        # What a Terragrunt unit takes comes from its text, and not from its state.
        stamp = f"{link.link.outputs if is_unit else consumer.digest} {producer_id} {read and read.digest}"
        is_new = producer_id not in known and link.status != "gone"
        source = settings.source(producer[0]) if producer and is_new else None
        is_lost = link.kind == "ssm_parameter" and not parameter and link.producer_id in live
        would_be_seen = link.is_certain and not (source and source.hides_what_is_denied)
        ends = LinkEnds((consumer.source, consumer.key), producer, would_be_seen, parameter)
        checks[link.id] = _Check(ends, stamp, is_lost)
    return checks


def _places(settings: Settings, link: StoredLink) -> dict[str, Place]:
    """Where its producer would be watched, by the id that it would have there."""
    if link.kind == "ssm_parameter" or not link.target:
        return {}
    key = link.target.removeprefix(f"{link.target_root}/") if link.target_root else link.target
    return {digests.object_id(*place): place for place in settings.places_of(StateLocator(link.target_root, key))}


def _checked(stored: StoredLink, check: _Check, outputs_at: Callable[[Place], StateOutputs | None]) -> StoredLink:
    stored = structs.replace(stored, checked=check.stamp)
    # A link that is already broken is due only once its consumer has been applied, which shows that it can be read.
    if check.has_lost_parameter and stored.status != "broken":
        link = structs.replace(stored.link, status="broken", missing=stored.link.outputs, changed=())
        return stored.with_verdict(link)
    link = judged(stored.link, check.ends, outputs_at, stored.version)
    producer = None if link.status == "unwatched" else check.ends.producer
    producer_id, key = (digests.object_id(*producer), producer[1]) if producer else (None, None)
    return structs.replace(stored.with_verdict(link), producer_id=producer_id, producer=key)


class _Outputs:
    """Fetches each state once. The store itself is asked, so a state that no poll has seen yet is not called gone."""

    def __init__(self, batch: Batch) -> None:
        self._fetch = cache(partial(_fetch, batch))

    def at(self, place: Place) -> StateOutputs | None:
        """None if the state is gone."""
        if isinstance(found := self._fetch(*place), SourceError):
            raise found
        return found


def _fetch(batch: Batch, source_name: str, key: str) -> StateOutputs | SourceError | None:
    try:
        source, limits = batch.context.source(source_name), batch.settings.limits
        # They are values, and must end with the job.
        return read_outputs(open_input(source.get(key, limits.size).data, limits=limits, keys=source.keys).state_text)
    except GoneError:
        return None
    except InputError:
        # Its own read says why, on its own page.
        return StateOutputs()
    except SourceError as error:
        return error


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        if isinstance(outcome, Failure):
            log.warning("cannot check links", workspace=job.subject, cause=outcome.cause)
        if isinstance(result := outcome.result, Checked):
            _record_verdicts(transaction, job, result.links)
            transaction.follow_ups += [job] if result.has_more else []
    _record_cycles(transaction, [job for job, _ in results])
    for job, _ in results:
        _changed(transaction, job, job.subject)


def _record_verdicts(transaction: Transaction, job: Job, checked: list[StoredLink]) -> None:
    stored = db.links.by_id(transaction.connection, [link.id for link in checked])
    checks = _checks(transaction.settings, transaction.connection, stored.values())
    # Where a state changed while the job ran, that change brings its own check.
    fresh = [link for link in checked if link.id in checks and link.checked == checks[link.id].stamp]
    db.links.save(transaction.connection, [structs.replace(link, in_cycle=stored[link.id].in_cycle) for link in fresh])
    for link in fresh:
        if link.link != (before := stored[link.id]).link:
            for workspace_id in filter(None, (link.consumer_id, link.producer_id, before.producer_id)):
                _changed(transaction, job, workspace_id)


def _record_cycles(transaction: Transaction, jobs: Sequence[Job]) -> None:
    """A new cycle passes through one of these workspaces, and so lies among those that it reads, directly or not."""
    from tfknot.fleet.graph import FleetGraph

    marked = db.links.in_cycles(transaction.connection)
    starts = {*(job.subject for job in jobs), *(link.consumer_id for link in marked)}
    upstream = db.links.upstream_of(transaction.connection, starts)
    edges = [each for each in upstream if each.consumer_id != each.producer_id]
    graph = FleetGraph((edge.consumer_id, edge.producer_id) for edge in edges if edge.producer_id)
    cycle_of = {member: cycle for cycle in (set(members) for members, _ in graph.cycles()) for member in cycle}
    inside = [edge for edge in edges if edge.producer_id in cycle_of.get(edge.consumer_id, ())]
    before, now = {link.id for link in marked}, {edge.id for edge in inside}
    db.links.update(transaction.connection, *(before - now), in_cycle=False)
    db.links.update(transaction.connection, *(now - before), in_cycle=True)
    if before != now:
        for edge in (*marked, *inside):
            _changed(transaction, jobs[0], edge.consumer_id)


def _changed(transaction: Transaction, job: Job, workspace_id: str) -> None:
    # A pipeline applies a consumer soon after its producer, so a stale link waits before it alerts.
    hold_until = transaction.now + transaction.settings.settle_seconds
    transaction.changed(job, workspace_id, _COMPARED._replace(hold_until=hold_until))
