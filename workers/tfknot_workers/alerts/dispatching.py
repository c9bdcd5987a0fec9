"""Announces what is due: grouped alerts, the summary of a scan, and the daily digest."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from tfknot_workers import db
from tfknot_workers.alerts import grouping, silences
from tfknot_workers.alerts.events import Scan
from tfknot_workers.alerts.routing import Announcer
from tfknot_workers.context import Context
from tfknot_workers.db import notices, queries
from tfknot_workers.db.sources import PolledSource
from tfknot_workers.db.views import moment

# A summary waits this long for history, to be able to include growth; and for the rest of a listing that keeps failing.
_SUMMARY_PATIENCE = 300
_LONGEST_APPLY = 4 * 3600


def dispatch(context: Context) -> None:
    """Only reads when nothing is due, so it can run several times a second."""
    silences.expire(context)
    with context.database.read() as connection:
        waiting = db.notices.kinds(connection)
        alerts_are_due = _plan_alerts(context, connection) is not None
        scanned = _scanned_sources(context, connection, waiting)
        digest_is_due = _is_digest_due(context, connection)
    if alerts_are_due:
        _announce_alerts(context)
    if scanned:
        _announce_scan(context, scanned)
    if digest_is_due:
        with context.database.write() as connection:
            Announcer(context, connection).announce(db.notices.waiting(connection, [notices.DIGEST]), digest=True)
            db.tallies.record_run(connection, notices.DIGEST, context.now())
    if notices.SILENT_END in waiting:
        with context.database.write() as connection:
            Announcer(context, connection).announce(db.notices.waiting(connection, [notices.SILENT_END]))


def hold_while_locked(context: Context, connection: db.Connection, locked_ids: Collection[str]) -> None:
    """A lock file shows that the apply goes on. One that is hours old was left behind."""
    now, settings = context.now(), context.settings
    until = now + max(settings.settle_seconds, 2 * settings.poll_interval)
    db.notices.extend_holds(connection, locked_ids, now - _LONGEST_APPLY, until)


def _plan_alerts(context: Context, connection: db.Connection) -> grouping.Dispatch | None:
    """None if there is nothing to send and no group has ended."""
    now, settings = context.now(), context.settings
    waiting, groups = db.notices.alerts(connection, now), db.groups.by_cause(connection)
    if not waiting and not groups:
        return None
    when = grouping.Moment(
        now=now,
        jobs_pending=db.jobs.changes_pending(connection),
        group_wait=settings.poll_interval / 2 if settings.group_wait is None else settings.group_wait,
        group_interval=settings.group_interval or 5 * settings.poll_interval,
    )
    plan = grouping.plan(waiting, groups, when)
    return plan if plan.messages or plan.groups != groups else None


def _announce_alerts(context: Context) -> None:
    with context.database.write() as connection:
        # Planned again under the write lock, since jobs may have recorded more meanwhile.
        if not (plan := _plan_alerts(context, connection)):
            return
        findings = {each.key: each for each in db.notices.waiting(connection, [notices.ALERT, notices.ARRIVAL])}
        for message in plan.messages:
            Announcer(context, connection).announce([findings[each.key] for each in message if each.key in findings])
        db.groups.replace_all(connection, plan.groups.values())


def _scanned_sources(context: Context, connection: db.Connection, waiting: Collection[str]) -> list[PolledSource]:
    """Those whose summary is due. Sources that are scanned at the same time wait for each other, and share one."""
    sources = db.sources.get_all(connection)
    pending = [each for each in sources if each.summarised_at is None or notices.summary_of(each.name) in waiting]
    listed = [each for each in pending if each.first_listed_at is not None]
    if not listed or any(_is_being_scanned(context, connection, each) for each in sources):
        return []
    return [each for each in listed if each.succeeded_at or _is_overdue(context, each)]


def _is_being_scanned(context: Context, connection: db.Connection, source: PolledSource) -> bool:
    if source.succeeded_at is None and source.error is None and context.now() - source.polled_at < _SUMMARY_PATIENCE:
        return True
    return db.jobs.scan_pending(connection, source.name, with_history=not _is_overdue(context, source))


def _is_overdue(context: Context, source: PolledSource) -> bool:
    return source.first_listed_at is not None and context.now() - source.first_listed_at > _SUMMARY_PATIENCE


def _announce_scan(context: Context, sources: Sequence[PolledSource]) -> None:
    names = sorted(source.name for source in sources)
    statuses = queries.sources(context.database, names)
    scan = Scan(
        sources=tuple(names),
        first=any(source.summarised_at is None for source in sources),
        workspaces=sum(status.workspaces for status in statuses),
        unreadable_objects=sum(status.unreadable_objects for status in statuses),
    )
    with context.database.write() as connection:
        findings = db.notices.waiting(connection, [notices.summary_of(name) for name in names])
        Announcer(context, connection).announce(findings, scan=scan)
        db.sources.update(connection, *names, summarised_at=context.now())


def _is_digest_due(context: Context, connection: db.Connection) -> bool:
    if not (at := context.settings.digest_time):
        return False
    now, zone = moment(context.now()), at.tzinfo or UTC
    due = datetime.combine(now.astimezone(zone).date(), at, zone)
    if due > now:
        due -= timedelta(days=1)
    return db.tallies.last_run(connection, notices.DIGEST) < due.timestamp()
