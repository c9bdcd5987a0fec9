import json

import pytest

from tests.workers.samples import KEY, VPC, VPC_SOURCE, empty_plan, looping_plan, network, removing_plan, state
from tfknot_connectors.backends import layout
from tfknot_service.demo import files
from tfknot_service.demo.files import DemoResource, SampleChange
from tfknot_workers.db import queries

PLAN = "acme/infra/7/default/network/default.tfplan"
OTHER_PLAN = "acme/infra/8/default/network/default.tfplan"


def plan_json():
    change = {"actions": ["update"], "before": {}, "after": {}}
    resource = {"address": VPC, "mode": "managed", "type": "aws_vpc", "name": "main", "provider_name": "aws"}
    document = {"format_version": "1.2", "terraform_version": "1.10.3", "planned_values": {}, "configuration": {}}
    return json.dumps(document | {"resource_changes": [resource | {"change": change}]}).encode()


@pytest.fixture
def harness(watch):
    harness = watch(ignore_rules=["cycle-risk", "stale-dependency"])
    harness.write(KEY, network())
    harness.told()
    return harness


def test_a_proposed_plans_findings_alert_and_leave_the_workspaces_own_alone(harness):
    before = harness.workspace(KEY).report
    harness.write(PLAN, looping_plan())
    [alert] = harness.told()
    assert alert.startswith(f"Critical: Dependency cycle in a proposed plan for {KEY}")
    assert f"Outcome: fails. In the plan {PLAN}, proposal 7." in alert
    assert (harness.plans()[PLAN].status, harness.rules(proposed=True)) == ("proposed", ["cycle"])
    assert harness.workspace(KEY).report == before


@pytest.mark.parametrize(
    ("key", "body", "ending"),
    [
        (PLAN, None, "The plan was deleted."),
        (PLAN, removing_plan(), "The latest plan no longer has it."),
        (KEY, network(2, group=False), "The plan is applied"),
        (KEY, network(1, lineage="anew"), "The plan is superseded"),
    ],
    ids=["deleted", "overwritten", "applied in steps", "state made anew"],
)
def test_a_plans_findings_end_with_it(harness, key, body, ending):
    harness.write(PLAN, looping_plan())
    harness.put(key, body) if body else (harness.folder / key).unlink()
    harness.run()
    end = harness.told()[1]
    assert end.startswith("Resolved: cycle in a proposed plan for") and ending in end
    assert harness.rules() == []


@pytest.mark.parametrize(
    "settle",
    [
        lambda harness: harness.write(PLAN, removing_plan(2)),
        lambda harness: ((harness.folder / PLAN).unlink(), harness.run()),
        lambda harness: harness.wait(31 * 86400),
    ],
    ids=["planned again", "deleted", "expired"],
)
def test_an_apply_of_something_else_resolves_no_finding_of_a_plan(harness, settle):
    harness.write(PLAN, looping_plan())
    harness.told()
    harness.write(KEY, network(2))
    assert (harness.plans()[PLAN].status, harness.rules(), harness.told()) == ("superseded", ["cycle"], [])
    settle(harness)
    assert (harness.rules(), [text.split(":")[0] for text in harness.told()]) == ([], ["Resolved"])


def test_a_new_commit_supersedes_its_own_proposal_only_and_repeats_no_alert(harness):
    harness.write("repo/0a1b2c3/network/prod.tfplan", looping_plan())
    harness.write("repo/4d5e6f7/network/prod.tfplan", looping_plan())
    harness.write(OTHER_PLAN, removing_plan())
    assert [plan.status for plan in harness.plans().values()] == ["proposed", "proposed", "superseded"]
    assert len(harness.told()) == 1

    (harness.folder / "repo/4d5e6f7/network/prod.tfplan").unlink()
    harness.run()
    assert harness.rules() == []


def test_an_unrelated_or_stale_plan_ends_nothing(harness):
    harness.write("plans/change-1.tfplan", looping_plan())
    harness.write("plans/nightly.tfplan", removing_plan())
    harness.write("plans/change-2.tfplan", removing_plan(serial=0))
    assert (harness.rules(), len(harness.told())) == (["cycle"], 1)


def test_a_plan_that_arrives_first_and_in_another_source_is_matched_later(watch, s3, tmp_path):
    sources = [{"name": "states", "url": "s3://tfknot-demo"}, {"name": "plans", "url": str(tmp_path / "plans")}]
    (tmp_path / "plans").mkdir()
    harness = watch(sources=sources)
    harness.run()
    (tmp_path / "plans" / "early").write_bytes(looping_plan())
    s3.put("a copy", network(lineage="other"))
    harness.run()
    assert harness.plans()["early"].reason == f"no watched source has its state (s3://tfknot-demo/{KEY})"
    s3.put(KEY, network())
    harness.run()
    assert harness.plans()["early"].workspace_id == harness.workspace(KEY).id
    assert "cycle" in harness.rules(proposed=True)


def test_the_key_decides_between_copies_of_a_state(harness):
    harness.write("backup/copy", network())
    harness.write(PLAN, looping_plan())
    harness.write(OTHER_PLAN, looping_plan(key="elsewhere"))
    assert harness.plans()[PLAN].workspace_id == harness.workspace(KEY).id
    assert "2 workspaces could be its own" in harness.plans()[OTHER_PLAN].reason


