import json
import time

import pytest

from tests.workers import samples
from tests.workers.harness import DAY
from tests.workers.samples import KEY, healthy, identity
from tests.workers.stand_ins import DENIED, s3_error
from tfknot_service.demo.files import DemoResource, plan
from tfknot_workers import db
from tfknot_workers.db import queries

BUCKET = {"name": "main", "url": "s3://states"}
EDGE_BUDGET = {"edges": 10_000, "cross_alias_edges": None, "worst_case_seconds": None, "jump_factor": None}


def test_backfill_reads_the_newest_versions_up_to_its_limit(watch, s3):
    same_second = time.time() - 100
    for serial in range(1, 8):
        s3.put(KEY, healthy(serial), at=same_second)
        s3.put(f"{KEY}.tflock", b"{}")
    harness = watch(sources=[BUCKET | {"backfill_versions": 3}])
    harness.run()
    assert harness.serials(KEY) == [4, 5, 6, 7]
    read = [request.query.get("versionId") for request in s3.seen("get")]
    assert read == [None, *(version.id for version in s3.objects[KEY][1:4])]


def test_versions_written_between_polls_are_each_recorded_once(watch, s3):
    s3.put(KEY, healthy(1))
    harness = watch(sources=[BUCKET | {"backfill_versions": 0}])
    harness.run()
    for body in (healthy(2), b"damaged", healthy(3), healthy(3), healthy(4)):
        s3.put(KEY, body)
    harness.run()
    s3.put(KEY, healthy(4), at=time.time() + 2)
    harness.run()
    s3.put(KEY, healthy(5))
    harness.run()
    assert harness.serials(KEY) == [1, 2, 3, 4, 5]


def test_a_backfill_that_is_interrupted_goes_on_where_it_was(watch, s3):
    for serial in range(1, 6):
        s3.put(KEY, healthy(serial))
    failing = s3.objects[KEY][3].id
    s3.interfere = lambda request, _: request.query.get("versionId") == failing and s3_error(400, "Odd")
    harness = watch(sources=[BUCKET])
    harness.run()
    assert harness.serials(KEY) == [3, 4, 5]
    s3.interfere = lambda *_: None
    harness.skip_waits()
    harness.run()
    assert harness.serials(KEY) == [1, 2, 3, 4, 5]


def test_without_leave_to_list_versions_the_current_state_is_still_watched(watch, s3):
    s3.interfere = lambda request, _: request.kind == "versions" and DENIED
    s3.put(KEY, healthy(1))
    s3.put(KEY, healthy(2))
    harness = watch(sources=[BUCKET])
    harness.run()
    assert (harness.serials(KEY), harness.rows(db.jobs.table)) == ([2], [])


def test_removing_the_current_version_makes_the_older_one_the_latest(watch, s3):
    s3.put(KEY, healthy(1))
    s3.put(KEY, healthy(2))
    harness = watch(sources=[BUCKET])
    harness.run()
    s3.objects[KEY].pop(0)
    harness.run()
    assert (harness.serials(KEY), harness.workspace(KEY).serial) == ([2, 1], 1)


def test_backfill_gives_a_trend_on_the_first_day_and_raises_no_alert(watch, s3):
    for day in range(20):
        s3.put(KEY, identity(10 + day, day), at=time.time() - (19 - day) * 2 * DAY)
    s3.put("was-slow", samples.slow("critical"), at=time.time() - DAY)
    s3.put("was-slow", healthy(2))
    harness = watch(sources=[BUCKET], budgets=EDGE_BUDGET)
    harness.run()
    assert harness.workspace(KEY).passes_budget_at
    [summary] = harness.told()
    assert summary.startswith("First scan of main: 2 workspaces, 1 finding (1 warning)")
    assert "growth" in summary


def test_steady_growth_alerts_once_and_a_new_lineage_starts_a_new_trend(watch):
    harness = watch(budgets=EDGE_BUDGET)
    harness.run()
    for day in range(20):
        harness.days_passed = 2 * day
        harness.write(KEY, identity(10 + day, day))
    [alert] = harness.told()
    assert "Growth" in alert and "/rules/growth" in alert

    harness.write(KEY, identity(30, 1, lineage="anew"))
    assert (harness.rules(), harness.workspace(KEY).passes_budget_at) == ([], None)
    assert len(harness.serials(KEY)) == 21
    assert queries.sparklines(harness.database, [harness.workspace(KEY).id]) == {harness.workspace(KEY).id: [2790]}


def test_a_jump_is_pinned_on_its_own_apply_when_a_poll_missed_it(watch, s3):
    s3.put(KEY, identity(5, 1), at=time.time() - DAY)
    harness = watch(sources=[BUCKET], budgets=EDGE_BUDGET | {"jump_factor": 2})
    harness.run()
    harness.told()
    for serial, services in ((2, 5), (3, 30), (4, 30)):
        s3.put(KEY, identity(services, serial))
    harness.run()
    [alert] = harness.told()
    assert "serial 3" in alert.lower() and "aws_eks_pod_identity_association.this" in alert

    harness.days_passed = 10
    harness.run()
    [end] = harness.told()
    assert end.startswith("Resolved: growth")


