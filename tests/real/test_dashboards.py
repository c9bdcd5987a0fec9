"""Runs every dashboard query on a real Prometheus that scrapes the demo, with one replica and with two."""

import math
import re
import time
from contextlib import ExitStack

import httpx2
import pytest

from tests.deploy.files import ALERTS, DASHBOARDS, queries
from tests.real.product import demo
from tests.real.servers import Prometheus, Service, wait_for
from tests.service.pages.site import IDENTITY

QUERIES = [
    pytest.param(expr, id=f"{name}: {title}") for name in DASHBOARDS for title, expr in queries(DASHBOARDS[name])
]
VARIABLES = {"job": "tfknot", "source": "demo", "workspace": IDENTITY, "__range": "7d", "__rate_interval": "5m"}


def filled(expression):
    return re.sub(r"\$(\w+)", lambda match: VARIABLES[match[1]], expression)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """A Prometheus that scrapes one replica, and one that scrapes two."""
    folder = tmp_path_factory.mktemp
    settings = {"TFKNOT_POLL_INTERVAL": "3600"}
    with ExitStack() as stack:
        first = demo(folder("demo"), **settings)
        stack.enter_context(first)
        (data,) = (first.root / "tmp").glob("tfknot-demo-*")
        settings |= {
            "TFKNOT_DATA_DIR": data,
            "TFKNOT_SOURCES": f"[{{name: demo, url: {data}/bucket}}]",
            "TFKNOT_WORKERS": 1,
        }
        second = stack.enter_context(Service(folder("replica"), settings))
        one = stack.enter_context(Prometheus(folder("one"), [first.address]))
        two = stack.enter_context(Prometheus(folder("two"), [first.address, second.address]))

        def wait_for_scrapes(count):
            for server, targets in ((one, 1), (two, 2)):
                wait_for(lambda s=server, n=targets: len(s.query(f"sum_over_time(up[5m]) >= {count}")) == n)

        wait_for_scrapes(3)
        # Rates and durations need a job that ran while Prometheus watched.
        first.request("POST", f"/api/v1/workspaces/{first.items('workspaces')[0]['id']}/analyses?wait=30")
        wait_for_scrapes(max(float(s.query("max(sum_over_time(up[5m]))")[0]["value"][1]) for s in (one, two)) + 4)
        yield one, two


def ask(server, endpoint, **parameters):
    answer = httpx2.get(f"{server.url}/api/v1/{endpoint}", params=parameters).json()
    assert answer["status"] == "success", answer
    return answer["data"]


@pytest.mark.parametrize("expression", QUERIES)
def test_a_query_returns_data_and_the_same_with_two_replicas(servers, expression):
    query, now = filled(expression), time.time()
    one, two = (ask(server, "query", query=query, time=now)["result"] for server in servers)
    values, doubled = (sorted(float(row["value"][1]) for row in rows) for rows in (one, two))
    assert values
    assert all(map(math.isfinite, values))
    # The servers scrape at different moments, which moves rates and ages a little; it never doubles them.
    slack = (
        {"rel": 0.4} if "rate(" in query else {"abs": 10} if "time() - max" in query or "time() - (" in query else {}
    )
    assert doubled == pytest.approx(values, **slack)
    assert {frozenset(row["metric"]) for row in one} == {frozenset(row["metric"]) for row in two}
    assert ask(servers[1], "query_range", query=query, start=now - 60, end=now, step=5)["result"]


@pytest.mark.parametrize("name", DASHBOARDS)
def test_each_variable_offers_values(servers, name):
    for variable in DASHBOARDS[name]["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", filled(variable["query"])).groups()
            assert VARIABLES[variable["name"]] in ask(servers[1], f"label/{label}/values", **{"match[]": selector})


def test_of_the_alert_rules_only_those_for_the_demo_s_faults_hold(servers):
    holding = {rule["alert"]: len(rows) for rule in ALERTS if (rows := servers[1].query(rule["expr"]))}
    assert holding == {"TfknotUnreadableObjects": 1, "TfknotCriticalFinding": 1, "TfknotHarmfulProposal": 6}
