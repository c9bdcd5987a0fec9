import re

import pytest

from tests.service.pages.site import IDENTITY, NETWORK
from tests.workers import samples
from tfknot_workers.db import queries


def test_a_state_that_was_over_budget_when_first_seen_is_not_clear_and_did_not_just_pass_it(open_site):
    site = open_site(empty=True, budgets={"edges": 10})
    site.write("iam", samples.identity(2))
    fleet, workspace = site.get("/"), site.get(site.path("iam"))
    assert re.search(r"over budget iam .* 180% Dependencies: over since \d+ \w+ or earlier", fleet.text)
    assert "Over budget. Dependencies: 18, against a budget of 10" in workspace.text
    assert "notice good" not in workspace.all("p", "class")
    assert "passed its budget" not in (fleet.text + workspace.text).lower()


def test_the_fleet_names_the_budget_of_each_figure(site):
    text = site.get("/", params={"q": IDENTITY}).text
    assert re.search(r"\d+% Dependencies across aliases Slowest replacement: passes its budget in \d+ days", text)


def test_a_jump_is_marked_on_its_own_measure_and_leads_to_the_apply(open_site, monkeypatch):
    # The time of every plan is over its budget throughout, and so is the most pressing measure.
    site = open_site(empty=True, budgets={"cross_alias_edges": 1000, "plan_seconds": 1})
    for serial, services in enumerate((2, 10, 11), start=1):
        site.write("iam", samples.identity(services, serial))
    page = site.get(site.finding("iam", "growth")[1])
    assert "Dependencies across aliases over time" in page.text and "jump" in page.all("circle", "class")
    jump = queries.history(site.context.database, site.id("iam"))[1]
    assert f"{site.path('iam')}/changes?to={jump.id}" in page.all("a", "href")

    later = site.context.now() + 30 * 86400
    monkeypatch.setattr(site.context, "now", lambda: later)
    page = site.get(site.path("iam"), params={"measure": "cross_alias_edges"})
    assert f'changes?to={jump.id}">\n    <title>Jump on' in page.response.text


def test_the_fleet_is_filtered_by_severity_and_rule(site):
    def keys(**query):
        return set(site.get("/", params=query).keys)

    assert NETWORK in keys(severity="critical") < keys(severity="warning") < keys()
    assert keys(rule="growth") == {IDENTITY} and keys(rule="growth", severity="critical") == set()
    assert site.finding(IDENTITY, "slow-plan")[0].summary in site.get("/?rule=slow-plan").text


@pytest.mark.parametrize("order", ["edges", "budget_used", "changed_at"])
def test_the_fleet_is_sorted_with_the_largest_first(site, order):
    figures = {row.key: getattr(row, order) for row in queries.fleet(site.context.database).items}
    shown = [figures[key] for key in site.get("/", params={"order": order}).keys]
    assert shown == sorted(figures.values(), reverse=True)


def test_the_metrics_count_the_workspaces_of_each_upgrade_of_the_last_week(site, monkeypatch):
    def series():
        return re.findall(
            r'^tfknot_upgrade_workspaces{outcome="fails".*upgrade="\S+ (\S+)"} (\S+)', scrape(), re.MULTILINE
        )

    def scrape():
        return site.client.get("/metrics").text

    site.post("/modules", data={"kind": "engine", "source": "terraform", "to": "1.15.5"})
    assert sorted(series()) == [("1.15.5", "1.0"), ("2.0.0", "1.0")]
    later = site.context.now() + 8 * 86400
    monkeypatch.setattr(site.context, "now", lambda: later)
    assert series() == []
