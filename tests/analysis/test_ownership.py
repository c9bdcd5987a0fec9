"""Whose code a block is, and what follows for findings and fixes."""

import json

import pytest
from msgspec.structs import replace

import tfknot
from tests.support.builders import resource, state, zipped
from tests.support.cases import findings
from tfknot.analysis.findings import with_verified_fixes
from tfknot.graph.configuration.ownership import Ownership
from tfknot.render import as_markdown, as_text
from tfknot.report import Finding, Fix, Step
from tfknot.rules.rule import Fixable


def call(name, source, *lines):
    return f'module "{name}" {{\n source = "{source}"\n' + "\n".join(lines) + "\n}\n"


def manifest(**folders):
    return {
        ".terraform/modules/modules.json": json.dumps({"Modules": [{"Key": k, "Dir": v} for k, v in folders.items()]})
    }


def ownership(source):
    files = {
        "main.tf": call("ours", "./ours"),
        "ours/main.tf": call("theirs", source),
        ".terraform/modules/theirs/main.tf": call("below", "./below"),
        ".terraform/modules/theirs/below/main.tf": 'resource "x_y" "a" {}',
    }
    return Ownership(
        tfknot.read(zipped(files | manifest(**{"ours.theirs": ".terraform/modules/theirs"}))).configuration
    )


@pytest.mark.parametrize(
    "source", ["acme/vpc/aws", "git::https://example.com/m.git?ref=v1", "https://u:p?w@example.com"]
)
@pytest.mark.parametrize(
    ("address", "remote_call"),
    [
        ("x_y.a", ""),
        ("module.ours.x_y.a", ""),
        ("module.ours.module.theirs", ""),
        ("module.gone.x_y.a", ""),
        ('module.ours["a.b"].module.theirs.data.x_y.a[0]', "module.ours.module.theirs"),
        ("module.ours.module.theirs.module.below", "module.ours.module.theirs"),
        ("module.ours.module.theirs.module.below.x_y.a", "module.ours.module.theirs"),
    ],
)
def test_code_is_the_teams_down_to_the_first_remote_call(source, address, remote_call):
    assert ownership(source).remote_call(address) == remote_call


@pytest.mark.parametrize("render", [as_text, as_markdown])
def test_a_fix_for_a_modules_authors_says_so_and_comes_last(render):
    authors = ownership("acme/vpc/aws").first_remote_call(["module.ours.module.theirs.x_y.a"])
    fixes = Fix(kind="advice", summary="Inside.", for_authors_of=authors), Fix(kind="advice", summary="Outside.")
    found = Fixable(Finding(id="a", rule="cycle", severity="critical", summary="Fails."), lambda _: fixes)
    (finding,) = with_verified_fixes([found], verifier=None)
    shown = render(replace(tfknot.analyze(zipped({"main.tf": "locals {}"})), findings=(finding,))).replace("`", "")
    assert shown.index("1. Outside.") < shown.index("2. For the authors of module.ours.module.theirs: Inside.")


GUARDED = """
variable "create" { default = true }
variable "network" { default = "" }
resource "x_y" "role" { count = var.create ? 1 : 0 }
resource "x_y" "profile" {
  count = var.create ? 1 : 0
  v = [x_y.role[0].id, var.network]
  lifecycle { create_before_destroy = true }
}
"""
INSIDE = (
    resource("x_y.role", module="module.m", keys=[0], flagged=True),
    resource("x_y.profile", ["module.m.x_y.role"], module="module.m", keys=[0], flagged=True),
)


def calling(body, *lines, source="acme/role/aws", version="1.0.0", installed=None, root=""):
    if source.startswith("./"):
        return zipped({"main.tf": root + call("m", source, *lines), f"{source[2:]}/main.tf": body})
    record = {"Key": "m", "Dir": ".terraform/modules/m", "Source": source, "Version": installed or version}
    return zipped(
        {
            "main.tf": root + call("m", source, f'version = "{version}"', *lines),
            ".terraform/modules/modules.json": json.dumps({"Modules": [record]}),
            ".terraform/modules/m/main.tf": body,
        }
    )


def risks(objects, config=None, **options):
    return findings(tfknot.analyze(state(*objects), config=config, **options), "cycle-risk")


