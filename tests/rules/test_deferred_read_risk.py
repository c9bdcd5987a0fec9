"""The causes in cases/deferred-shapes are model-labelled. The plans are those of the real engines."""

import msgspec
import pytest

import tfknot
from tests.support.builders import SECRET, configuration, resource, state, zipped
from tests.support.cases import block_of, case, each, findings
from tests.support.predicting import files
from tfknot.readers.plan.schema import PlanMessage

READ = """
variable "vpc" {
  type    = string
  default = "vpc-1"
}
variable "on" { default = false }
resource "aws_sqs_queue" "jobs" {}
data "aws_vpc" "main" { depends_on = [aws_sqs_queue.jobs] }
"""


REGION_READ = """
resource "aws_cloudwatch_log_group" "audit" {}
data "aws_region" "here" { depends_on = [aws_cloudwatch_log_group.audit] }
"""


def group(*lines):
    return READ + 'resource "aws_security_group" "app" {\n' + "\n".join(lines) + "\n}\n"


def risks(source, **options):
    return findings(tfknot.analyze(source, **options), "deferred-read-risk")


def shape(name, plan="after.tfplan"):
    return tfknot.analyze(case(f"deferred-shapes/{name}") / plan)


@each("deferred", lambda case: case["needless"] or case["outcome"] == "plan-error")
@pytest.mark.parametrize("evidence", ["before.tfplan", "before"])
def test_needless_replacements_are_foreseen(case, evidence):
    risks = [
        risk for risk in findings(tfknot.analyze(case / evidence), "deferred-read-risk") if risk.severity == "warning"
    ]
    assert len(risks) == 1
    assert set(map(block_of, [*case["needless"], *case["deferred_reads"]])) <= set(risks[0].addresses)


@each("deferred", lambda case: case["outcome"] in ("ok", "deferred-update"))
@pytest.mark.parametrize("plan", ["before.tfplan", "after.tfplan"])
def test_near_misses_warn_only_of_a_real_risk(case, plan):
    # In these two the deferred read does reach an argument that forces replacement.
    is_at_risk = case.folder.name in ("near-real-change-hidden-in-unknown", "near-replace-requested")
    assert any(finding.reaches("warning") for finding in tfknot.analyze(case / plan).findings) == is_at_risk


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


@pytest.mark.parametrize(
    ("lines", "is_raised"),
    [
        (["vpc_id = data.aws_vpc.main.id"], True),
        (["vpc_id = coalesce(var.vpc, data.aws_vpc.main.id)"], False),
        (["vpc_id = coalesce(data.aws_vpc.main.id, var.vpc)"], True),
        (["vpc_id = var.on ? data.aws_vpc.main.id : var.vpc"], False),
        (['vpc_id = terraform.workspace == "prod" ? data.aws_vpc.main.id : var.vpc'], True),
        (["vpc_id = try(var.vpc, data.aws_vpc.main.id)"], False),
        (["vpc_id = try(var.vpc.missing, data.aws_vpc.main.id)"], True),
        (["vpc_id = try(aws_sqs_queue.jobs.id, data.aws_vpc.main.id)"], False),
        (["vpc_id = nonesuch(var.vpc, data.aws_vpc.main.id)"], True),
        (["count = var.on ? 1 : 0", "vpc_id = data.aws_vpc.main.id"], False),
        (["for_each = {}", "vpc_id = data.aws_vpc.main.id"], False),
        (["lifecycle { enabled = var.on }", "vpc_id = data.aws_vpc.main.id"], False),
        (["for_each = { for k, v in { a = data.aws_vpc.main.id } : k => v if var.vpc != null }"], False),
        (["for_each = { for k, v in { a = data.aws_vpc.main.id } : v => k }"], True),
        (["count = length([data.aws_vpc.main.id])"], False),
    ],
)
def test_a_read_is_a_risk_only_where_its_result_arrives(lines, is_raised):
    source = files(group(*lines))
    assert bool(risks(source)) == is_raised
    assert bool(risks(tfknot.Artifact.from_bytes(tfknot.read(source).to_bytes()))) == is_raised


@pytest.mark.parametrize(("calls", "is_raised"), [(1, True), (0, False)])
def test_a_count_fails_only_in_a_module_that_is_on(calls, is_raised):
    call = f'module "m" {{\n source = "./m"\n count = {calls}\n vpc = data.aws_vpc.main.id\n}}'
    body = 'variable "vpc" {}\nresource "x_y" "a" { count = var.vpc == "" ? 0 : 1 }'
    assert bool(risks(zipped({"main.tf": READ + call, "m/main.tf": body}))) == is_raised


def test_variables_that_are_given_count():
    source = files(group("vpc_id = var.on ? data.aws_vpc.main.id : var.vpc"))
    assert risks(source, variables=tfknot.Variables(assignments=("on=true",)))


def test_a_damaged_file_of_variables_leaves_the_references_to_decide():
    main = group("vpc_id = coalesce(var.vpc, data.aws_vpc.main.id)")
    assert risks(zipped({"main.tf": main, "terraform.tfvars": "vpc = = 1"}))


@pytest.mark.parametrize(("value", "is_raised"), [(SECRET, False), (None, True)])
def test_a_binary_plan_is_evaluated_with_its_own_variables(value, is_raised):
    message = PlanMessage(format=3, engine_version="1.15.5")
    message.variables.add(name=b"vpc").value.msgpack = msgspec.msgpack.encode([b'"string"', value])
    stored = state(*map(resource, ("aws_sqs_queue.jobs", "data.aws_vpc.main", "aws_security_group.app")))
    plan = zipped(
        {
            "tfplan": message.SerializeToString(),
            "tfstate": stored,
            "tfconfig/modules.json": '[{"Key": "", "Dir": "."}]',
            "tfconfig/m-/main.tf": group("vpc_id = coalesce(var.vpc, data.aws_vpc.main.id)"),
        }
    )
    assert bool(risks(plan)) == is_raised
    assert SECRET.encode() not in msgspec.json.encode(tfknot.read(plan))


@each("deferred-shapes", lambda case: case["replaced_by_deferral"])
@pytest.mark.parametrize("evidence", ["before.tfplan", "after"])
def test_each_replacement_is_foreseen(case, evidence):
    warned = {name for risk in risks(case / evidence) if risk.severity == "warning" for name in risk.addresses}
    assert set(map(block_of, case["replaced_by_deferral"])) <= warned


def test_unknown_values_of_a_for_each_are_followed_by_field_and_fail_nothing():
    (risk,) = findings(shape("for-each-values", "before.tfplan"), "deferred-read-risk")
    assert risk.summary.endswith("and likely replace terraform_data.by_zone.")


def test_plan_json_shows_a_risk_behind_a_local():
    (risk,) = findings(shape("replaced-trigger", "before.plan.json"), "deferred-read-risk")
    assert "likely replace module.app.terraform_data.disk" in risk.summary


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
    (risk,) = risks(configuration(f'{REGION_READ}resource "{kind}" "user" {{\n{body}\n}}\n'))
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
    config = configuration(
        f'{REGION_READ}resource "aws_sqs_queue" "new" {{\n{repetition}\nname = data.aws_region.here.id\n}}'
    )
    stored = state(resource("aws_cloudwatch_log_group.audit"), resource("data.aws_region.here"))
    assert len(risks(stored, config=config, config_age_seconds=age)) == expected
