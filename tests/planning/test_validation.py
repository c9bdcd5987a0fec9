"""What the engine refuses in a configuration's text, whatever the values are."""

import json

import pytest

import tfknot
from tests.support.builders import resource, state
from tests.support.cases import findings
from tests.support.diagnostics import gap_codes
from tests.support.predicting import block, data, files, predicted

A, MANY = block("a"), block("a", "count = 2")
CALL = 'module "m" {\nsource = "./m"\n%s\n}\n'
WEST = 'provider "null" {\nalias = "west"\n}\n'


def output(expression):
    return f'output "o" {{\nvalue = {expression}\n}}\n'


def lifecycle(*lines):
    return block("b", "lifecycle {", *lines, "}")


def variable(*lines):
    return 'variable "v" {\n' + "\n".join(lines) + "\n}\n"


def moved(old, new):
    return f"moved {{\nfrom = {old}\nto = {new}\n}}\n"


def imported(to):
    return f'import {{\nto = {to}\nid = "x"\n}}\n'


def settings(*lines):
    return "terraform {\n" + "\n".join(lines) + "\n}\n"


def requires(name, *fields):
    return settings("required_providers {", f"{name} = {{ {', '.join(fields)} }}", "}")


def aws(constraint, text):
    return requires("aws", f'version = "{constraint}"') + text


def locked(version, text, name="aws", registry="registry.terraform.io"):
    lock = f'provider "{registry}/hashicorp/{name}" {{\nversion = "{version}"\n}}\n'
    return {"main.tf": text, ".terraform.lock.hcl": lock}


def with_module(arguments, module, root=""):
    return {"main.tf": CALL % arguments + root, "m/main.tf": module}


def eip(line):
    return f'resource "aws_eip" "e" {{\n{line}\n}}\n'


