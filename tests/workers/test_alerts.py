import pytest

import tfknot
from tests.workers.samples import KEY, healthy, identity, slow, state
from tfknot.report import Finding
from tfknot_service.demo.files import DemoResource
from tfknot_workers.alerts import silences
from tfknot_workers.alerts.silences import NewSilence
from tfknot_workers.alerts.tracking import Occasion, Tracker
from tfknot_workers.db import queries
from tfknot_workers.db.findings import OWN
from tfknot_workers.db.workspaces import WorkspaceName


@pytest.fixture
def scanned(watch):
    """Makes a harness whose first scan, of one healthy workspace, is over."""

    def make(**settings):
        harness = watch(**settings)
        harness.write(KEY, healthy())
        harness.told()
        return harness

    return make


def report(harness, *findings):
    """Record findings that no small state would raise."""
    workspace = harness.workspace(KEY)
    with harness.database.write() as connection:
        tracker = Tracker(harness.context, connection, [workspace.id])
        tracker.sync(WorkspaceName(workspace.id, "main", KEY), OWN, findings, Occasion("Came.", "Went."))
        tracker.flush()
    harness.run()


def test_the_first_scan_sends_one_summary(watch):
    harness = watch()
    for number in range(20):
        harness.put(f"app-{number}", slow())
    harness.run()
    harness.run()
    [summary] = harness.told()
    assert summary.startswith("First scan of main: 20 workspaces, 20 findings (20 warning)")
    assert "And 5 more" in summary


def test_a_change_during_the_first_scan_is_not_lost_in_it(watch):
    harness = watch()
    harness.put(KEY, healthy())
    harness.poll()
    harness.work()
    harness.write(KEY, slow(serial=2))
    assert [text.split(":")[0] for text in harness.told()] == ["Warning", "First scan of main"]


def test_a_finding_alerts_when_it_appears_and_rises_and_its_end_is_told(scanned):
    harness = scanned()
    steps = [
        (slow(serial=2), ["Warning"]),
        (slow(serial=3, more=1), []),
        (slow("critical", 4), ["Now critical"]),
        (slow(serial=5), []),
        (slow("critical", 6), []),
        (healthy(7), ["Resolved"]),
        (slow(serial=8), ["Warning"]),
    ]
    for body, expected in steps:
        harness.write(KEY, body)
        assert [text.split(":")[0] for text in harness.told()] == expected


def test_a_slow_plan_does_not_flap_around_its_threshold(scanned):
    reports = (tfknot.analyze(identity(services)) for services in (60, 61))
    under, over = (report.worst_case.estimated_seconds + report.plan_time.estimated_seconds for report in reports)
    harness = scanned(slow_plan_warning_seconds=(under + over) / 2)
    for serial, (services, expected) in enumerate([(60, 0), (61, 1), (60, 0), (61, 0), (50, 1), (60, 0)], start=2):
        harness.write(KEY, identity(services, serial))
        assert len(harness.told()) == expected


def test_an_alert_says_what_why_what_to_do_and_where(scanned):
    harness = scanned(public_url="https://ops.test/knot")
    harness.write(KEY, slow(serial=2))
    [alert] = harness.told()
    for part in (
        "module.role.aws_iam_role.this",
        "aws_eks_pod_identity_association.this",
        "tokyo",
        "Why: ",
        "What to do: ",
        "(serial 2)",
        f"https://ops.test/knot/workspaces/{harness.workspace(KEY).id})",
        "https://ops.test/knot/rules/slow-plan",
    ):
        assert part in alert


def test_a_new_warning_names_the_apply_that_brought_it(scanned):
    harness = scanned()
    vpc = DemoResource("aws_vpc.main")
    harness.write(
        KEY, state([vpc, DemoResource("aws_security_group.edge", [vpc.address], create_before_destroy=True)], 2)
    )
    [alert] = harness.told()
    assert "Stale dependency" in alert and "First seen after the apply of" in alert and "(serial 2)" in alert


@pytest.mark.parametrize("finishes", [True, False])
def test_deposed_objects_alert_only_once_the_apply_is_over(scanned, finishes):
    harness = scanned()
    harness.write(KEY, state([DemoResource("aws_vpc.main", create_before_destroy=True, deposed=True)], 2))
    harness.put(f"{KEY}.tflock", b"{}")
    harness.days_passed = 1 / 24
    harness.run()
    assert (harness.rules(), harness.told()) == (["stale-dependency"], [])

    (harness.folder / f"{KEY}.tflock").unlink()
    if finishes:
        harness.put(KEY, state([DemoResource("aws_vpc.main", create_before_destroy=True)], 3))
    harness.days_passed = 2 / 24
    harness.run()
    assert len(harness.told()) == (0 if finishes else 1)


def test_deleting_a_workspace_ends_its_findings(scanned):
    harness = scanned()
    harness.write(KEY, slow(serial=2))
    (harness.folder / KEY).unlink()
    harness.run()
    assert "The workspace was deleted." in harness.told()[1]
    assert harness.rules() == []


def test_info_goes_to_one_daily_digest(scanned):
    harness = scanned()
    report(harness, *(Finding(id=f"r{n}", rule="cycle-risk", severity="info", summary=f"Risk {n}.") for n in (1, 2)))
    assert harness.told() == []
    for day, expected in ((1, 1), (1, 0), (2, 0)):
        harness.days_passed = day
        harness.run()
        assert [text.count("Risk ") for text in harness.told()] == [2] * expected
    report(harness)
    assert harness.told() == []


