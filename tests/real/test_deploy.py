"""The Compose stack, the alert rules and the IAM policy."""

import json
import os
import subprocess

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.deploy.files import DEPLOY, ROOT
from tests.real.product import Product
from tests.real.programs import program
from tests.real.servers import Service, wait_for
from tests.workers import samples


def output(name, *arguments):
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True, env={"PATH": os.defpath})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_alert_rules_fire_and_keep_quiet_as_their_tests_say():
    assert "SUCCESS" in output("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yaml")


def test_the_stack_s_prometheus_settings_are_valid():
    assert "rules found" in output("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yaml")


def test_the_dockerfile_passes_hadolint():
    assert output("hadolint", ROOT / "Dockerfile") == ""


def test_the_compose_services_seed_and_analyse_the_sample_states(postgresql, redis, minio, tmp_path):
    services = json.loads(output("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format=json"))[
        "services"
    ]
    servers = {"TFKNOT_DATABASE_URL": postgresql.new_database(), "TFKNOT_BROKER_URL": redis.url, **minio.environment}

    def container(name):
        service = services[name]
        assert set(servers) <= set(service["environment"])
        mounted = {volume["target"]: volume["source"] for volume in service.get("volumes", ())}
        command = [mounted.get(part, part) for part in (service["entrypoint"] or ["tfknot"]) + service["command"]]
        return Product(tmp_path / name, command, service["environment"] | servers)

    def seed():
        assert container("seed").start().process.wait(60) == 0
        return len(minio.s3.list_object_versions(Bucket="tfknot-demo")["Versions"])

    assert seed() == seed()
    with container("worker") as worker, container("tfknot") as service:
        wait_for(lambda: {"cycle", "slow-plan"} <= {finding["rule"] for finding in service.items("findings")}, 60)
        wait_for(lambda: worker.execute(services["worker"]["healthcheck"]["test"][1:]) == 0)
        assert "Proposed plan" in service.request("GET", "/").text


def test_the_iam_policy_is_enough_to_watch_a_prefix_and_allows_no_more(minio, tmp_path):
    bucket = minio.new_bucket()
    for key in ("team/a.tfstate", "env:/staging/team/a.tfstate", "other/a.tfstate"):
        for serial in (1, 2):
            minio.s3.put_object(Bucket=bucket, Key=key, Body=samples.healthy(serial))
    policy = (DEPLOY / "iam/read-states.json").read_text().replace("BUCKET", bucket).replace("PREFIX", "team")

    def client(name, *keys):
        return boto3.Session(*keys, region_name="us-east-1").client(name, endpoint_url=minio.url)

    role = {"RoleArn": "arn:aws:iam::111122223333:role/tfknot", "RoleSessionName": "test", "Policy": policy}
    granted = client("sts", minio.access_key, minio.secret_key).assume_role(**role)["Credentials"]
    keys = [granted[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
    variables = dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), keys, strict=True))
    variables |= {"TFKNOT_SOURCES": f"s3://{bucket}/team", "TFKNOT_WORKERS": "1"}
    with Service(tmp_path, minio.environment | variables) as service:
        wait_for(
            lambda: [len(service.items(f"workspaces/{w['id']}/history")) for w in service.items("workspaces")] == [2, 2]
        )
    checker = Product(tmp_path, ["tfknot", "check"], minio.environment | variables | {"HOME": str(tmp_path)})
    assert checker.start().process.wait(60) == 0, checker.log.read_text()
    limited = client("s3", *keys)
    for call, key in ((limited.put_object, "team/a.tfstate"), (limited.get_object, "other/a.tfstate")):
        with pytest.raises(ClientError, match="AccessDenied"):
            call(Bucket=bucket, Key=key)
    with pytest.raises(ClientError, match="AccessDenied"):
        limited.list_objects_v2(Bucket=bucket, Prefix="other/")