REFUSED = [
    ("undeclared-reference", output("var.gone")),
    ("undeclared-reference", output("try(local.gone, 1)")),
    ("undeclared-reference", output("false ? module.gone.id : 1")),
    ("undeclared-reference", block("a", "count = 0", "input = data.a_b.gone.id")),
    ("undeclared-reference", "locals {\nunused = terraform_data.gone.id\n}\n"),
    ("undeclared-reference", output("bare")),
    ("undeclared-reference", output("path.modul")),
    ("reference-out-of-place", block("a", "input = each.key")),
    ("reference-out-of-place", block("a", "for_each = {}", "input = count.index")),
    ("reference-out-of-place", block("a", "count = count.index")),
    ("reference-out-of-place", block("a", "input = self.id")),
    ("missing-instance-key", MANY + output("terraform_data.a.id")),
    ("unexpected-instance-key", A + output("terraform_data.a[0].id")),
    ("undefined-function", output("lenght([])")),
    ("undefined-function", output('list("a")')),
    ("unsupported-setting", lifecycle("prevent_destory = true")),
    ("unsupported-setting", A + 'varable "v" {}\n'),
    ("constant-condition", lifecycle("precondition {", "condition = true", 'error_message = "x"', "}")),
    (
        "condition-refers-to-itself",
        lifecycle("postcondition {", 'condition = terraform_data.b.id != ""', 'error_message = "x"', "}"),
    ),
    ("conflicting-arguments", block("a", "count = 1", "for_each = {}")),
    ("conflicting-arguments", variable("nullable = false", "default = null")),
    ("invalid-argument", A + block("b", "depends_on = [terraform_data.a.id]")),
    ("invalid-argument", lifecycle('ignore_changes = ["*"]')),
    ("invalid-argument", lifecycle('prevent_destroy = "no"')),
    ("invalid-argument", variable() + lifecycle("replace_triggered_by = [var.v]")),
    ("invalid-argument", variable('type = "string"')),
    ("invalid-argument", variable("type = text")),
    ("invalid-argument", variable("type = object({ a = optional(list(string), tolist([])) })")),
    ("invalid-argument", variable("type = number", 'default = "many"')),
    ("invalid-argument", variable('default = upper("a")')),
    ("invalid-argument", A + moved("a", "terraform_data.a")),
    ("invalid-argument", settings('required_version = "new"')),
    ("missing-argument", 'output "o" {}\n'),
    ("missing-argument", A + "import {\nto = terraform_data.a\n}\n"),
    ("misplaced", with_module('version = "1.0.0"', A)),
    ("misplaced", A + 'name = "x"\n'),
    ("reserved-variable-name", 'variable "count" {}\n'),
    ("invalid-provider-name", 'provider "my_cloud" {}\n'),
    ("provisioner-removed", block("a", 'provisioner "chef" {}')),
    ("experiment", settings("experiments = [example]")),
    ("duplicate-declaration", A + A),
    ("duplicate-declaration", "locals {\na = 1\n}\nlocals {\na = 2\n}\n"),
    ("duplicate-declaration", A + imported("terraform_data.a") * 2),
    ("duplicate-block", settings('backend "local" {}') * 2),
    ("argument-repeated", block("a", "input = 1", "input = 2")),
    ("old-syntax", block("a", "input = 1,")),
    ("nothing-to-override", {"main.tf": A, "override.tf": block("b")}),
    ("unknown-module-argument", with_module("colour = 1", A)),
    ("unknown-module-argument", with_module("nme = 1", 'variable "name" {}\n')),
    ("missing-module-argument", with_module("", variable())),
    ("undeclared-provider", 'resource "null_resource" "a" {\nprovider = null.west\n}\n'),
    ("provider-not-passed", with_module("", requires("tls", "configuration_aliases = [tls.west]"))),
    ("provider-overridden", with_module("providers = { tls = tls }", 'provider "tls" {\nproxy {}\n}\n')),
    ("module-has-provider", with_module("count = 1", 'provider "tls" {\nproxy {}\n}\n')),
    (
        "provider-mismatch",
        with_module(
            "providers = { x = x }", requires("x", 'source = "one/x"'), root=requires("x", 'source = "other/x"')
        ),
    ),
    ("moved-to-itself", moved("terraform_data.x", "terraform_data.x") + A),
    ("moved-still-declared", A + block("b") + moved("terraform_data.a", "terraform_data.b")),
    ("moved-still-declared", A + moved("terraform_data.a", "terraform_data.a[0]")),
    ("moved-to-two", A + moved("terraform_data.x", "terraform_data.a") + moved("terraform_data.x", "terraform_data.y")),
    (
        "moved-from-two",
        A + moved("terraform_data.x", "terraform_data.a") + moved("terraform_data.y", "terraform_data.a"),
    ),
    ("moved-cycle", A + moved("terraform_data.x", "terraform_data.y") + moved("terraform_data.y", "terraform_data.x")),
    ("moved-kinds-differ", A + moved("module.m", "terraform_data.a")),
    ("removed-still-declared", A + "removed {\nfrom = terraform_data.a\n}\n"),
    ("invalid-argument", A + imported("a")),
    ("invalid-argument", A + imported("terraform_data.a.id")),
    ("import-without-target", A + imported("terraform_data.gone")),
    ("no-engine-release", settings('required_version = ">= 9.0"')),
    ("engine-version", {"main.tf": settings('required_version = ">= 1.16"'), ".terraform-version": "1.15.5\n"}),
    ("conflicting-constraints", with_module("", aws("~> 5.0", ""), root=aws(">= 6.0", ""))),
    ("lock-file-mismatch", locked("5.100.0", aws(">= 6.0", ""))),
    ("unknown-type", aws("6.46.0", 'resource "aws_ep" "e" {}\n')),
    ("unsupported-argument", aws("~> 5.0", eip('domian = "vpc"'))),
    ("unsupported-argument", aws("~> 6.0", eip("vpc = true"))),
    ("unsupported-argument", locked("6.2.0", eip("vpc = true"))),
    ("unsupported-argument", locked("6.46.0", eip("timeouts {\nwait = 1\n}"))),
    ("unknown-attribute", locked("6.46.0", eip("") + output("try(aws_eip.e.ip, 1)"))),
    ("misused-argument", locked("6.46.0", eip("tags {}"))),
    ("misused-argument", locked("6.46.0", eip("timeouts = {}"))),
    ("misused-argument", locked("6.46.0", eip('arn = "x"'))),
    ("missing-argument", locked("6.46.0", 'resource "aws_subnet" "s" {}\n')),
    ("unsupported-argument", block("a", "inpt = 1")),
    ("unknown-attribute", lifecycle("ignore_changes = [inpt]")),
    ("undeclared-reference", lifecycle("replace_triggered_by = [terraform_data.gone]")),
    (
        "destroy-provisioner-refers",
        A + block("b", 'provisioner "local-exec" {', "when = destroy", "command = terraform_data.a.id", "}"),
    ),
]
ACCEPTED = [
    output("[for each in [1] : each]"),
    output("try(lenght([]), 0)"),
    output("false ? lenght([]) : 0"),
    MANY + output("[terraform_data.a[0].id, terraform_data.a.*.id, resource.terraform_data.a]"),
    block("a", "connection {", "host = var.gone", "}"),
    block("a", 'provisioner "local-exec" {', "when = destroy", "command = self.id", "}"),
    A + 'provider "tls" {\nproxy {\nurl = var.gone\n}\n}\n',
    lifecycle("ignore_changes = all"),
    lifecycle('ignore_changes = [input["a"], "triggers_replace"]'),
    variable("type = object({ a = optional(list(string), []) })", "default = {}"),
    block("a", "count = 1") + moved("terraform_data.a", "terraform_data.a[0]"),
    A + moved("terraform_data.x", "terraform_data.y") + moved("terraform_data.y", "terraform_data.a"),
    A + moved("terraform_data.x", "terraform_data.a") * 2,
    with_module("", variable("default = null")),
    with_module("count = 1", 'provider "tls" {}\n'),
    with_module("providers = { null = null.west }", 'resource "null_resource" "a" {}\n', root=WEST),
    {"main.tf": "locals {\na = 1\n}\n", "override.tf": 'locals {\na = 2\n}\nprovider "tls" {}\n'},
    {"main.tf.json": json.dumps({"variable": {"v": {"type": "list(string)", "default": ["${x}"]}}})},
    settings('required_version = ">= 1.16"'),
    settings('required_version = "~> 0.11.0"') + variable('type = "string"'),
    locked("5.100.0", aws(">= 6.0", ""), registry="registry.opentofu.org") | {".terraform-version": "1.15.5"},
    locked("6.90.0", eip("gained_later = true")),
    aws("~> 6.0", eip("gained_later = true")),
    aws(">= 5.0", eip("vpc = true")),
    locked("6.46.0", 'resource "aws_security_group" "s" {\ningress {\nfrom_port = 1\n}\n}\n'),
    locked("6.46.0", eip('dynamic "timeouts" {\nfor_each = []\niterator = t\ncontent {\nread = t.value\n}\n}')),
]


