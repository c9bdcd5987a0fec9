import os

import pytest

from tests.workers.harness import Harness
from tests.workers.stand_ins import S3, Slack


@pytest.fixture
def database_url():
    """None is SQLite."""


@pytest.fixture
def watch(tmp_path, database_url):
    """Makes a Harness."""
    made = []

    def make(**settings):
        made.append(Harness(tmp_path / f"watcher-{len(made)}", database_url=database_url, **settings))
        return made[-1]

    yield make
    for harness in made:
        harness.close()


@pytest.fixture
def aws_environment(monkeypatch, tmp_path):
    """Keeps the developer's own AWS settings out."""
    for name in [name for name in os.environ if name.startswith("AWS_") and name != "AWS_EC2_METADATA_DISABLED"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "tester-secret")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")


@pytest.fixture
def s3(aws_environment, monkeypatch):
    with S3() as stand_in:
        monkeypatch.setenv("AWS_ENDPOINT_URL", stand_in.url)
        yield stand_in


@pytest.fixture
def slack():
    with Slack() as stand_in:
        yield stand_in
