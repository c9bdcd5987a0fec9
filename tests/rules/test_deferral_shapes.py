"""Plans that the real engines made from the configurations in cases/deferred-shapes. The causes are model-labelled."""

import pytest

import tfknot
from tests.support.builders import configuration, resource, state
from tests.support.cases import block_of, case, each, findings

READ = """
resource "aws_cloudwatch_log_group" "audit" {}
data "aws_region" "here" { depends_on = [aws_cloudwatch_log_group.audit] }
"""


def shape(name, plan="after.tfplan"):
    return tfknot.analyze(case(f"deferred-shapes/{name}") / plan)


def named(report):
    return sorted(name for finding in findings(report, "deferred-replace") for name in finding.addresses)


def risks(source, **options):
    return findings(tfknot.analyze(source, **options), "deferred-read-risk")


@each("deferred-shapes")
def test_exactly_the_replacements_with_no_other_cause_are_named(case):
    assert named(tfknot.analyze(case / "after.tfplan")) == case["replaced_by_deferral"]


@each("deferred-shapes")
def test_plan_json_names_the_same_unless_it_hides_which_attribute_triggers(case):
    expected = [name for name in case["replaced_by_deferral"] if name != "terraform_data.triggered_by_ids"]
    assert named(tfknot.analyze(case / "after.plan.json")) == expected


@each("deferred-shapes", lambda case: case["replaced_by_deferral"])
@pytest.mark.parametrize("evidence", ["before.tfplan", "after"])
def test_each_replacement_is_foreseen(case, evidence):
    warned = {name for risk in risks(case / evidence) if risk.severity == "warning" for name in risk.addresses}
    assert set(map(block_of, case["replaced_by_deferral"])) <= warned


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


def test_unknown_values_of_a_for_each_are_followed_by_field_and_fail_nothing():
    (risk,) = findings(shape("for-each-values", "before.tfplan"), "deferred-read-risk")
    assert risk.summary.endswith("and likely replace terraform_data.by_zone.")


@pytest.mark.parametrize("plan", ["before.tfplan", "after.tfplan"])
def test_an_argument_of_the_read_itself_stays_known(plan):
    assert not shape("known-argument", plan).findings


def test_plan_json_shows_a_risk_behind_a_local():
    (risk,) = findings(shape("replaced-trigger", "before.plan.json"), "deferred-read-risk")
    assert "likely replace module.app.terraform_data.disk" in risk.summary


@pytest.mark.parametrize("name", ["needed-value-really-changes", "needed-upstream-replaced"])
def test_a_read_of_what_really_changes_is_not_called_needless_nor_hurried(name):
    (finding,) = findings(tfknot.analyze(case(f"deferred/{name}") / "after.tfplan"), "deferred-replace")
    assert "may well be needed" in finding.summary
    assert "loosen-read" not in [fix.kind for fix in finding.fixes]


@pytest.mark.parametrize(
    ("kind", "body", "severity"),
    [
        ("aws_security_group", "description = data.aws_region.here.region", "warning"),
        ("aws_ecs_task_definition", "container_definitions = data.aws_region.here.region", "warning"),
        ("aws_ecr_repository", "encryption_configuration { kms_key = data.aws_region.here.region }", "warning"),
        ("aws_cloudwatch_log_group", "kms_key_id = data.aws_region.here.region", "info"),
        ("aws_instance", "user_data = data.aws_region.here.region", "info"),
        ("aws_instance", "user_data = data.aws_region.here.region\nuser_data_replace_on_change = true", "warning"),
        ("google_compute_disk", "zone = data.aws_region.here.region", "warning"),
        ("google_compute_disk", "labels = data.aws_region.here.region", "info"),
    ],
)
def test_a_risk_is_ranked_by_whether_the_argument_forces_replacement(kind, body, severity):
    (risk,) = risks(configuration(f'{READ}resource "{kind}" "user" {{\n{body}\n}}\n'))
    assert risk.severity == severity


def test_a_read_of_something_that_is_never_updated_is_no_risk():
    assert not risks(
        configuration("""
        resource "tls_private_key" "deploy" {}
        data "tls_public_key" "deploy" { private_key_pem = tls_private_key.deploy.private_key_pem }
        resource "aws_key_pair" "deploy" { public_key = data.tls_public_key.deploy.public_key_openssh }
        """)
    )


@pytest.mark.parametrize(("repetition", "age", "expected"), [("", None, 1), ("count = 0", None, 0), ("", 3600, 0)])
def test_a_block_that_the_state_lacks_counts_only_if_it_is_about_to_be_made(repetition, age, expected):
    config = configuration(f'{READ}resource "aws_sqs_queue" "new" {{\n{repetition}\nname = data.aws_region.here.id\n}}')
    stored = state(resource("aws_cloudwatch_log_group.audit"), resource("data.aws_region.here"))
    assert len(risks(stored, config=config, config_age_seconds=age)) == expected
