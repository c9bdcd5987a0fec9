import pytest

from tests.workers.fixtures import aws_environment, database_url, s3, watch

pytest.register_assert_rewrite("tests.connectors.backends.contract")

from tests.connectors.backends.contract import no_own_credentials  # noqa: E402

__all__ = ["aws_environment", "database_url", "no_own_credentials", "s3", "watch"]
