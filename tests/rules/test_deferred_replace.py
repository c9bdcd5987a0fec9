"""The causes in cases/deferred-shapes are model-labelled. The plans are those of the real engines."""

import pytest

import tfknot
from tests.support.cases import block_of, case, each, findings
from tests.support.diagnostics import codes

HIDDEN_CHANGE = {"near-real-change-hidden-in-unknown": "one plan does not show that a part of an unknown value changed"}


def named(report):
    return sorted(name for finding in findings(report, "deferred-replace") for name in finding.addresses)


def shape(name, plan="after.tfplan"):
    return tfknot.analyze(case(f"deferred-shapes/{name}") / plan)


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


@each("deferred", lambda case: case["outcome"] in ("ok", "deferred-update"), misses=HIDDEN_CHANGE)
def test_near_misses_raise_no_critical_alarm(case):
    critical = {item.rule for item in tfknot.analyze(case / "after.tfplan").findings if item.reaches("critical")}
    # One case asks for the replacement of a log group.
    assert critical <= {"data-loss"}


def test_in_place_noise_is_mentioned():
    report = tfknot.analyze(case("deferred/default-tags-policy-documents") / "after.tfplan")
    assert "deferred-update" in codes(report)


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


@each("deferred-shapes")
def test_exactly_the_replacements_with_no_other_cause_are_named(case):
    assert named(tfknot.analyze(case / "after.tfplan")) == case["replaced_by_deferral"]


@each("deferred-shapes")
def test_plan_json_names_the_same_unless_it_hides_which_attribute_triggers(case):
    expected = [name for name in case["replaced_by_deferral"] if name != "terraform_data.triggered_by_ids"]
    assert named(tfknot.analyze(case / "after.plan.json")) == expected


@each("deferred-shapes", lambda case: case["replaced_by_deferral"])
def test_a_chain_has_no_gaps(case):
    (finding,) = findings(tfknot.analyze(case / "after.tfplan"), "deferred-replace")
    reached = set()
    for link in finding.chain:
        assert block_of(link.source) in reached or link.reason.startswith("a change to")
        reached.add(block_of(link.target))
    assert set(map(block_of, finding.addresses)) <= reached


def test_the_first_fix_takes_away_every_line_that_defers_the_read():
    (finding,) = findings(shape("two-lines"), "deferred-replace")
    assert sorted(finding.fixes[0].addresses) == ["module.outer", "module.outer.module.app"]


def test_a_block_that_left_the_configuration_is_named_as_the_trigger():
    (finding,) = findings(shape("removed-trigger"), "deferred-replace")
    assert finding.chain[0].source == "module.base.terraform_data.old"


def test_a_failed_for_each_is_laid_at_the_module_call():
    (finding,) = findings(shape("module-for-each-fails"), "deferred-replace")
    assert "The plan failed: the count or for_each of module.cell is unknown" in finding.summary
    assert finding.fixes[-1].commands == ("tofu apply -target=terraform_data.settings", "tofu apply")


@pytest.mark.parametrize("plan", ["after.tfplan", "after.plan.json"])
def test_a_failed_count_is_found_behind_a_local(plan):
    (finding,) = findings(shape("count-through-local-fails", plan), "deferred-replace")
    assert "the count or for_each of module.a.terraform_data.disk is unknown" in finding.summary


def test_a_plan_that_failed_for_another_reason_blames_no_for_each():
    (finding,) = findings(shape("prevent-destroy"), "deferred-replace")
    assert "The plan failed" not in finding.summary


@pytest.mark.parametrize("plan", ["before.tfplan", "after.tfplan"])
def test_an_argument_of_the_read_itself_stays_known(plan):
    assert not shape("known-argument", plan).findings


@pytest.mark.parametrize("name", ["needed-value-really-changes", "needed-upstream-replaced"])
def test_a_read_of_what_really_changes_is_not_called_needless_nor_hurried(name):
    (finding,) = findings(tfknot.analyze(case(f"deferred/{name}") / "after.tfplan"), "deferred-replace")
    assert "may well be needed" in finding.summary
    assert "loosen-read" not in [fix.kind for fix in finding.fixes]
