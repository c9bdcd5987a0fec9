"""The main job from end to end: real Terraform, MinIO, PostgreSQL, Redis, Celery and Prometheus."""

import json
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from tests.real.programs import program
from tests.real.servers import Prometheus, wait_for
from tests.real.watching import MODES, installed
from tests.workers import samples
from tests.workers.samples import KEY, SECRET
from tfknot_workers.db.database import Database
from tfknot_workers.db.schema import metadata
from tfknot_workers.settings import Settings
from tools.lab.driver import Workspace

STAGING = "env:/staging/identity/terraform.tfstate"
CONFIGURATION = """
terraform {
  backend "s3" {
    bucket                      = "%(bucket)s"
    key                         = "identity/terraform.tfstate"
    region                      = "us-east-1"
    access_key                  = "%(access_key)s"
    secret_key                  = "%(secret_key)s"
    endpoints                   = { s3 = "%(url)s" }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}

variable "size" {}

provider "null" {
  alias = "tokyo"
}

resource "null_resource" "role" {
  provider = null.tokyo
  count    = var.size
}

resource "null_resource" "association" {
  count    = var.size
  triggers = { role = null_resource.role[count.index].id }
}
"""


@pytest.mark.parametrize("mode", MODES)
def test_a_growing_workspace_is_charted_and_alerts_once(request, mode, tmp_path, minio, slack):
    bucket = minio.new_bucket()
    terraform = Workspace("terraform@1.10.3", tmp_path / "terraform")
    backend = {"bucket": bucket, "url": minio.url, "access_key": minio.access_key, "secret_key": minio.secret_key}
    terraform.write({"main.tf": CONFIGURATION % backend})
    variables = minio.environment | {
        "TFKNOT_SOURCES": f"s3://{bucket}/identity",
        "TFKNOT_SLACK_WEBHOOK_URL": f"{slack.url}/hook",
        # Low, so that the test need not wait for a plan that is really slow.
        "TFKNOT_SLOW_PLAN_WARNING_SECONDS": 0.3,
    }
    with installed(request, mode, tmp_path, variables) as tfknot:
        tfknot.start().wait_for_polls()
        with Prometheus(tmp_path, [tfknot.service.address]) as prometheus:
            terraform.must("init")
            terraform.must("workspace", "new", "staging")
            for size in (2, 5, 40, 42):
                terraform.must("apply", "-auto-approve", f"-var=size={size}")
                series = f'tfknot_workspace_cross_alias_edges{{workspace="{STAGING}"}} == {size * size}'
                wait_for(lambda series=series: prometheus.query(series))

            terraform.must("plan", "-var=size=42", "-out=nightly.tfplan")
            minio.s3.upload_file(terraform.folder / "nightly.tfplan", bucket, "identity/plans/nightly")
            path = f"/api/v1/workspaces/{tfknot.workspace(STAGING)['id']}"
            wait_for(lambda: "configuration" in tfknot.service.http.get(path).json()["report"]["evidence"])
            tfknot.wait_until_idle()

            [alert] = slack.messages
            for culprit in (
                "null_resource.role",
                "null_resource.association",
                "null.tokyo",
                STAGING,
                tfknot.service.address,
            ):
                assert culprit in json.dumps(alert)
            versions = minio.s3.list_object_versions(Bucket=bucket, Prefix=STAGING)["Versions"]
            assert len(tfknot.serials(STAGING)) == len({v["ETag"] for v in versions if v["Key"] == STAGING})
            metrics = tfknot.service.http.get("/metrics").content
            subprocess.run([program("promtool"), "check", "metrics"], input=metrics, check=True)

            minio.s3.delete_object(Bucket=bucket, Key=STAGING)
            wait_for(lambda: prometheus.query("up == 1") and not prometheus.query("tfknot_workspace_edges"))


def everything_stored(database):
    """Every value of every table, and what the compressed ones hold."""
    with database.read() as connection:
        for table in metadata.sorted_tables:
            for value in (value for row in connection.execute(select(table)) for value in row):
                yield repr(value).encode()
                with suppress(AttributeError, TypeError, zlib.error):
                    yield zlib.decompress(value.removeprefix(b"tfknot1\n"))


@pytest.mark.parametrize("mode", MODES)
def test_a_planted_secret_is_found_nowhere(request, mode, tmp_path, minio, slack):
    bucket = minio.new_bucket()
    variables = {"TFKNOT_SOURCES": f"s3://{bucket}", "TFKNOT_SLACK_WEBHOOK_URL": slack.url, "TFKNOT_LOG_LEVEL": "debug"}
    objects = {
        KEY: samples.network(),
        "slow": samples.slow(),
        "plan": samples.looping_plan(),
        "cut.tfstate": samples.healthy().partition(SECRET.encode())[0] + SECRET.encode(),
        "odd.tfstate": samples.healthy().replace(b'"serial":1', f'"serial":"{SECRET}"'.encode()),
    }
    assert all(SECRET.encode() in body for body in objects.values())
    for key, body in objects.items():
        minio.s3.put_object(Bucket=bucket, Key=key, Body=body)
    with installed(request, mode, tmp_path, minio.environment | variables) as tfknot, ExitStack() as stack:
        if tfknot.uses_celery:
            broker = stack.enter_context(request.getfixturevalue("redis").client())
            monitor = stack.enter_context(broker.monitor())
        http = tfknot.start().service.http
        workspace = tfknot.workspace(KEY)["id"]
        answers = [
            http.post(f"/api/v1/analyses?wait=60&workspace={workspace}", content=body) for body in objects.values()
        ]
        log = f"password = {SECRET}\nError: Cycle: aws_vpc.main (destroy), aws_vpc.main\n\n{SECRET}\n"
        answers.append(http.post(f"/api/v1/explanations?workspace={workspace}", content=log))
        assert [answer.json()["status"] for answer in (*answers[:3], answers[-1])] == ["done"] * 4
        wait_for(lambda: slack.texts("First scan"))
        tfknot.wait_until_idle()

        paths = ["/metrics", "/", *(f"/api/v1/{name}" for name in ("findings", "plans", "sources", "unreadable"))]
        for each in tfknot.service.items("workspaces"):
            paths += [
                f"{start}/workspaces/{each['id']}{end}"
                for start, end in (("", ""), ("/api/v1", ""), ("/api/v1", "/history"))
            ]
        places = {
            "API": b"".join(answer.content for answer in (*answers, *map(http.get, paths))),
            "Slack": json.dumps(slack.messages).encode(),
            "logs": tfknot.logs().encode(),
        }
        settings = Settings(data_dir=tmp_path / "data", database_url=tfknot.variables.get("TFKNOT_DATABASE_URL"))
        with closing(Database(settings)) as database:
            places["database"] = b"".join(everything_stored(database))
        if tfknot.uses_celery:
            broker.echo("the end")
            places["broker"] = "".join(iter(lambda: monitor.next_command()["command"], "ECHO the end")).encode()
            assert b"tfknot.run_jobs" in places["broker"]
        assert b"aws_vpc.main" in places["database"] and all(places.values())
        assert [place for place, content in places.items() if SECRET.encode() in content] == []
        assert [path for path in tmp_path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []


def test_replicas_that_migrate_postgresql_together_get_the_tables_that_the_code_uses(postgresql):
    with closing(Database(Settings(database_url=postgresql.new_database()))) as database:
        with ThreadPoolExecutor(4) as pool:
            for migration in [pool.submit(database.migrate) for _ in range(4)]:
                migration.result()
        with database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []
