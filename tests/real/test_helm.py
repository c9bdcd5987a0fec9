"""Installs the chart on a real API server, and starts tfknot from the pods that it would run."""

from contextlib import ExitStack

import httpx2
import pytest

from tests.real.chart import EVERY_OPTION, LARGE, helm
from tests.real.cluster import start_cluster
from tests.real.product import Product
from tests.real.servers import wait_for
from tests.workers import samples

PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def release(cluster, namespace, values):
    options = ("--namespace", namespace, "--kubeconfig", cluster.kubeconfig)
    done = helm("upgrade", "--install", "tfknot", *options, values=values)
    # The API server warns of unknown fields, and of pods that its security level would refuse.
    assert done.stderr == ""


def assert_probes_pass(pod, product):
    (container,) = pod["spec"]["containers"]
    for probe in [container[name] for name in PROBES if name in container]:
        wait_for(lambda probe=probe: product.passes(probe))


def test_the_small_size_keeps_its_token_and_its_history_through_an_upgrade(cluster, tmp_path):
    (tmp_path / "states").mkdir()
    cluster.add_namespace("small")
    tokens = set()
    for serial in (1, 2):
        (tmp_path / "states/terraform.tfstate").write_bytes(samples.identity(serial, serial))
        release(cluster, "small", {"config": {"sources": [str(tmp_path / "states")], "poll_interval": serial}})
        pod = cluster.add_pod("small", "tfknot")
        with Product(tmp_path, *cluster.prepare(pod, tmp_path)) as product:
            assert_probes_pass(pod, product)
            wait_for(lambda serial=serial: product.items("workspaces")[0]["serial"] == serial)
            history = product.items(f"workspaces/{product.items('workspaces')[0]['id']}/history")
            assert [httpx2.get(product.url + path).status_code for path in ("/", "/api/v1/workspaces")] == [401, 401]
            assert product.stops_cleanly()
        tokens.add(product.environment["TFKNOT_API_TOKEN"])
    assert (len(tokens), [snapshot["serial"] for snapshot in history]) == (1, [1, 2])
    assert (tmp_path / "var/lib/tfknot/tfknot.db").exists()
    claim = next(volume["persistentVolumeClaim"] for volume in pod["spec"]["volumes"] if volume["name"] == "data")
    assert cluster.get(f"/api/v1/namespaces/small/persistentvolumeclaims/{claim['claimName']}")


def test_the_large_size_starts_all_at_once_on_an_empty_database(cluster, postgresql, redis, minio, slack, tmp_path):
    bucket = minio.new_bucket()
    minio.s3.put_object(Bucket=bucket, Key="iam.tfstate", Body=samples.slow())
    cluster.add_namespace("large")
    cluster.add_secret("large", "postgres", url=postgresql.new_database())
    cluster.add_secret("large", "redis", url=redis.url)
    cluster.add_secret("large", "own", TFKNOT_API_TOKEN="token", HOOK=slack.url, **minio.environment)
    config = {"sources": [f"s3://{bucket}"], "workers": 1, "poll_interval": 1, "routes": [{"webhook_url": "${HOOK}"}]}
    release(cluster, "large", LARGE | EVERY_OPTION | {"existingSecret": "own", "config": config})

    pods = [cluster.add_pod("large", name) for name in ("tfknot", "tfknot", "tfknot-worker", "tfknot-worker")]
    products = [Product(tmp_path / str(n), *cluster.prepare(pod, tmp_path / str(n))) for n, pod in enumerate(pods)]
    assert not products[-1].passes(pods[-1]["spec"]["containers"][0]["livenessProbe"])
    with ExitStack() as stack:
        for product in products:
            stack.callback(product.start().kill)
        for pod, product in zip(pods, products, strict=True):
            assert_probes_pass(pod, product)
        (message,) = wait_for(lambda: slack.messages)
        assert "https://ops.example.com/knots/" in str(message)
        for replica in products[:2]:
            (finding,) = replica.items("findings?rule=slow-plan")
            workspace = f"/knots/workspaces/{finding['workspace_id']}"
            for path in (
                "/knots/",
                "/knots/plans",
                "/knots/sources",
                workspace,
                f"{workspace}/findings/{finding['id']}",
            ):
                assert "</main>" in replica.request("GET", path).text
        assert products[0].execute(["tfknot", "check"]) == 0

    def selected(path, *keys):
        selector = cluster.get(path.format("namespaces/large"))["spec"]
        for key in keys:
            selector = selector[key]
        return [selector.items() <= pod["metadata"]["labels"].items() for pod in pods[1:3]]

    budget = "/apis/policy/v1/{}/poddisruptionbudgets/tfknot"
    assert selected("/api/v1/{}/services/tfknot", "selector") == [True, False]
    assert selected(budget, "selector", "matchLabels") == [True, False]
    assert selected(f"{budget}-worker", "selector", "matchLabels") == [False, True]
    assert selected("/apis/networking.k8s.io/v1/{}/networkpolicies/tfknot", "podSelector", "matchLabels") == [
        True,
        True,
    ]
    monitor = cluster.get("/apis/monitoring.coreos.com/v1/namespaces/large/servicemonitors/tfknot")["spec"]
    service = cluster.get("/api/v1/namespaces/large/services/tfknot")
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    account = cluster.get(f"/api/v1/namespaces/large/serviceaccounts/{pods[-1]['spec']['serviceAccountName']}")
    assert "eks.amazonaws.com/role-arn" in account["metadata"]["annotations"]


def test_the_demo_needs_no_other_value(cluster, tmp_path):
    cluster.add_namespace("demo")
    release(cluster, "demo", {"demo": True})
    with Product(tmp_path, *cluster.prepare(cluster.add_pod("demo", "tfknot"), tmp_path)) as product:
        assert product.items("findings")
