"""The pipeline's own tests again, on PostgreSQL, which is stricter about types than SQLite."""

import psycopg
import pytest

from tests.service.test_metrics import *  # noqa: F403
from tests.workers.test_alerts import *  # noqa: F403
from tests.workers.test_history import *  # noqa: F403
from tests.workers.test_links import *  # noqa: F403
from tests.workers.test_plans import *  # noqa: F403
from tests.workers.test_polling import *  # noqa: F403
from tests.workers.test_releases import *  # noqa: F403


@pytest.fixture(scope="module")
def shared_database(postgresql):
    return postgresql.new_database()


@pytest.fixture
def database_url(shared_database):
    """A new database for each test would take hundreds of files to copy and to delete."""
    with psycopg.connect(shared_database) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return shared_database
