import pytest

import tfknot
from tests.support.builders import resource
from tests.support.cases import findings
from tests.support.predicting import BUILT_IN, block, data, predicted
from tfknot.engine import Engine
from tfknot.model import Diagnostic
from tfknot.rules.refusals import findings_of

PROTECTED = block("a", 'triggers_replace = "%s"', "lifecycle {", "prevent_destroy = true", "}")
LOOP = "locals {\n  a = local.a\n}\n"


def test_a_refusal_is_a_finding_and_no_gap():
    report = predicted([data("a", trigger="1")], PROTECTED % 2, PROTECTED % 1)
    [finding] = findings(report, "plan-fails")
    assert (finding.severity, finding.pattern, finding.introduced) == ("critical", "prevent-destroy", True)
    assert [(place.file, place.line) for place in finding.locations] == [("main.tf", 4)]
    assert finding.fixes and not report.gaps and report.fails("critical")


def test_a_pre_existing_refusal_still_fails_this_plan():
    report = predicted([], "\n" + LOOP, LOOP)
    [finding] = findings(report, "plan-fails")
    assert finding.introduced is False and report.fails("critical")


def test_an_ignored_refusal_leaves_no_pass_on_a_plan_that_was_not_checked():
    main = "# tfknot:ignore plan-fails known\n" + block("a", "input = terraform_data.a.id")
    report = predicted([], main, main)
    assert report.ignored and report.blockers("critical").unseen


def test_a_refusal_in_doubt_is_a_warning():
    doubted = Diagnostic.of("prevent-destroy", "a.b", ("main.tf", 1)).in_doubt("var.x has no value")
    [finding] = findings_of([doubted], Engine("terraform"))
    assert finding.severity == "warning" and "var.x has no value" in finding.summary
    assert not tfknot.Report.with_diagnostics(predicted([], ""), [doubted]).fails("critical")


SECRET = 'variable "secret" {\ndefault = "hunter2"\nsensitive = true\n}\n'
EPHEMERAL = 'variable "token" {\ndefault = "hunter2"\nephemeral = true\n}\n'
USERS = SECRET + 'locals { users = [{ name = "a", password = var.secret }] }\n'


def condition(kind, test):
    return f'{kind} {{\ncondition = {test}\nerror_message = "Not ${{"hunter2"}}."\n}}\n'


def lifecycle(kind, test):
    return "lifecycle {\n" + condition(kind, test) + "}"


def variable(*lines):
    return 'variable "v" {\n' + "\n".join(lines) + "\n}\n"


def calling(child, *arguments):
    return {"main.tf": 'module "m" {\nsource = "./m"\n' + "\n".join(arguments) + "\n}\n", "m/main.tf": child}


def refusals(main, stored=(), **options):
    report = predicted(stored, main, engine="terraform@1.15.5", **options)
    assert b"hunter2" not in report.to_json()
    return [(item.pattern, item.severity) for item in findings(report, "plan-fails")]


