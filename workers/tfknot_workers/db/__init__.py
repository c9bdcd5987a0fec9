"""The database: the one record of what was seen, what is still to do and what was sent.

Each table has a module that holds its frozen records, whose fields are its columns, and its queries.
Callers pass a connection from `Database.read` or `Database.write`, and never build a statement:

    with context.database.write() as connection:
        db.jobs.enqueue(connection, [job])

`queries` and `overview` join tables for the API and the pages. Times are seconds since the epoch.
"""

from sqlalchemy import Connection as Connection

from tfknot_workers.db import (  # noqa: F401
    analyses,
    announcements,
    assignments,
    branches,
    findings,
    groups,
    jobs,
    lease,
    links,
    notices,
    objects,
    outbox,
    plans,
    repositories,
    scores,
    silences,
    snapshots,
    sources,
    tallies,
    upgrades,
    version_uses,
    workspaces,
)