def test_routes_choose_channels_by_workspace_and_severity(scanned):
    routes = [
        {"min_severity": "critical", "channel": "#pager", "continue": True},
        {"workspaces": "network/*", "channel": "#network"},
    ]
    harness = scanned(routes=routes)

    def counts():
        return [len(harness.told(name)) for name in ("channel:#pager", "channel:#network", "default")]

    for key, body, expected in (
        (KEY, slow(serial=2), [0, 1, 0]),
        (KEY, slow("critical", 3), [1, 1, 0]),
        ("other", slow(), [0, 0, 1]),
        (KEY, healthy(4), [1, 1, 0]),
    ):
        harness.write(key, body)
        assert counts() == expected


def test_ignored_rules_and_thresholds_hold_for_matching_workspaces_only(scanned):
    overrides = [
        {"workspaces": "ignored", "ignore_rules": "slow-plan"},
        {"workspaces": "patient", "slow_plan_warning_seconds": 1e6},
    ]
    harness = scanned(overrides=overrides)
    for key in ("ignored", "patient", "ordinary"):
        harness.write(key, slow())
    assert [finding.workspace for finding in queries.findings(harness.database)] == ["ordinary"]
    assert (harness.workspace("ignored").report.findings, len(harness.told())) == ((), 1)


def test_tighter_settings_bring_one_summary_and_not_a_flood(watch):
    harness = watch(slow_plan_warning_seconds=1e6, slow_plan_critical_seconds=1e6)
    for key in "abc":
        harness.put(key, slow())
    harness.run()
    harness.restart(slow_plan_warning_seconds=60)
    harness.run()
    [summary] = harness.told()
    assert summary.startswith("New findings in main: 3 workspaces, 3 findings")


@pytest.mark.parametrize("ending", ["deleted", "looser settings"])
def test_many_ends_at_once_share_one_message(watch, ending):
    harness = watch(slow_plan_warning_seconds=1e-9)
    for number in range(60):
        harness.put(f"app-{number}", identity(2))
    harness.run()
    harness.told()
    if ending == "deleted":
        for path in harness.folder.iterdir():
            path.unlink()
    else:
        harness.restart(slow_plan_warning_seconds=60)
    harness.run()
    harness.run()
    [end] = harness.told()
    assert end.startswith("Resolved: 60 findings in 60 workspaces") and "app-59" in end


def test_states_that_are_copied_in_by_the_hundred_bring_one_summary(scanned):
    harness = scanned(slow_plan_warning_seconds=1e-9)
    for number in range(100):
        harness.put(f"app-{number}.tfstate", identity(2))
    harness.run()
    [summary] = harness.told()
    assert summary.startswith("Warning: 100 new findings in 100 workspaces")


def test_the_end_of_a_wide_silence_brings_one_summary(scanned):
    harness = scanned(slow_plan_warning_seconds=1e-9)
    silence = silences.create(harness.context, NewSilence(reason="migration", workspace="*", duration_seconds=3600))
    for number in range(11):
        harness.put(f"app-{number}", identity(2))
    harness.run()
    silences.delete(harness.context, silence.id)
    harness.run()
    [summary] = harness.told()
    assert summary.startswith("Warning: 11 new findings in 11 workspaces")


def test_changing_what_is_watched_brings_one_summary_and_reports_no_deletion(watch):
    harness = watch()
    for key in ("old/a", "new/a", "new/b"):
        harness.put(key, slow())
    for pattern, expected in (("old/*", "First scan of main: 1 workspace"), ("new/*", "New findings in main")):
        harness.restart(sources=[{"name": "main", "url": str(harness.folder), "include": pattern}])
        harness.run()
        [summary] = harness.told()
        assert summary.startswith(expected)
    harness.write("new/c", slow())
    assert [text.split(":")[0] for text in harness.told()] == ["Warning"]


def test_an_apply_during_an_upgrade_gets_its_own_alert(scanned):
    harness = scanned()
    harness.restart(job_timeout=700)
    harness.write(KEY, slow(serial=2))
    assert [text.split(":")[0] for text in harness.told()] == ["Warning"]


def test_a_summary_does_not_call_a_source_clear_whose_findings_went_elsewhere(watch):
    harness = watch(routes=[{"workspaces": "network/*", "channel": "#network"}])
    harness.write(KEY, slow())
    assert "no findings for this channel and 1 for others" in harness.told()[0]


@pytest.mark.parametrize("ending", ["expires", "is deleted"])
def test_a_silenced_finding_is_told_when_its_silence_ends(scanned, ending):
    harness = scanned()
    silence = silences.create(harness.context, NewSilence(reason="known", workspace="network/*", duration_seconds=3600))
    harness.write(KEY, slow(serial=2))
    harness.write("other", slow())
    assert ["other" in text for text in harness.told()] == [True]
    assert (harness.rules(silenced=True), harness.workspace(KEY).open_findings["warning"]) == (["slow-plan"], 0)

    if ending == "expires":
        harness.days_passed = 1
    else:
        silences.delete(harness.context, silence.id)
    harness.run()
    assert [KEY in text for text in harness.told()] == [True]


def test_a_finding_that_comes_and_goes_under_a_silence_is_never_told(scanned):
    harness = scanned()
    silences.create(harness.context, NewSilence(reason="migration", rule="slow-plan", duration_seconds=3600))
    harness.write(KEY, slow(serial=2))
    harness.write(KEY, healthy(3))
    harness.days_passed = 1
    harness.run()
    assert harness.told() == []
