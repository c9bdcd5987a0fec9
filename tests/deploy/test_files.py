"""What the deployment files must agree on, with each other and with the product. tests/real runs them."""

import re
import tomllib
from itertools import combinations

import pytest
import yaml

from tests.deploy.files import ALERTS, CHART, COMPOSE, DASHBOARDS, DEPLOY, ROOT, dockerfile_stages, queries

PINNED = r"[\w./-]+:(v?\d+\.\d+|RELEASE\.\d{4})[\w.-]*"


def test_the_image_is_built_in_stages_and_runs_as_the_chart_s_user():
    build, final = dockerfile_stages()
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert dict(final)["USER"] == "{runAsUser}:{runAsGroup}".format(**values["podSecurityContext"]) != "0:0"
    assert "RUN" in dict(build)
    assert "git openssh-client" in dict(final)["RUN"]
    assert "pip" not in dict(final)["RUN"]


def test_every_image_is_pinned():
    images = re.findall("PYTHON_IMAGE=(.+)", (ROOT / "Dockerfile").read_text())
    images += [service["image"] for service in COMPOSE["services"].values() if "build" not in service]
    assert len(images) == 6
    assert [image for image in images if not re.fullmatch(PINNED, image)] == []


def test_the_chart_names_the_project_s_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_compose_publishes_on_the_loopback_address_only():
    ports = [port for service in COMPOSE["services"].values() for port in service.get("ports", ())]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_compose_mounts_the_chart_s_own_files_where_its_servers_look():
    mounts = {
        volume.split(":")[1]: (DEPLOY / volume.split(":")[0]).resolve(strict=True)
        for service in COMPOSE["services"].values()
        for volume in service.get("volumes", ())
        if volume.startswith(".")
    }
    (provider,) = yaml.safe_load((DEPLOY / "grafana/provider.yaml").read_text())["providers"]
    (rule_file,) = yaml.safe_load(mounts["/etc/prometheus/prometheus.yml"].read_text())["rule_files"]
    assert mounts[provider["options"]["path"]] == (CHART / "dashboards").resolve()
    assert mounts[f"/etc/prometheus/{rule_file}"] == (CHART / "rules/alerts.yaml").resolve()


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_can_be_provisioned_as_it_is(name):
    dashboard = DASHBOARDS[name]
    panels = dashboard["panels"]
    assert (dashboard["uid"], dashboard.get("id")) == (name, None)
    assert len({panel["id"] for panel in panels}) == len(panels)
    assert {panel["datasource"]["uid"] for panel in panels} == {"${datasource}"}
    defined = {variable["name"] for variable in dashboard["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", str(dashboard))) <= defined

    def cells(panel):
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= 24
        return {(column, row) for column in range(x, x + width) for row in range(y, y + height)}

    assert [(a["title"], b["title"]) for a, b in combinations(panels, 2) if cells(a) & cells(b)] == []


def test_rules_and_dashboards_use_only_documented_metrics():
    expressions = [rule["expr"] for rule in ALERTS] + [
        expr for each in DASHBOARDS.values() for _, expr in queries(each)
    ]
    used = {name.removesuffix("_bucket") for name in re.findall(r"tfknot_\w+", " ".join(expressions))}
    assert used <= set(re.findall(r"tfknot_\w+", (ROOT / "docs/metrics.md").read_text()))


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_an_alert_waits_has_a_runbook_and_is_tested_firing_and_quiet(rule):
    name = rule["alert"]
    assert name.startswith("Tfknot")
    assert rule["for"]
    assert rule["labels"]["severity"] in ("info", "warning", "critical")
    assert rule["annotations"]["runbook_url"].endswith(f"/runbook#{name.lower()}")
    assert f"\n## {name}\n" in (ROOT / "docs/runbook.md").read_text()
    tests = yaml.safe_load((DEPLOY / "prometheus/alerts_test.yaml").read_text())["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"] if check["alertname"] == name]
    assert {bool(check["exp_alerts"]) for check in checks} == {True, False}
