"""Chores that depend on time rather than on a change in a source."""

from tfknot.rules.registry import RULES_BY_ID
from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.statements import in_chunks
from tfknot_workers.jobs.predictions import remove_repository
from tfknot_workers.jobs.removing import remove_objects
from tfknot_workers.jobs.updating import WorkspaceChanged, update_workspaces
from tfknot_workers.logs import log

_DAY = 86400
_TIDY_EVERY = 6 * 3600
_RELEASES_EVERY = 3600
_KEEP_ANALYSES = 7 * _DAY
_KEEP_ENDED = 30 * _DAY
# Writes run one at a time, so a chore over the whole fleet takes many short ones.
_WORKSPACES_PER_WRITE = 50
_RULES_THAT_AGE = [rule.id for rule in RULES_BY_ID.values() if rule.changes_with_time]


def keep_house(context: Context) -> None:
    """Cheap when nothing is due, so it can run every second."""
    _retire(context)
    _look_for_releases(context)
    with context.database.read() as connection:
        if context.now() - db.tallies.last_run(connection, "tidying") < _TIDY_EVERY:
            return
    _revisit(context)
    _thin_history(context)
    _purge(context)
    with context.database.write() as connection:
        db.tallies.record_run(connection, "tidying", context.now())


def _retire(context: Context) -> None:
    """Drop the sources and repositories that left the settings. The wait lets a rolling upgrade finish first."""
    settings, a_while_ago = context.settings, context.now() - 3 * context.settings.poll_interval
    with context.database.read() as connection:
        leases = db.lease.in_use(connection)
        sources = [each.name for each in db.sources.get_all(connection) if each.polled_at < a_while_ago]
        repositories = [each.name for each in db.repositories.get_all(connection) if each.polled_at < a_while_ago]
    for name in sources:
        if not settings.source(name) and db.lease.for_source(name) not in leases:
            log.warning("removing a source and its workspaces: it has left the settings", source=name)
            with context.database.write() as connection:
                remove_objects(context, connection, db.objects.ids_in(connection, name), None)
                db.sources.remove(connection, name)
    for name in repositories:
        if not settings.repository(name) and db.lease.for_repository(name) not in leases:
            log.info("repository is no longer configured", repository=name)
            with context.database.write() as connection:
                remove_repository(context, connection, name)


def _look_for_releases(context: Context) -> None:
    if not context.settings.watch_releases:
        return
    with context.database.read() as connection:
        if context.now() - db.tallies.last_run(connection, "releases") < _RELEASES_EVERY:
            return
        packages = db.version_uses.packages(connection)
    # Until the first repository has been read there is nothing to ask for, and no reason to wait an hour.
    if packages:
        with context.database.write() as connection:
            db.jobs.enqueue(connection, [Job("releases", package, priority=Priority.BACKFILL) for package in packages])
            db.tallies.record_run(connection, "releases", context.now())


def _revisit(context: Context) -> None:
    """A trend fades, a jump grows old and a plan expires with no new snapshot."""
    with context.database.read() as connection:
        ids = db.workspaces.ids_with_forecast(connection)
        ids |= db.findings.workspaces_with_open(connection, _RULES_THAT_AGE)
        ids |= db.plans.workspaces_with_proposed(connection)
        ids |= set(db.findings.open_by_plan(connection).values())
        ids -= db.jobs.pending_subjects(connection, "history")
    for chunk in in_chunks(sorted(ids), _WORKSPACES_PER_WRITE):
        with context.database.write() as connection:
            update_workspaces(context, connection, dict.fromkeys(chunk, WorkspaceChanged()))


def _thin_history(context: Context) -> None:
    """Past `full_history_days` keep each day's last snapshot, and past `retention_days` only a workspace's latest."""
    now, settings = context.now(), context.settings
    retained_since = now - settings.retention_days * _DAY
    complete_since = max(retained_since, now - settings.full_history_days * _DAY)
    with context.database.read() as connection:
        ids = db.snapshots.workspaces_with_older(connection, complete_since)
    for chunk in in_chunks(ids, _WORKSPACES_PER_WRITE):
        with context.database.write() as connection:
            old = db.snapshots.superseded_before(connection, chunk, complete_since)
            retained = (each for each in old if each.taken_at >= retained_since)
            last_of_day = {(each.workspace_id, each.lineage, each.taken_at // _DAY): each.id for each in retained}
            db.snapshots.remove(connection, *({each.id for each in old} - set(last_of_day.values())))


def _purge(context: Context) -> None:
    long_ago, a_week_ago = context.now() - _KEEP_ENDED, context.now() - _KEEP_ANALYSES
    with context.database.write() as connection:
        db.snapshots.purge(connection, deleted_before=long_ago)
        db.workspaces.purge(connection, deleted_before=long_ago)
        db.findings.purge(connection, ended_before=long_ago)
        db.plans.purge(connection, deleted_before=a_week_ago, uploaded_before=long_ago)
        db.analyses.purge(connection, created_before=a_week_ago)
        db.upgrades.purge(connection, created_before=long_ago)
        db.scores.purge(connection, before=long_ago)
        db.version_uses.purge(connection)
        db.outbox.purge(connection, before=long_ago)
