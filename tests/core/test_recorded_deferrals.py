import pytest

import tfknot
from tests.core.cases import block_of, case, each, findings


@each("deferred")
@pytest.mark.parametrize("plan", ["after.tfplan", "after.plan.json"])
def test_exactly_the_replacements_caused_by_deferral_are_named(case, plan):
    report = tfknot.analyze(case / plan)
    found = findings(report, "deferred-replace")
    assert sorted(report.change.deferred_reads) == sorted(case["deferred_reads"])
    if case.folder.name == "near-real-change-hidden-in-unknown":
        assert all("likely" in finding.summary for finding in found)
    else:
        assert sorted(name for finding in found for name in finding.addresses) == sorted(case["replaced_by_deferral"])


@each("deferred", lambda case: case["outcome"] in ("deferred-replace", "plan-error"))
def test_the_chain_runs_from_the_trigger_through_the_read(case):
    (finding,) = findings(tfknot.analyze(case / "after.tfplan"), "deferred-replace")
    assert finding.chain[0].source in case["trigger"]
    assert finding.chain[0].target in case["deferred_reads"]
    assert all(link.origin for link in finding.chain)
    assert ("The plan failed" in finding.summary) == (case["outcome"] == "plan-error")
    assert not case["needless"] or ("likely needless" in finding.summary and finding.fixes[0].simulated)


@each("deferred", lambda case: case["needless"] or case["outcome"] == "plan-error")
@pytest.mark.parametrize("evidence", ["before.tfplan", "before"])
def test_needless_replacements_are_foreseen(case, evidence):
    risks = [
        risk for risk in findings(tfknot.analyze(case / evidence), "deferred-read-risk") if risk.severity == "warning"
    ]
    assert len(risks) == 1
    assert set(map(block_of, [*case["needless"], *case["deferred_reads"]])) <= set(risks[0].addresses)


@pytest.mark.parametrize(
    "name",
    [
        "near-check-block-read",
        "near-module-input-only",
        "near-read-forces-nothing",
        "near-reference-through-local",
        "default-tags-policy-documents",
    ],
)
@pytest.mark.parametrize("plan", ["before.tfplan", "after.tfplan"])
def test_near_misses_raise_no_alarm(name, plan):
    assert not [
        finding for finding in tfknot.analyze(case(f"deferred/{name}") / plan).findings if finding.reaches("warning")
    ]


def test_in_place_noise_is_mentioned():
    report = tfknot.analyze(case("deferred/default-tags-policy-documents") / "after.tfplan")
    assert any("update in place only because" in note for note in report.notes)


def test_values_are_followed_field_by_field():
    (risk,) = findings(
        tfknot.analyze(case("deferred/nested-modules-value-flow") / "before.tfplan"), "deferred-read-risk"
    )
    assert [name for name in risk.addresses if "dynamodb" in name] == [
        "module.shop.module.storage.aws_dynamodb_table.regional"
    ]


@each("deferred", lambda case: case.has("fixed") and case["needless"] and "ignore" not in case.folder.name)
def test_mended_configurations_carry_no_risk(case):
    assert not [
        risk for risk in findings(tfknot.analyze(case / "fixed"), "deferred-read-risk") if risk.reaches("warning")
    ]


def test_a_what_if_knows_which_reads_it_defers():
    found = case("deferred/module-depends-on-region")
    report = tfknot.analyze(found / "before.tfplan", update=found["trigger"])
    assert sorted(report.change.deferred_reads) == sorted(found["deferred_reads"])


@pytest.mark.parametrize("plan", ["after.tfplan", "after.plan.json"])
def test_a_plan_tells_which_attributes_change_and_which_results_are_unknown(plan):
    changes = {
        item.block: item for item in tfknot.read(case("deferred/needed-value-really-changes") / plan).plan.changes
    }
    assert changes["aws_ssm_parameter.channel"].changed == ("insecure_value",)
    assert "value" in changes["data.aws_ssm_parameter.channel"].unknown
    assert "name" not in changes["data.aws_ssm_parameter.channel"].unknown
