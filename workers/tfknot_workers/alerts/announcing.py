"""Routes what is still to be told, and writes it to the outbox in the caller's transaction."""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from tfknot_workers import store
from tfknot_workers.alerts import messages
from tfknot_workers.context import Context
from tfknot_workers.settings import Settings
from tfknot_workers.store import queries, tallies
from tfknot_workers.store.jobs import Priority
from tfknot_workers.store.statements import upsert
from tfknot_workers.store.views import SourceStatus, TrackedFinding, moment

DEFAULT_DESTINATION = "default"
ALERT = "alert"
DIGEST = "digest"

# A summary waits this long for history, to be able to include growth; and for the rest of a listing that keeps failing.
_SUMMARY_PATIENCE = 300
_LONGEST_APPLY = 4 * 3600
# When one event concerns more workspaces than this, they share a message.
_MOST_TOLD_APART = 10
_F = store.findings.table.c


def summary_notice(source: str) -> str:
    return f"summary:{source}"


def destinations(settings: Settings, finding: TrackedFinding) -> list[str]:
    """The first route that matches takes the finding, unless it says `continue`. The default comes last."""
    found = []
    for route in settings.routes:
        wanted = finding.rule in route.rules and finding.reaches(route.min_severity)
        if wanted and route.selects(finding.source, finding.workspace):
            found.append(route.destination)
            if not route.keep_matching:
                break
    else:
        found.append(DEFAULT_DESTINATION)
    return list(dict.fromkeys(found))


def post(connection: Connection, destination: str, thread: str, message: messages.Message, now: float) -> None:
    """Where Slack allows it, a thread's later messages become replies to its first."""
    row = {"destination": destination, "thread": thread, "created_at": now, "message": msgspec.json.encode(message)}
    connection.execute(insert(store.outbox.table), row)