def test_a_plan_of_another_lineage_is_not_matched(harness):
    harness.write(PLAN, looping_plan(lineage="before"))
    assert (harness.plans()[PLAN].status, harness.told()) == ("unmatched", [])


def test_plan_json_is_matched_by_layout_or_setting_and_otherwise_says_why_not(harness):
    plan_keys = [{"plan": "ci/*/{unit}.json", "state": "{unit}/terraform.tfstate"}]
    harness.restart(sources=[{"name": "main", "url": str(harness.folder), "plan_keys": plan_keys}])
    for key in ("network/tfplan.json", "ci/pr-1/network.json", "somewhere.json"):
        harness.write(key, plan_json())
    assert [plan.status for plan in harness.plans().values()] == ["unmatched", "proposed", "proposed"]
    assert "plan_keys" in harness.plans()["somewhere.json"].reason

    harness.days_passed = 31
    harness.run()
    assert harness.plans()["network/tfplan.json"].status == "expired"


def test_a_plans_json_form_does_not_displace_its_binary(harness):
    harness.write("network/tfplan.tfplan", looping_plan())
    harness.write("network/tfplan.json", plan_json())
    assert (harness.plans()["network/tfplan.tfplan"].status, harness.rules()) == ("proposed", ["cycle"])


def test_the_configuration_of_a_plan_with_no_changes_is_kept_for_later_states(harness):
    harness.write(KEY, network(2, group=False))
    harness.write(PLAN, empty_plan(2))
    assert "configuration" in harness.workspace(KEY).report.evidence
    (harness.folder / PLAN).unlink()
    harness.run()
    harness.days_passed = 20
    harness.run()
    harness.write(KEY, network(3, group=False))
    assert harness.workspace(KEY).report.configuration_age_seconds == pytest.approx(20 * 86400, abs=600)

    harness.write(KEY, network(1, lineage="anew", group=False))
    assert harness.workspace(KEY).report.evidence == ("state",)


@pytest.mark.parametrize("deleted_first", [False, True])
def test_a_plans_configuration_is_kept_once_it_is_applied(harness, deleted_first):
    harness.write(PLAN, removing_plan())
    plan_id = harness.plans()[PLAN].id
    assert harness.workspace(KEY).report.evidence == ("state",)
    if deleted_first:
        (harness.folder / PLAN).unlink()
        harness.run()
    harness.write(KEY, network(2, group=False))
    assert "configuration" in harness.workspace(KEY).report.evidence
    assert deleted_first or queries.plan(harness.database, plan_id).status == "applied"


def test_the_configuration_of_a_plan_that_was_not_applied_is_not_kept(harness):
    harness.write(PLAN, removing_plan())
    harness.write(KEY, network(2))
    assert (harness.plans()[PLAN].status, harness.workspace(KEY).report.evidence) == ("superseded", ("state",))


def test_a_finding_that_an_apply_makes_real_is_not_called_resolved(harness):
    source = (
        f'provider "kubernetes" {{\n  host = {VPC}.id\n}}\nresource "kubernetes_namespace" "app" {{}}\n{VPC_SOURCE}'
    )
    changes = [SampleChange("kubernetes_namespace.app", "create")]
    harness.write(KEY, network(2, group=False))
    harness.write(PLAN, files.plan(KEY, network(2, group=False), {"": source}, changes))
    harness.write(KEY, state([DemoResource(VPC), DemoResource("kubernetes_namespace.app")], 3))
    assert (harness.plans()[PLAN].status, harness.rules(proposed=False)) == ("applied", ["provider-on-resource"])
    assert [text.split(":")[0] for text in harness.told()] == ["Warning", "Warning"]


def test_plans_in_the_first_scan_go_to_its_summary(watch):
    harness = watch()
    harness.put(PLAN, looping_plan())
    harness.write(KEY, network())
    [summary] = harness.told()
    assert summary.startswith("First scan") and "in a proposed plan for" in summary


@pytest.mark.parametrize(
    ("key", "proposal"),
    [
        ("plans/acme/infra/482/default/envs/2024/default.tfplan", "482"),
        ("acme/infra/12/staging/app-staging.tfplan", "12"),
        ("acme-infra-93-network.tfplan", "93"),
        ("acme-infra-network.tfplan", ""),
        ("ci/pr-17/plan.bin", "17"),
        ("layers/ns/vpc/run-1/0/plan.bin", ""),
        ("acme/infra/1234567890123456789012345678901234567890/vpc/prod.tfplan", ""),
        ("live/prod/vpc/tfplan.tfplan", ""),
    ],
)
def test_the_pull_request_is_read_from_the_key(key, proposal):
    assert layout.proposal(key) == proposal


@pytest.mark.parametrize("first", ["state", "plan", "both"])
@pytest.mark.parametrize("is_own", [True, False])
def test_plan_json_of_another_state_is_not_matched(watch, first, is_own):
    harness = watch()
    body = plan_json() if is_own else plan_json().replace(b"main", b"other")
    objects = [(KEY, network()), ("network/tfplan.json", body)]
    for key, content in objects if first == "state" else reversed(objects):
        (harness.put if first == "both" else harness.write)(key, content)
    harness.run()
    plan = harness.plans()["network/tfplan.json"]
    assert plan.workspace_id == (harness.workspace(KEY).id if is_own else None)
    assert ("other resources" in (plan.reason or "")) != is_own
