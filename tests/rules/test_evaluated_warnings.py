"""Warnings that references alone would raise, and that values and the provider tables rule out."""

import msgspec
import pytest

import tfknot
from tests.support.builders import SECRET, resource, state, zipped
from tests.support.cases import findings
from tests.support.predicting import block, data, files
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


def group(*lines):
    return READ + 'resource "aws_security_group" "app" {\n' + "\n".join(lines) + "\n}\n"


def risks(source, **options):
    return findings(tfknot.analyze(source, **options), "deferred-read-risk")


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


@pytest.mark.parametrize(("clusters", "releases", "is_raised"), [(1, 1, True), (0, 1, False), (1, 0, False)])
@pytest.mark.parametrize("stored", [None, state()])
def test_a_provider_counts_only_if_its_source_and_a_user_are_on(clusters, releases, is_raised, stored):
    main = f"""
        resource "aws_eks_cluster" "main" {{ count = {clusters} }}
        provider "helm" {{ host = one(aws_eks_cluster.main[*].endpoint) }}
        module "apps" {{
          source = "./apps"
          count  = {releases}
        }}
    """
    config = zipped({"main.tf": main, "apps/main.tf": 'resource "helm_release" "app" {}'})
    report = tfknot.analyze(stored, config=config) if stored else tfknot.analyze(config)
    assert bool(findings(report, "provider-on-resource")) == is_raised


def analysed(stored, main, evidence):
    config = files(main) if evidence == "values" else tfknot.read(files(main))
    return tfknot.analyze(state(*stored), config=config, config_age_seconds=60 if evidence == "kept" else None)


@pytest.mark.parametrize("evidence", ["values", "references", "kept"])
def test_the_worst_case_follows_values_and_not_depends_on(evidence):
    on_base = ["terraform_data.base"]
    stored = [
        data("base"),
        data("waiting", depends=on_base, keys=range(40)),
        data("updated", given="id-base", depends=on_base, keys=range(3)),
        data("beyond", trigger="id-updated", depends=[*on_base, "terraform_data.updated"], keys=range(2)),
        data("replaced", trigger="id-base", depends=on_base, keys=range(5)),
    ]
    main = (
        block("base")
        + block("waiting", "count = 40", "depends_on = [terraform_data.base]")
        + block("updated", "count = 3", "input = terraform_data.base.id")
        + block("beyond", "count = 2", "triggers_replace = terraform_data.updated[0].id")
        + block("replaced", "count = 5", "triggers_replace = terraform_data.base.id")
    )
    assert tfknot.analyze(state(*stored)).worst_case.instances == 51
    assert analysed(stored, main, evidence).worst_case.replace == "terraform_data.waiting"
    fewer = main.replace("count = 40", "count = 1")
    worst = analysed([stored[0], data("waiting", depends=on_base, keys=[0]), *stored[2:]], fewer, evidence).worst_case
    assert (worst.replace, worst.instances) == ("terraform_data.base", 9)


@pytest.mark.parametrize(("evidence", "instances"), [("values", 2), ("kept", 6)])
def test_a_prediction_sees_that_only_some_instances_take_the_value(evidence, instances):
    users = data("user", depends=["terraform_data.base"], keys=range(5))
    users["instances"][0]["attributes"] = data("user", trigger="id-base")["instances"][0]["attributes"]
    main = block("base") + block(
        "user", "count = 5", "triggers_replace = count.index == 0 ? terraform_data.base.id : null"
    )
    report = analysed([data("base"), users], main, evidence)
    assert report.worst_case.instances == instances


@pytest.mark.parametrize("evidence", ["values", "references"])
@pytest.mark.parametrize(("argument", "changes"), [("triggers_replace", 1), ("input", 2)])
def test_a_risk_takes_no_replacement_for_granted_that_the_provider_rules_out(evidence, argument, changes):
    given = {"trigger" if argument == "triggers_replace" else "given": "id-base"}
    stored = [data("base", keys=[0]), data("user", depends=["terraform_data.base"], flagged=True, **given)]
    main = block("base", "count = 1") + block(
        "user", f"{argument} = one(terraform_data.base[*].id)", "lifecycle { create_before_destroy = true }"
    )
    (finding,) = findings(analysed(stored, main, evidence), "stale-dependency")
    assert len(finding.scenario) == changes
