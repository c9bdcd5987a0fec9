"""Chores that depend on time rather than on a change in a source."""

import json

from sqlalchemy import bindparam, delete, or_, select, union

from tfknot_workers.alerts import announcing, silences
from tfknot_workers.context import Context
from tfknot_workers.jobs.removing import remove_objects
from tfknot_workers.jobs.settling import Change, settle
from tfknot_workers.logs import log
from tfknot_workers.store import tables, tallies
from tfknot_workers.store.database import in_chunks

_DAY = 86400
_EVERY = 6 * 3600
_KEEP_ANALYSES = 7 * _DAY
_KEEP_ENDED = 30 * _DAY
_W, _S, _F, _P = tables.workspaces.c, tables.snapshots.c, tables.findings.c, tables.plans.c


def keep_house(context: Context) -> None:
    """Cheap when nothing is due, so it can run every second."""
    silences.expire(context)
    announcing.announce_held(context)
    announcing.announce_summaries(context)
    announcing.announce_digest(context)
    _retire_sources(context)
    with context.database.read() as connection:
        if context.now() - tallies.last_run(connection, "tidying") < _EVERY:
            return
    _revisit(context)
    _thin_history(context)
    _forget(context)
    with context.database.write() as connection:
        tallies.record_run(connection, "tidying", context.now())


def _retire_sources(context: Context) -> None:
    """Drop sources that left the settings. The wait lets a rolling upgrade finish first."""
    columns = tables.sources.c
    names = [source.name for source in context.settings.sources]
    idle = columns.polled_at < context.now() - 3 * context.settings.poll_interval
    with context.database.read() as connection:
        retired = connection.scalars(select(columns.name).where(columns.name.not_in(names), idle)).all()
    for name in retired:
        log.info("source is no longer configured", source=name)
        with context.database.write() as connection:
            ids = connection.scalars(select(tables.objects.c.id).where(tables.objects.c.source == name)).all()
            remove_objects(context, connection, ids, None)
            connection.execute(delete(tables.sources).where(columns.name == name))


def _revisit(context: Context) -> None:
    """A trend fades, a jump grows old and a plan expires with no new snapshot."""
    forecast = or_(*(_W[f"{measure}_pass_at"].is_not(None) for measure in tables.MEASURES))
    query = union(
        select(_W.id).where(forecast, _W.deleted_at.is_(None)),
        select(_F.workspace_id).where(_F.rule == "growth", _F.ended_at.is_(None)),
        select(_P.workspace_id).where(_P.status == "proposed", _P.deleted_at.is_(None)),
    )
    busy = select(tables.jobs.c.subject).where(tables.jobs.c.kind == "history", tables.jobs.c.due_at.is_not(None))
    with context.database.read() as connection:
        ids = sorted(set(connection.scalars(query)) - set(connection.scalars(busy)))
    for chunk in in_chunks(ids, 50):
        with context.database.write() as connection:
            settle(context, connection, dict.fromkeys(chunk, Change()))


def _thin_history(context: Context) -> None:
    """Past `full_history_days` keep each day's last snapshot, and past `retention_days` only a workspace's latest."""
    now, settings = context.now(), context.settings
    old = _S.taken_at < now - min(settings.full_history_days, settings.retention_days) * _DAY
    with context.database.read() as connection:
        ids = connection.scalars(select(_S.workspace_id).distinct().where(old)).all()
    for chunk in in_chunks(ids, 50):
        query = select(_S.id, _S.workspace_id, _S.lineage, _S.taken_at).where(_S.workspace_id.in_(chunk), old)
        latest = select(_W.changed_at).where(_W.id == _S.workspace_id).scalar_subquery()
        with context.database.write() as connection:
            rows = connection.execute(query.where(_S.taken_at < latest).order_by(_S.taken_at)).all()
            recent = (row for row in rows if row.taken_at >= now - settings.retention_days * _DAY)
            kept = {(row.workspace_id, row.lineage, row.taken_at // _DAY): row.id for row in recent}
            if doomed := [{"doomed": snapshot_id} for snapshot_id in {row.id for row in rows} - set(kept.values())]:
                connection.execute(delete(tables.snapshots).where(_S.id == bindparam("doomed")), doomed)


def _forget(context: Context) -> None:
    now, outbox, analyses = context.now(), tables.outbox.c, tables.analyses.c
    long_ago = now - _KEEP_ENDED
    with context.database.write() as connection:
        deleted = select(_W.id).where(_W.deleted_at < long_ago)
        old_analyses = analyses.created_at < now - _KEEP_ANALYSES
        old_upload = _P.source.is_(None) & (_P.status != "proposed") & (_P.planned_at < long_ago)
        for table, which in (
            (tables.snapshots, _S.workspace_id.in_(deleted)),
            (tables.workspaces, _W.deleted_at < long_ago),
            (tables.findings, _F.ended_at < long_ago),
            (tables.plans, (_P.deleted_at < now - _KEEP_ANALYSES) | old_upload),
            (tables.jobs, tables.jobs.c.subject.in_(select(analyses.id).where(old_analyses))),
            (tables.analyses, old_analyses),
            (tables.outbox, outbox.refused & outbox.sent_at.is_(None) & (outbox.created_at < long_ago)),
        ):
            connection.execute(delete(table).where(which))
        # A sent message stays for as long as its thread may get a reply.
        told = connection.scalars(select(_F.threads).distinct())
        needed = {thread for threads in told for thread in json.loads(threads).values()}
        sent = set(connection.scalars(select(outbox.thread).where(outbox.sent_at < long_ago)))
        for chunk in in_chunks(sorted(sent - needed)):
            connection.execute(delete(tables.outbox).where(outbox.thread.in_(chunk), outbox.sent_at.is_not(None)))
