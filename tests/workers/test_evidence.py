"""Weaker evidence never ends a finding, and a plan that does not belong can be kept out or taken back."""

import json
from pathlib import Path

import pytest

import tfknot
from tests.service.pages.site import Site
from tests.workers.samples import KEY, VPC, VPC_SOURCE, empty_plan, looping_plan, network, removing_plan, state
from tfknot.errors import InputError
from tfknot_service.demo import files
from tfknot_service.demo.files import DemoResource
from tfknot_workers import analyses
from tfknot_workers.jobs.matching import starts_from_like_state
from tfknot_workers.jobs.removing import withdraw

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


@pytest.mark.parametrize(
    ("key", "body", "ending"),
    [
        (PLAN, removing_plan(), "no longer has it"),
        (PLAN, None, "The plan was deleted"),
        (KEY, network(1, lineage="anew"), "the state has changed"),
    ],
    ids=["mended", "deleted", "state made anew"],
)
def test_a_damaged_plan_ends_no_finding(harness, key, body, ending):
    harness.write(PLAN, looping_plan())
    [finding] = harness.inboxes["default"][0].findings.items
    for damaged in (looping_plan()[:200], b"", b"Error: no credentials"):
        harness.write(PLAN, damaged)
    harness.wait(86400)
    assert ([text.split(":")[0] for text in harness.told()], harness.rules()) == (["Critical"], ["cycle"])
    assert harness.plans()[PLAN].status == "unreadable"
    page = Site(harness.context).client.get(finding.url.removeprefix(harness.context.settings.base_url))
    assert "Error: Cycle" in page.raise_for_status().text

    harness.put(key, body) if body else (harness.folder / key).unlink()
    harness.run()
    [resolved] = harness.told()
    assert ending in resolved and harness.rules() == []


def test_damage_to_an_older_plan_leaves_the_newer_one_proposed(harness):
    older, newer = "repo/0a1b2c3/network/prod.tfplan", "repo/4d5e6f7/network/prod.tfplan"
    harness.write(older, removing_plan())
    harness.write(newer, looping_plan())
    harness.write(older, b"")
    assert (harness.plans()[newer].status, harness.rules()) == ("proposed", ["cycle"])


def test_an_upload_of_another_lineage_is_refused(harness):
    with pytest.raises(InputError, match="its lineage is not the workspace's"):
        upload(harness, looping_plan(lineage="another"))
    assert (harness.plans(), harness.told()) == ({}, [])


def test_plan_json_of_an_unrelated_state_is_refused(harness):
    for name in ("after.plan.json", "before.plan.json"):
        with pytest.raises(InputError, match="starts from other resources"):
            upload(harness, (CASE / name).read_bytes())
    assert (harness.plans(), harness.told()) == ({}, [])


def test_every_recorded_plan_json_fits_its_own_state():
    pairs = [
        (plan, plan.with_name("terraform.tfstate")) for plan in sorted(CASE.parents[1].glob("*/*/after.plan.json"))
    ]
    fits = {
        plan.parent.name: starts_from_like_state(tfknot.read(plan), tfknot.read(stored).state)
        for plan, stored in pairs
        if stored.exists()
    }
    assert fits and [name for name, fit in fits.items() if not fit] == []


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
    client = Site(harness.context).client
    for path in (f"/plans/{plan_id}", f"/api/v1/workspaces/{harness.workspace(KEY).id}"):
        assert client.get(path).status_code == 200
    harness.write(KEY, network(3, group=False))
    assert harness.workspace(KEY).report.evidence == ("state",)


def test_withdrawing_a_plan_does_not_resolve_what_stood_before_it(harness):
    source = f'provider "kubernetes" {{\n  host = {VPC}.id\n}}\nresource "kubernetes_namespace" "app" {{}}\n'
    stored = state([DemoResource(VPC), DemoResource("kubernetes_namespace.app")], 2)
    harness.write(KEY, stored)
    harness.write(PLAN, files.plan(KEY, stored, {"": source + VPC_SOURCE}))
    harness.wait(60)
    harness.write(PLAN, files.plan(KEY, stored, {"": VPC_SOURCE + source}))
    harness.told()
    withdraw(harness.context, harness.plans()[PLAN].id)
    harness.wait(86400)
    assert harness.workspace(KEY).report.evidence == ("state",)
    assert (harness.rules(), harness.told()) == (["provider-on-resource"], [])


def test_a_configuration_from_plan_json_does_not_resolve_what_a_binary_plans_showed(harness):
    source = (
        f'provider "kubernetes" {{\n  host = {VPC}.id\n}}\nresource "kubernetes_namespace" "app" {{}}\n{VPC_SOURCE}'
    )
    stored = state([DemoResource(VPC), DemoResource("kubernetes_namespace.app")], 2)
    harness.write(KEY, stored)
    upload(harness, files.plan(KEY, stored, {"": source}))
    [alert] = harness.told()
    assert alert.startswith("Warning: Provider built from a resource")

    resources = [
        {"address": address, "mode": "managed", "type": address.split(".")[0], "name": address.split(".")[1]}
        for address in (VPC, "kubernetes_namespace.app")
    ]
    values = {
        "root_module": {"resources": [each | {"provider_name": each["type"].split("_")[0]} for each in resources]}
    }
    document = {"format_version": "1.2", "terraform_version": "1.10.3", "planned_values": values}
    document |= {"prior_state": {"values": values}, "configuration": {"root_module": {"resources": resources}}}
    upload(harness, json.dumps(document).encode())
    harness.wait(86400)
    assert harness.workspace(KEY).report.partial_evidence == ("configuration",)
    assert (harness.rules(), harness.told()) == (["provider-on-resource"], [])
