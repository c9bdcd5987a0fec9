"""The pipeline's own tests again, on PostgreSQL, which is stricter about types than SQLite."""

import pytest

from tests.service.test_metrics import *  # noqa: F403
from tests.workers.test_alerts import *  # noqa: F403
from tests.workers.test_history import *  # noqa: F403
from tests.workers.test_links import *  # noqa: F403
from tests.workers.test_plans import *  # noqa: F403
from tests.workers.test_polling import *  # noqa: F403
from tests.workers.test_releases import *  # noqa: F403


@pytest.fixture
def database_url(postgresql):
    return postgresql.new_database()
