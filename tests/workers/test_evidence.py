"""Weaker evidence never ends a finding, and a plan that does not belong can be kept out or taken back."""

from pathlib import Path

import pytest

from tests.pages.site import Site
from tests.workers.samples import KEY, empty_plan, looping_plan, network, removing_plan
from tfknot.errors import InputError
from tfknot_workers import analyses
from tfknot_workers.jobs.withdrawing import withdraw

CASE = Path(__file__).parents[1] / "cases/cycles/cbd-dependent-removed-base-replaced"
PLAN = "acme/infra/7/default/network/default.tfplan"


def upload(harness, body):
    analysis_id = analyses.of_upload(harness.context, body, harness.workspace(KEY).id)
    harness.run()
    return analysis_id


@pytest.fixture
def harness(watch):
    harness = watch(ignore_rules=["cycle-risk", "stale-dependency"])
    harness.write(KEY, network())
    harness.told()
    return harness


@pytest.mark.parametrize("way", ["upload", "overwrite"])
def test_a_plans_json_form_does_not_resolve_what_its_binary_showed(harness, way):
    harness.write(KEY, (CASE / "terraform.tfstate").read_bytes())
    for name in ("after.tfplan", "after.plan.json"):
        body = (CASE / name).read_bytes()
        upload(harness, body) if way == "upload" else harness.write("network/tfplan.json", body)
    assert [plan.status for plan in harness.plans().values()].count("proposed") == 1
    harness.wait(86400)
    assert ([text.split(":")[0] for text in harness.told()], harness.rules()) == (["Critical"], ["cycle"])

    fixed = (CASE / "before.tfplan").read_bytes()
    upload(harness, fixed) if way == "upload" else harness.write("network/tfplan.json", fixed)
    assert ([text.split(":")[0] for text in harness.told()], harness.rules()) == (["Resolved"], [])


def test_an_upload_of_another_lineage_is_refused(harness):
    with pytest.raises(InputError, match="its lineage is not the workspace's"):
        upload(harness, looping_plan(lineage="another"))
    assert (harness.plans(), harness.told()) == ({}, [])


def test_withdrawing_a_plan_ends_its_findings_and_brings_back_the_one_before(harness):
    right, wrong = upload(harness, removing_plan()), upload(harness, looping_plan())
    client = Site(harness.context).client
    assert [client.delete(f"/api/v1/plans/{each}").status_code for each in (wrong, "unknown")] == [204, 404]
    harness.run()
    assert {plan.id: plan.status for plan in harness.plans().values()} == {right: "proposed", wrong: "withdrawn"}
    assert ([text.split(":")[0] for text in harness.told()], harness.rules()) == (["Critical", "Resolved"], [])


def test_a_plan_in_a_source_stays_withdrawn_until_it_changes(harness):
    harness.write(PLAN, looping_plan())
    withdraw(harness.context, harness.plans()[PLAN].id)
    harness.restart(job_timeout=700)
    harness.run()
    assert (harness.plans()[PLAN].status, harness.rules()) == ("withdrawn", [])
    assert "The plan is withdrawn" in harness.told()[0]
    harness.write(PLAN, looping_plan())
    assert harness.rules() == ["cycle"]


def test_a_withdrawn_plans_configuration_is_no_longer_kept(harness):
    harness.write(KEY, network(2, group=False))
    plan_id = upload(harness, empty_plan(2))
    assert "configuration" in harness.workspace(KEY).report.evidence
    withdraw(harness.context, plan_id)
    harness.write(KEY, network(3, group=False))
    assert harness.workspace(KEY).report.evidence == ("state",)
