"""What the chart renders and refuses. test_helm.py installs it."""

import json
import re
import subprocess

import pytest
import yaml

from tests.deploy.files import ALERTS, DASHBOARDS, ROOT
from tests.real.chart import EVERY_OPTION, LARGE, HelmError, helm, render
from tests.real.programs import program
from tfknot_service import pages
from tfknot_workers.settings import load_settings

PUBLIC_URL = "https://ops.example.com/knots"


@pytest.fixture(scope="module")
def everything():
    return render(LARGE | EVERY_OPTION)


@pytest.mark.parametrize("values", [{}, LARGE | EVERY_OPTION], ids=["small", "large"])
def test_the_chart_passes_strict_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=values).stdout


def test_the_values_in_the_docs_work_together():
    examples = re.findall("```yaml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    kinds = {kind for kind, _ in render(yaml.safe_load("".join(examples)))}
    assert {"ServiceMonitor", "PrometheusRule", "Ingress", "NetworkPolicy", "PodDisruptionBudget"} < kinds


def test_every_pod_gets_the_git_keys_and_a_cache():
    objects = render(LARGE | {"git": {"existingSecret": "deploy-key"}})
    for name in ("tfknot", "tfknot-worker"):
        volumes = {
            each.pop("name"): each for each in objects["Deployment", name]["spec"]["template"]["spec"]["volumes"]
        }
        assert volumes["git-keys"] == {"secret": {"secretName": "deploy-key", "defaultMode": 0o440}}
        assert volumes["git-cache"] == {"emptyDir": {"sizeLimit": "10Gi"}}


def test_every_pod_gets_the_provider_tables_where_its_settings_look():
    volume = {"persistentVolumeClaim": {"claimName": "tables"}}
    objects = render(LARGE | {"providerTables": {"volume": volume}})
    folder = yaml.safe_load(objects["ConfigMap", "tfknot"]["data"]["tfknot.yaml"])["provider_tables"]
    for name in ("tfknot", "tfknot-worker"):
        pod = objects["Deployment", name]["spec"]["template"]["spec"]
        assert {"name": "provider-tables"} | volume in pod["volumes"]
        assert {"name": "provider-tables", "mountPath": folder, "readOnly": True} in pod["containers"][0][
            "volumeMounts"
        ]


def test_the_default_is_one_pod_with_a_volume_and_a_token():
    objects = render({})
    kinds = ["ConfigMap", "Deployment", "PersistentVolumeClaim", "Secret", "Service", "ServiceAccount"]
    assert sorted(kind for kind, _ in objects) == kinds
    spec = objects["Deployment", "tfknot"]["spec"]
    assert (spec["replicas"], spec["strategy"]["type"]) == (1, "Recreate")
    assert objects["Secret", "tfknot"]["data"] != render({})["Secret", "tfknot"]["data"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"allowUnauthenticated": True, "ingress": {"enabled": True, "host": "a.example"}}, "opens the API"),
        ({"allowUnauthenticated": True, "service": {"type": "LoadBalancer"}}, "opens the API"),
        ({"config": {"allow_unauthenticated": True}}, "use allowUnauthenticated"),
        ({"config": {"receivers": [{"name": "a", "type": "apprise", "url": "pagerduty://key@a"}]}}, "in a ConfigMap"),
        ({"config": {"slack_webhook_url": "https://a.example"}}, "in existingSecret"),
        ({"config": {"passphrase": "open sesame"}}, "TFKNOT_PASSPHRASE in existingSecret"),
        ({"config": {"routes": [{"webhook_url": "https://a.example"}]}}, "would land in a ConfigMap"),
        ({"config": {"sources": [{"url": "s3://a", "passphrases": "open sesame"}]}}, "would land in a ConfigMap"),
        ({"config": {"sources": [{"url": "tfe://a.example/b", "token": "abc"}]}}, "would land in a ConfigMap"),
        ({"config": {"sources": [{"url": "gs://a", "credentials": "{}"}]}}, "would land in a ConfigMap"),
        ({"config": {"repositories": [{"url": "https://a.example/b", "token": "c"}]}}, "would land in a ConfigMap"),
        ({"config": {"module_tokens": {"a.example": "b"}}}, "would land in a ConfigMap"),
        ({"replicaCount": 2}, "cannot share SQLite"),
        ({"broker": {"existingSecret": "redis"}}, "needs database.existingSecret"),
        ({"demo": True, "config": {"sources": ["s3://a"]}}, "demo brings its own source"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"prometheusRule": {"enabled": True, "disabled": ["TfknotDow"]}}, "no alert named TfknotDow"),
        ({"replicas": 2}, "'replicas' not allowed"),
        ({"allowUnauthenticated": "no"}, "want boolean"),
    ],
)
def test_dangerous_or_mistyped_values_are_refused_with_the_cause(values, message):
    with pytest.raises(HelmError, match=message):
        render(values)


