import pytest

from tests.real.servers import MinIO, PostgreSQL, Redis
from tests.workers.fixtures import aws_environment, s3, slack, watch

__all__ = ["aws_environment", "s3", "slack", "watch"]


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with MinIO(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    with PostgreSQL(tmp_path_factory.mktemp("postgresql")) as server:
        yield server


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as server:
        yield server
