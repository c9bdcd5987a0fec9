"""Whether each source is really being watched, for the API, the pages and the metrics alike."""

from msgspec import structs

from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db import queries
from tfknot_workers.db.views import SourceHealth, SourceStatus

_MISSED_POLLS = 3


def sources(context: Context) -> list[SourceStatus]:
    statuses = queries.sources(context.database, [source.name for source in context.settings.sources])
    with context.database.read() as connection:
        unreadable = {each.name for each in statuses if each.unreadable_objects}
        unreadable = {name for name in unreadable if not db.objects.any_readable(connection, name)}
    return [structs.replace(each, status=_status(context, each, each.name in unreadable)) for each in statuses]


def empty_sources(context: Context, statuses: list[SourceStatus]) -> list[str]:
    """Those that answer, and hold neither a state nor a plan."""
    idle = [each.name for each in statuses if each.status == "ok" and not (each.workspaces or each.owed_jobs)]
    with context.database.read() as connection:
        return [name for name in idle if not db.objects.any_readable(connection, name)]


def _status(context: Context, source: SourceStatus, nothing_readable: bool) -> SourceHealth:
    if source.error:
        return "failing"
    if not source.succeeded_at:
        return "waiting"
    # A replica that takes over first waits for the lease.
    patience = _MISSED_POLLS * (context.settings.poll_interval + (source.poll_seconds or 0))
    if context.now() - source.succeeded_at.timestamp() > patience + context.settings.lease_seconds:
        return "stale"
    return "unreadable" if nothing_readable else "ok"