def refusals(report):
    return [(item.pattern, item.severity) for item in findings(report, "plan-fails")]


@pytest.mark.parametrize(("code", "text"), REFUSED, ids=[code for code, _ in REFUSED])
def test_one_mistake_is_one_finding_with_its_line(code, text):
    report = predicted([], text)
    assert refusals(report) == [(code, "critical")]
    (finding,) = report.findings
    assert finding.locations[0].file.endswith(".tf")
    assert finding.fixes
    assert report.change.outcome == "fails"
    assert refusals(tfknot.analyze(tfknot.read(files(text)))) == [(code, "critical")]


@pytest.mark.parametrize("text", ACCEPTED, ids=range(len(ACCEPTED)))
def test_a_near_miss_is_not_refused(text):
    assert refusals(tfknot.analyze(files(text), engine="terraform")) == []


def test_a_configuration_that_was_applied_is_not_judged():
    kept = tfknot.read(files(output("var.gone")))
    assert refusals(tfknot.analyze(state(data("a")), config=kept, config_age_seconds=60)) == []


def test_a_module_that_is_called_twice_is_one_piece_of_text():
    text = with_module("", output("var.gone"), root=(CALL % "").replace('"m"', '"n"'))
    (found,) = (item for item in predicted([], text).diagnostics if item.kind == "rejected")
    assert (found.file, found.line) == ("m/main.tf", 2)