def announce_ends(context: Context, connection: Connection, rows: Iterable[Any], because: str) -> None:
    """A message for each workspace in each thread that heard of these findings, or one for all if that is a flood."""
    base_url, now = context.settings.base_url, context.now()
    heard: defaultdict[str, defaultdict[tuple[str, str], list[TrackedFinding]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for destination, thread in json.loads(row.threads).items():
            heard[destination][thread, row.workspace_id].append(queries.as_tracked(row))
    for destination, groups in heard.items():
        if len({workspace_id for _, workspace_id in groups}) > _MOST_TOLD_APART:
            findings = [finding for group in groups.values() for finding in group]
            post(connection, destination, uuid.uuid4().hex, messages.many_ended(findings, base_url, because), now)
        else:
            for (thread, _), findings in groups.items():
                post(connection, destination, thread, messages.ended(findings, base_url, because), now)


def announce_alerts(context: Context, connection: Connection) -> None:
    """One message for all that is new in a workspace, or in a plan."""
    groups = defaultdict(list)
    for row in _waiting(connection, _alerts_due(context.now())):
        groups[row.workspace_id, row.scope, row.told in ("warning", "critical")].append(row)
    for (_, _, worse), rows in groups.items():
        _tell(context, connection, rows, partial(messages.alert, base_url=context.settings.base_url, worse=worse))


def _alerts_due(now: float) -> ColumnElement[bool]:
    """An alert waits for an apply that may be running, and for versions that a poll missed, which may add to it."""
    jobs = store.jobs.table.c
    first_try = (jobs.due_at.is_not(None), jobs.failures == 0, jobs.attempts <= 1)
    catching_up = select(jobs.subject).where(jobs.priority == int(Priority.CHANGE), jobs.kind == "history", *first_try)
    return (_F.notice == ALERT) & (func.coalesce(_F.held_until, 0) <= now) & _F.workspace_id.not_in(catching_up)


def announce_released(context: Context, connection: Connection) -> None:
    """What a silence held back."""
    released = _alerts_due(context.now()) & ~_F.silenced
    if (connection.scalar(select(func.count(_F.workspace_id.distinct())).where(released)) or 0) > _MOST_TOLD_APART:
        _leave_to_summaries(connection, released)
    announce_alerts(context, connection)


def announce_held(context: Context) -> None:
    """Alerts that had to wait, and still stand."""
    with context.database.read() as connection:
        if not connection.scalar(select(_F.rule).where(_alerts_due(context.now()), ~_F.silenced).limit(1)):
            return
    with context.database.write() as connection:
        announce_alerts(context, connection)


def hold_while_locked(context: Context, connection: Connection, locked_ids: Collection[str]) -> None:
    """A lock file shows that the apply goes on. One that is hours old was left behind."""
    now = context.now()
    held = (_F.notice == ALERT, _F.held_until.is_not(None), _F.opened_at > now - _LONGEST_APPLY)
    if locked := set(connection.scalars(select(_F.workspace_id).where(*held))).intersection(locked_ids):
        until = now + max(context.settings.settle_seconds, 2 * context.settings.poll_interval)
        connection.execute(
            update(store.findings.table).where(*held, _F.workspace_id.in_(locked)).values(held_until=until)
        )


def announce_summaries(context: Context) -> None:
    """One message for a source's first scan, once the scan is over; and later for whatever would be a flood."""
    with context.database.read() as connection:
        owed = set(connection.scalars(select(_F.notice).distinct().where(_F.notice > "", ~_F.silenced)))
        rows = connection.execute(
            select(store.sources.table).where(store.sources.table.c.first_listed_at.is_not(None))
        ).all()
        due = [
            row
            for row in rows
            if (row.summarised_at is None or summary_notice(row.name) in owed)
            and _scan_is_over(context, connection, row)
        ]
    for source in queries.sources(context.database, [row.name for row in due]) if due else ():
        with context.database.write() as connection:
            _summarise(context, connection, source)


def _scan_is_over(context: Context, connection: Connection, source: Any) -> bool:
    jobs = store.jobs.table.c
    owed = [jobs.source == source.name, jobs.quiet, jobs.due_at.is_not(None), jobs.failures < 3]
    if context.now() - source.first_listed_at > _SUMMARY_PATIENCE:
        owed.append(jobs.kind != "history")
    elif source.succeeded_at is None:
        return False
    return not connection.scalar(select(func.count()).where(*owed))


def _summarise(context: Context, connection: Connection, source: SourceStatus) -> None:
    this = store.sources.table.c.name == source.name
    first = connection.scalar(select(store.sources.table.c.summarised_at).where(this)) is None
    connection.execute(update(store.sources.table).where(this).values(summarised_at=context.now()))
    owed = _F.notice == summary_notice(source.name)
    ended = owed & _F.ended_at.is_not(None)
    announce_ends(context, connection, _waiting(connection, ended), "The settings or tfknot's version changed.")
    connection.execute(update(store.findings.table).where(ended).values(notice=None))
    rows = _waiting(connection, owed)
    always = [DEFAULT_DESTINATION] if first and (source.workspaces or source.unreadable_objects) else []
    write = partial(messages.summary, source, base_url=context.settings.base_url, first=first, total=len(rows))
    _tell(context, connection, rows, write, always)


def summarise_again(connection: Connection) -> None:
    """Owe each source's first summary once more, with what was meant for the default destination."""
    _leave_to_summaries(connection, _F.ended_at.is_(None) & _F.threads.contains(json.dumps(DEFAULT_DESTINATION)))
    connection.execute(update(store.sources.table).values(summarised_at=None))


def _leave_to_summaries(connection: Connection, which: ColumnElement[bool]) -> None:
    workspaces = store.workspaces.table.c
    notice = select(summary_notice("") + workspaces.source).where(workspaces.id == _F.workspace_id).scalar_subquery()
    connection.execute(update(store.findings.table).where(which).values(notice=notice))


def announce_digest(context: Context) -> None:
    """Once a day, and only if there is something in it."""
    if not (at := context.settings.digest_time):
        return
    now = moment(context.now())
    due = datetime.combine(now.astimezone(at.tzinfo or UTC).date(), at, at.tzinfo or UTC)
    due -= timedelta(days=due > now)
    with context.database.read() as connection:
        if tallies.last_run(connection, DIGEST) >= due.timestamp():
            return
    with context.database.write() as connection:
        rows = _waiting(connection, _F.notice == DIGEST)
        _tell(context, connection, rows, partial(messages.digest, base_url=context.settings.base_url))
        tallies.record_run(connection, DIGEST, now.timestamp())


def _waiting(connection: Connection, notice: ColumnElement[bool]) -> Sequence[Any]:
    return connection.execute(queries.tracked_findings().where(notice, ~_F.silenced)).all()


def _tell(
    context: Context,
    connection: Connection,
    rows: Sequence[Any],
    write: Callable[[list[TrackedFinding]], messages.Message],
    always: Sequence[str] = (),
) -> None:
    thread = uuid.uuid4().hex
    by_destination: dict[str, list[TrackedFinding]] = {destination: [] for destination in always}
    told = []
    for row in rows:
        finding = queries.as_tracked(row)
        targets = destinations(context.settings, finding)
        for destination in targets:
            by_destination.setdefault(destination, []).append(finding)
        # Whoever heard of a finding hears of its end, also when a rise in severity took another route.
        threads = json.loads(row.threads) | dict.fromkeys(targets, thread)
        stored = {column.name: row._mapping[column.name] for column in _F}
        told.append(stored | {"notice": None, "told": row.severity, "threads": json.dumps(threads)})
    for destination, findings in by_destination.items():
        post(connection, destination, thread, write(findings), context.now())
    upsert(connection, store.findings.table, told)
