import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.builders import provider, resource, state
from tests.workers import samples
from tests.workers.samples import KEY, healthy
from tfknot_service import metrics


def in_order(labels):
    """The source and the workspace first."""
    return [labels[name] for name in sorted(labels, key=lambda name: (name not in ("source", "workspace"), name))]


def scrape(harness):
    families = text_string_to_metric_families(metrics.render(harness.context).decode())
    found = [sample for family in families for sample in family.samples]
    series = {(sample.name, *in_order(sample.labels)): sample.value for sample in found}
    assert len(series) == len(found)
    return series


def test_a_workspace_has_its_gauges_until_it_is_deleted(watch):
    harness, key = watch(budgets={"edges": 500}), 'odd "key"\\\n'
    harness.write(key, samples.identity(2))
    series = scrape(harness)
    names = ("instances", "edges", "cross_provider_edges", "cross_alias_edges", "edges_budget")
    assert [series[f"tfknot_workspace_{name}", "main", key] for name in names] == [14, 18, 12, 12, 500]
    assert 0 < series["tfknot_workspace_plan_seconds", "main", key] < 60
    assert series["tfknot_workspace_plan_budget_seconds", "main", key] == 300
    assert series["tfknot_workspace_findings", "main", key, "critical"] == 0
    (harness.folder / key).unlink()
    harness.run()
    assert not [name for name in scrape(harness) if name[0].startswith("tfknot_workspace")]


def test_the_time_of_a_refresh_goes_by_the_settings(watch):
    harness = watch(refresh_object_seconds=3, plan_parallelism=2)
    harness.write(KEY, state(resource("aws_sqs_queue.a", keys=range(8), using=provider("aws"))))
    series = scrape(harness)
    assert [series[f"tfknot_workspace_{name}", "main", KEY] for name in ("refreshed_objects", "refresh_seconds")] == [
        8,
        12,
    ]


def test_a_plans_findings_are_counted_apart_from_the_workspaces_own(watch):
    harness = watch()
    harness.put("plan", samples.looping_plan())
    harness.write(KEY, samples.network())
    series = scrape(harness)
    assert [series[f"tfknot_workspace_{name}", "main", KEY, "critical"] for name in ("findings", "plan_findings")] == [
        0,
        1,
    ]
    assert [series["tfknot_open_findings", rule] for rule in ("cycle", "data-loss")] == [1, 0]


def test_a_state_that_was_never_readable_exports_no_made_up_numbers(watch):
    harness = watch()
    harness.write(KEY, healthy()[:-9])
    assert [name[0] for name in scrape(harness) if KEY in name] == ["tfknot_workspace_unreadable"]


def test_the_watchers_health_follows_its_work(watch):
    harness = watch()
    assert scrape(harness)["tfknot_source_last_success_timestamp_seconds", "main"] == 0
    harness.poll()
    harness.put(KEY, samples.slow())
    harness.poll()
    assert (scrape(harness)["tfknot_jobs_owed",], scrape(harness)["tfknot_source_up", "main"]) == (1, 1)
    harness.work()
    series = scrape(harness)
    assert series["tfknot_jobs_total", "done"] == series["tfknot_job_duration_seconds_count",] == 1
    assert (series["tfknot_jobs_owed",], series["tfknot_alerts_undelivered",]) == (0, 1)


def test_the_manual_names_every_metric_and_no_other(watch):
    exported = set(re.findall(r"^# TYPE (\w+)", metrics.render(watch().context).decode(), re.MULTILINE))
    manual = Path(__file__).parents[2].joinpath("docs/metrics.md").read_text()
    assert exported == set(re.findall(r"^\| `(tfknot_\w+)`", manual, re.MULTILINE))