@pytest.mark.parametrize(
    ("pattern", "main"),
    [
        ("validation-fails", variable('default = "hunter2"', condition("validation", 'var.v == ""'))),
        ("precondition-fails", block("a", "input = [][0]", lifecycle("precondition", 'path.module == ""'))),
        ("postcondition-fails", block("a", 'input = "hunter2"', lifecycle("postcondition", 'self.input == ""'))),
        ("invalid-expression", 'locals {\na = tonumber("hunter2")\nb = local.a + [][0]\n}'),
        ("invalid-expression", block("a", "count = 0", "input = upper([])")),
        ("invalid-variable", calling(variable("type = number"), "count = 2", 'v = "hunter2"')),
        ("invalid-variable", calling(variable("nullable = false"), "v = null")),
        ("invalid-instances", block("a", 'for_each = ["hunter2"]')),
        ("invalid-instances", block("a", "count = null")),
        ("instances-unknown-until-apply", block("a") + block("b", "count = length(terraform_data.a.id)")),
        ("invalid-import-id", block("a") + block("b") + "import {\nto = terraform_data.b\nid = terraform_data.a.id\n}"),
        ("sensitive-instances", USERS + block("a", "for_each = { for u in distinct(local.users) : u.name => u }")),
        ("sensitive-output", USERS + 'output "o" { value = merge(local.users...) }'),
        ("sensitive-output", 'resource "random_password" "p" { length = 9 }\noutput "o" { value = random_password.p }'),
        ("sensitive-output", SECRET + 'output "o" { value = slice([1, var.secret], 1, 2) }'),
        ("sensitive-output", SECRET.replace("true", '"1"') + 'output "o" { value = var.secret }'),
        ("sensitive-output", 'output "o" { value = [for a in [1] : core::sensitive(a)] }'),
        ("invalid-expression", USERS + 'output "o" { value = lookup(local.users[0]) }'),
        ("ephemeral-instances", EPHEMERAL + block("a", "count = length(var.token)")),
        ("ephemeral-output", EPHEMERAL + 'output "o" { value = [var.token] }'),
        ("ephemeral-argument", EPHEMERAL + block("a", "input = var.token")),
    ],
)
def test_one_refused_value_is_one_finding_that_does_not_hold_it(pattern, main):
    assert refusals(main) == [(pattern, "critical")]


@pytest.mark.parametrize(
    "main",
    [
        'check "c" {\n' + condition("assert", 'path.module == ""') + "}",
        variable(condition("validation", 'var.v == ""')),
        variable() + block("a", "count = var.v", "input = [1][count.index + 1]"),
        variable("default = []") + block("a", "count = length(var.v)", "input = var.v[0]"),
        block("a", lifecycle("postcondition", 'self.id == ""')),
        USERS + block("a", "for_each = { for u in local.users : u.name => u }"),
        USERS + 'output "o" { value = local.users[*].name }',
        SECRET.replace("true", "!true") + 'output "o" { value = var.secret }',
        SECRET + block("a", "count = length(var.secret)") + 'output "o" { value = nonsensitive(var.secret) }',
        SECRET + block("a") + "import {\nto = terraform_data.a\nid = var.secret\n}",
        SECRET + block("a", "for_each = true ? { a = 1 } : var.secret.name"),
        "locals { size = { prod = 1 }[terraform.workspace] }",
    ],
)
def test_what_the_engine_accepts_or_tfknot_cannot_see_is_no_finding(main):
    assert refusals(main) == []


def test_a_data_sources_last_result_proves_no_refusal():
    attributes = {"backend": "local", "outputs": {"value": {"old": "a"}, "type": ["object", {"old": "string"}]}}
    stored = [resource("data.terraform_remote_state.r", using=BUILT_IN, attributes=attributes)]
    read = 'data "terraform_remote_state" "r" { backend = "local" }\n'
    assert refusals(read + "locals { a = data.terraform_remote_state.r.outputs.new }", stored) == []
    tested = block("a", lifecycle("precondition", 'data.terraform_remote_state.r.outputs.old == "b"'))
    assert refusals(read + tested, stored) == [("precondition-fails", "warning")]


def test_a_missing_file_may_be_built_before_the_plan():
    assert refusals('locals { a = filemd5("build.zip") }') == [("invalid-expression", "warning")]


def test_prevent_destroy_stops_a_destroy_but_not_the_removal_of_its_block():
    stored = [data("a", trigger="1")]
    assert refusals(PROTECTED % 1, stored, destroy=True) == [("prevent-destroy", "critical")]
    assert refusals(PROTECTED % 1, stored, remove=["terraform_data.a"]) == []


def test_a_value_that_the_base_refuses_too_is_pre_existing():
    main = "locals { a = [][0] }"
    assert [item.introduced for item in findings(predicted([], main, main), "plan-fails")] == [False]