@pytest.mark.parametrize(
    ("engine", "text", "code"),
    [
        ("terraform@1.10.3", settings('required_version = ">= 1.11"'), "engine-version"),
        ("terraform@1.10", settings('required_version = "~> 1.10.2"'), None),
        ("terraform@1.15.5", output("wholly_new(1)"), "undefined-function"),
        ("terraform@1.15.5", A + "wholly_new {}\n", "unsupported-setting"),
        ("terraform@1.40.0", A + "wholly_new {}\n", None),
        ("opentofu@1.12.0", settings('required_version = ">= 1.14"'), None),
    ],
)
def test_some_refusals_need_the_version_of_the_engine(engine, text, code):
    report = predicted([], text, engine=engine)
    assert refusals(report) == ([(code, "critical")] if code else [])
    assert not code or gap_codes(report) == [code]
    assert refusals(predicted([], text)) == []


def test_a_table_of_another_release_gives_only_a_warning():
    assert refusals(predicted([], locked("6.2.0", eip("never_there = 1")))) == [("unsupported-argument", "warning")]


def test_an_instance_that_is_still_declared_cannot_move():
    move = moved("terraform_data.a[1]", "terraform_data.b") + block("b")
    stored = [data("a", keys=(0, 1))]
    assert refusals(predicted(stored, MANY + move)) == [("moved-still-declared", "critical")]
    assert refusals(predicted(stored, block("a", "count = 1") + move)) == []


def test_the_provider_must_be_able_to_read_the_state():
    using = 'provider["registry.terraform.io/hashicorp/aws"]'
    dropped, newer = resource("aws_simpledb_domain.d", using=using), resource("aws_eip.e", using=using)
    newer["instances"][0]["schema_version"] = 7
    assert refusals(predicted([dropped], aws("~> 6.0", ""))) == [("type-dropped", "critical")]
    assert refusals(predicted([dropped], aws("~> 5.0", ""))) == []
    assert refusals(predicted([newer], aws("~> 5.0", eip("")))) == [("state-newer-than-provider", "critical")]
    assert refusals(predicted([newer], aws("~> 6.0", eip("")))) == []


def test_a_type_on_the_old_sdk_takes_no_object_of_another_type():
    stored = resource("aws_alb.e", using='provider["registry.terraform.io/hashicorp/aws"]')
    text = aws("~> 5.0", 'resource "aws_lb" "e" {}\n' + moved("aws_alb.e", "aws_lb.e"))
    assert refusals(predicted([stored], text)) == [("moved-type-unsupported", "critical")]
    assert refusals(predicted([], text)) == []


@pytest.mark.parametrize(
    "text", [lifecycle("prevent_destroy = var.v"), settings('backend "local" {', "path = var.v", "}")]
)
def test_only_opentofu_takes_some_references(text):
    text += variable("default = false")
    assert refusals(predicted([], text, engine="terraform")) == [("invalid-argument", "critical")]
    assert refusals(predicted([], text, engine="opentofu@1.12.0")) == []


def test_rules_of_current_engines_do_not_judge_a_configuration_for_an_old_one():
    config = tfknot.read(files(A + variable('type = "string"', 'default = ""')))
    assert refusals(tfknot.analyze(state(data("a"), version="0.12.31"), config=config)) == []


@pytest.mark.parametrize("text", [A + "a = = 1\n", with_module("", A + "a = = 1\n")], ids=["root", "module"])
def test_a_change_that_does_not_parse_fails_and_destroys_nothing(text):
    stored = state(data("a"), data("b"))
    for source in (tfknot.Predictor(stored, files(text)), tfknot.predict(stored, files(text))):
        report = tfknot.analyze(source)
        assert [(item.pattern, item.locations[0].line) for item in report.findings] == [("invalid-syntax", 4)]
        assert (report.change.outcome, report.change.actions, gap_codes(report)) == ("fails", (), ["invalid-syntax"])


def test_only_the_proposed_configuration_may_fail_to_parse():
    with pytest.raises(tfknot.InputError, match="line 4"):
        predicted([], A, base=A + "a = = 1\n")
    with pytest.raises(tfknot.InputError, match="line 4"):
        tfknot.analyze(files(A + "a = = 1\n"))