def test_a_second_jump_does_not_resolve_the_first(watch):
    harness = watch(budgets=EDGE_BUDGET | {"jump_factor": 2})
    harness.run()
    for serial, services in enumerate((5, 25, 45)):
        harness.write(KEY, identity(services, serial))
    assert [text.split(" in ")[0] for text in harness.told()] == ["Warning: Growth"] * 2


def test_what_a_missed_apply_brought_comes_in_one_alert_that_names_it(watch, s3):
    s3.put(KEY, identity(5, 1), at=time.time() - DAY)
    harness = watch(sources=[BUCKET], budgets={})
    harness.run()
    harness.told()
    for body in (identity(5, 2), samples.slow(serial=3), samples.slow(serial=4)):
        s3.put(KEY, body)
    harness.run()
    [alert] = harness.told()
    assert "Slow plan and 1 more" in alert and "(serial 3)." in alert and "serial 4" not in alert


def test_old_history_is_thinned_and_the_latest_snapshot_always_stays(watch):
    harness = watch(full_history_days=10, retention_days=100)
    midday = 0.5 - time.time() % DAY / DAY
    for serial, day in enumerate((0, 60, 60.1, 61, 115, 115.1), start=1):
        harness.days_passed = midday + day
        harness.write(KEY, healthy(serial))
    assert harness.serials(KEY) == [3, 4, 5, 6]
    harness.days_passed = 1000
    harness.run()
    assert harness.serials(KEY) == [6]


def test_a_deleted_workspace_keeps_its_history_for_a_month(watch):
    harness = watch()
    for days, serial, expected in ((0, 1, [1]), (20, 2, [1, 2]), (60, 3, [3])):
        harness.days_passed = days
        harness.run()
        harness.write(KEY, healthy(serial))
        assert harness.serials(KEY) == expected
        (harness.folder / KEY).unlink()
        harness.run()
        assert harness.keys() == []


def test_a_configuration_that_comes_after_its_state_completes_the_latest_plan_time(watch):
    harness = watch(budgets={"plan_seconds": 300})
    harness.write(KEY, samples.network(1))
    harness.write(KEY, samples.network(2, group=False))
    harness.write("plan", samples.empty_plan(2))
    workspace = harness.workspace(KEY)
    history = queries.history(harness.database, workspace.id)
    assert [snapshot.plan_seconds_from_state for snapshot in history] == [True, False]
    assert history[-1].plan_seconds == workspace.plan_seconds == workspace.report.plan_time.estimated_seconds
    assert "plan_seconds" in [forecast.measure for forecast in workspace.forecasts]


def test_a_configuration_that_lowers_the_costliest_replacement_lowers_it_everywhere(watch):
    harness = watch(budgets={"worst_case_seconds": 600})
    first = DemoResource("terraform_data.a", keys=range(2000))
    stored = samples.state([first, DemoResource("terraform_data.b", ["terraform_data.a"], range(2000))])
    harness.write(KEY, stored)
    assert [forecast.over for forecast in harness.workspace(KEY).forecasts if "worst" in forecast.measure] == [True]
    main = 'resource "terraform_data" "a" { count = 2000 }\n'
    main += 'resource "terraform_data" "b" {\ncount = 2000\ndepends_on = [terraform_data.a]\n}'
    harness.write("app.tfplan", plan(KEY, stored, {"": main}))
    workspace = harness.workspace(KEY)
    [forecast] = (forecast for forecast in workspace.forecasts if "worst" in forecast.measure)
    [snapshot] = queries.history(harness.database, workspace.id)
    assert forecast.current == snapshot.worst_case_seconds == workspace.worst_case_seconds < 60
    assert not forecast.passes_at


@pytest.mark.parametrize(("rule", "alerts"), [("growth", 0), ("slow-plan", 1)])
def test_an_ignore_in_the_workspaces_configuration_covers_its_growth(watch, rule, alerts):
    harness = watch(budgets=EDGE_BUDGET | {"jump_factor": 2})
    harness.write(KEY, identity(5, 1))
    resources = json.loads(identity(5, 1))["resources"]
    blocks = {f'resource "{item["type"]}" "{item["name"]}" {{}}' for item in resources if "module" not in item}
    main = "\n".join(f"# tfknot:ignore {rule} Planned\n{block}" for block in blocks)
    harness.write("app.tfplan", plan(KEY, identity(5, 1), {"": main}))
    harness.write(KEY, identity(30, 2))
    assert harness.rules().count("growth") == alerts
