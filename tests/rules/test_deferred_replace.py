import pytest

import tfknot
from tests.support.cases import block_of, case, each, findings
from tests.support.diagnostics import codes

HIDDEN_CHANGE = {"near-real-change-hidden-in-unknown": "one plan does not show that a part of an unknown value changed"}


@each("deferred", misses=HIDDEN_CHANGE)
@pytest.mark.parametrize("plan", ["after.tfplan", "after.plan.json"])
def test_exactly_the_replacements_caused_by_deferral_are_named(case, plan):
    report = tfknot.analyze(case / plan)
    named = [name for finding in findings(report, "deferred-replace") for name in finding.addresses]
    assert sorted(named) == sorted(case["replaced_by_deferral"])


@each("deferred")
@pytest.mark.parametrize("plan", ["after.tfplan", "after.plan.json"])
def test_exactly_the_deferred_reads_are_listed(case, plan):
    report = tfknot.analyze(case / plan)
    assert sorted(report.change.deferred_reads) == sorted(case["deferred_reads"])


@pytest.mark.parametrize("plan", ["after.tfplan", "after.plan.json"])
def test_a_replacement_that_may_hide_a_real_change_is_only_called_likely_needless(plan):
    report = tfknot.analyze(case("deferred/near-real-change-hidden-in-unknown") / plan)
    assert all("likely" in finding.summary for finding in findings(report, "deferred-replace"))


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


@each("deferred", lambda case: case["outcome"] in ("ok", "deferred-update"), misses=HIDDEN_CHANGE)
def test_near_misses_raise_no_critical_alarm(case):
    assert not [finding for finding in tfknot.analyze(case / "after.tfplan").findings if finding.reaches("critical")]


@each("deferred", lambda case: case["outcome"] in ("ok", "deferred-update"))
@pytest.mark.parametrize("plan", ["before.tfplan", "after.tfplan"])
def test_near_misses_warn_only_of_a_real_risk(case, plan):
    # In these two the deferred read does reach an argument that forces replacement.
    is_at_risk = case.folder.name in ("near-real-change-hidden-in-unknown", "near-replace-requested")
    assert any(finding.reaches("warning") for finding in tfknot.analyze(case / plan).findings) == is_at_risk


def test_in_place_noise_is_mentioned():
    report = tfknot.analyze(case("deferred/default-tags-policy-documents") / "after.tfplan")
    assert "deferred-update" in codes(report)


def test_values_are_followed_field_by_field():
    (risk,) = findings(
        tfknot.analyze(case("deferred/nested-modules-value-flow") / "before.tfplan"), "deferred-read-risk"
    )
    assert [name for name in risk.addresses if "dynamodb" in name] == [
        "module.shop.module.storage.aws_dynamodb_table.regional"
    ]


@each("deferred", lambda case: case.has("fixed"))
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