def test_the_token_can_be_dropped_on_purpose_behind_a_proxy():
    objects = render(EVERY_OPTION | {"allowUnauthenticated": True, "behindAuthenticatingProxy": True})
    assert ("Secret", "tfknot") not in objects
    assert "allow_unauthenticated: true" in objects["ConfigMap", "tfknot"]["data"]["tfknot.yaml"]


def test_settings_reach_the_product_as_they_were_written(tmp_path):
    config = {
        "sources": ["s3://a", {"url": "s3://b", "passphrases": ["${PHRASE}"]}],
        "budgets": {"edges": 20_000_000, "cross_alias_edges": None},
        "routes": [{"webhook_url": "${HOOK}"}],
        "digest_time": "08:30",
    }
    file = tmp_path / "tfknot.yaml"
    file.write_text(render(EVERY_OPTION | {"config": config})["ConfigMap", "tfknot"]["data"]["tfknot.yaml"])
    settings = load_settings(environ={"TFKNOT_CONFIG": str(file), "PHRASE": "x", "HOOK": "https://a.example"})
    assert (settings.budgets.edges, settings.budgets.cross_alias_edges) == (20_000_000, None)
    assert (settings.base_url, settings.path_prefix) == (PUBLIC_URL, "/knots")
    assert (len(settings.sources), settings.digest_time.minute) == (2, 30)


def test_a_change_of_settings_restarts_both_deployments(everything):
    changed = render(LARGE | EVERY_OPTION | {"config": {"poll_interval": 5}})
    for name in ("tfknot", "tfknot-worker"):
        before, after = (each["Deployment", name]["spec"]["template"]["metadata"] for each in (everything, changed))
        assert before["annotations"]["checksum/config"] != after["annotations"]["checksum/config"]


def test_the_ingress_routes_every_page_and_the_api_but_not_the_metrics(everything):
    paths = everything["Ingress", "tfknot"]["spec"]["rules"][0]["http"]["paths"]

    def is_routed(path):
        wanted = f"/knots{path}"
        return any(
            wanted == each["path"] or (each["pathType"] == "Prefix" and wanted.startswith(each["path"] + "/"))
            for each in paths
        )

    wanted = [route.path for router in pages.ROUTERS for route in router.routes]
    assert [path for path in [*wanted, "/api/v1/workspaces", "/docs", "/openapi.json"] if not is_routed(path)] == []
    assert not is_routed("/metrics")
    assert [each["pathType"] for each in paths if "." in each["path"]] == ["ImplementationSpecific"]


def test_an_empty_list_of_peers_admits_no_one():
    policy = render({"networkPolicy": {"enabled": True, "from": []}})["NetworkPolicy", "tfknot"]["spec"]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress"], None)


def test_dashboards_are_the_shared_files_with_this_release_s_address(everything):
    for name, dashboard in DASHBOARDS.items():
        text = everything["ConfigMap", name.replace("-", "-dashboard-")]["data"][f"{name}.json"]
        assert PUBLIC_URL in text
        assert json.loads(text.replace(PUBLIC_URL, "http://localhost:9787")) == dashboard


def test_rules_are_the_shared_file_scoped_to_this_release(everything, tmp_path):
    spec = everything["PrometheusRule", "tfknot"]["spec"]
    rules = [rule for group in spec["groups"] for rule in group["rules"]]
    assert [rule["alert"] for rule in rules] == [rule["alert"] for rule in ALERTS]
    for rule in rules:
        assert rule["expr"].count("{") == rule["expr"].count('{job="tfknot", namespace="tools"') > 0
        assert rule["annotations"]["runbook_url"] == f"{PUBLIC_URL}/runbook#{rule['alert'].lower()}"
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yaml"], check=True)


def test_an_alert_can_be_left_out_and_the_runbook_moved():
    values = {"enabled": True, "disabled": ["TfknotCriticalFinding"], "runbookUrl": "https://wiki.example/tfknot"}
    groups = render({"prometheusRule": values})["PrometheusRule", "tfknot"]["spec"]["groups"]
    links = {rule["alert"]: rule["annotations"]["runbook_url"] for group in groups for rule in group["rules"]}
    assert "TfknotCriticalFinding" not in links
    assert links["TfknotDown"] == "https://wiki.example/tfknot#tfknotdown"