def test_a_risk_that_takes_deleting_a_block_is_reported_only_in_the_teams_own_module():
    (risk,) = risks(INSIDE, calling(GUARDED, source="./m"))
    assert risk.scenario[0] == Step("remove", "module.m.x_y.profile")
    assert not risks(INSIDE, calling(GUARDED))
    assert not risks(INSIDE, calling(GUARDED), base=calling(GUARDED))
    assert not risks(INSIDE)


@pytest.mark.parametrize(
    "inputs",
    [
        {"config": calling(GUARDED, version="2.0.0"), "base": calling(GUARDED)},
        {"config": calling(GUARDED, version="2.0.0", installed="1.0.0")},
    ],
)
def test_it_is_reported_when_the_version_changes(inputs):
    (own,), (risk,) = risks(INSIDE, calling(GUARDED, source="./m")), risks(INSIDE, **inputs)
    assert (risk.id, risk.severity) == (own.id, "info")
    assert "A later version of module.m removes module.m.x_y.profile" in risk.assumes


def test_a_block_that_left_a_remote_module_shows_a_new_version():
    assert risks([*INSIDE, resource("x_y.old", module="module.m")], calling(GUARDED))


@pytest.mark.parametrize("configured", [True, False])
def test_a_risk_to_the_teams_resource_is_set_off_at_the_call_and_told_once(configured):
    twin = GUARDED[GUARDED.index('resource "x_y" "profile"') :].replace("profile", "twin")
    config = calling(GUARDED + twin, "network = x_y.network.id", root='resource "x_y" "network" {}\n')
    stored = [resource("x_y.network", flagged=True), INSIDE[0]] + [
        resource(name, ["module.m.x_y.role", "x_y.network"], module="module.m", keys=[0], flagged=True)
        for name in ("x_y.profile", "x_y.twin")
    ]
    (risk,) = risks(stored, config if configured else None)
    assert risk.scenario == (Step("remove", "module.m"), Step("replace", "x_y.network"))


@pytest.mark.parametrize(("count", "is_raised"), [("var.create ? 1 : 0", True), ("1", False)])
def test_a_missing_flag_in_a_remote_module_counts_if_an_input_can_remove_the_object(count, is_raised):
    stored = state(resource("x_y.role", module="module.m", keys=[0]), INSIDE[1])
    report = tfknot.analyze(stored, config=calling(GUARDED.replace("var.create ? 1 : 0", count, 1)))
    assert [(finding.rule, finding.scenario) for finding in report.findings] == is_raised * [
        ("stale-dependency", (Step("remove", "module.m.x_y.role[0]"),))
    ]


READING = """
resource "aws_sqs_queue" "jobs" {}
data "aws_vpc" "main" { depends_on = [aws_sqs_queue.jobs] }
resource "aws_security_group" "inner" { vpc_id = data.aws_vpc.main.id }
output "vpc" { value = data.aws_vpc.main.id }
"""
OUTER = 'resource "aws_security_group" "outer" { vpc_id = module.m.vpc }\n'


@pytest.mark.parametrize(
    ("inputs", "severities"),
    [
        ({"source": calling(READING, source="./m")}, ["warning"]),
        ({"source": calling(READING)}, []),
        ({"source": calling(READING, root=OUTER)}, ["warning"]),
        ({"source": calling(READING, version="2.0.0"), "base": calling(READING)}, ["info"]),
    ],
)
def test_a_read_that_a_remote_module_defers_counts_where_the_team_is_harmed_or_upgrades(inputs, severities):
    assert [risk.severity for risk in findings(tfknot.analyze(**inputs), "deferred-read-risk")] == severities


def test_an_argument_of_a_remote_modules_call_is_the_teams_to_edit():
    main = 'resource "x_y" "a" { name = module.m.out }\n' + call("m", "acme/m/aws", "name = x_y.a.id")
    module = {".terraform/modules/m/main.tf": 'variable "name" {}\noutput "out" { value = var.name }'}
    report = tfknot.analyze(zipped({"main.tf": main} | module | manifest(m=".terraform/modules/m")))
    [cycle] = findings(report, "cycle")
    authors = {fix.addresses: fix.for_authors_of for fix in cycle.fixes}
    assert authors == {("x_y.a",): "", ("module.m",): "", ("module.m.output.out",): "module.m"}
