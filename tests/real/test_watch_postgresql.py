"""The pipeline's own tests again, on PostgreSQL, which is stricter about types than SQLite."""

from contextlib import closing

import pytest

from tests.service.test_metrics import *  # noqa: F403
from tests.workers.test_alerts import *  # noqa: F403
from tests.workers.test_history import *  # noqa: F403
from tests.workers.test_links import *  # noqa: F403
from tests.workers.test_plans import *  # noqa: F403
from tests.workers.test_polling import *  # noqa: F403
from tests.workers.test_releases import *  # noqa: F403
from tfknot_workers.db.database import Database
from tfknot_workers.db.schema import metadata
from tfknot_workers.settings import Settings


@pytest.fixture(scope="module")
def migrated(postgresql):
    url = postgresql.new_database()
    with closing(Database(Settings(database_url=url))) as database:
        database.migrate()
        yield url, database


@pytest.fixture
def database_url(request, postgresql, migrated):
    """Migrating takes longer than most tests do, so those that are not about it share their tables."""
    if request.function.__module__.endswith("test_releases"):
        return postgresql.new_database()
    url, database = migrated
    with database.write() as connection:
        for table in metadata.sorted_tables:
            connection.execute(table.delete())
    return url
