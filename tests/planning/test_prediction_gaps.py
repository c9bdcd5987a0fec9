"""What a prediction cannot see is named, and what it must not see or show stays hidden."""

import json

import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.builders import SECRET, provider, resource, state
from tests.support.cases import findings
from tests.support.diagnostics import codes, diagnostic, gap_codes
from tests.support.predicting import actions, block, data, files, predicted
from tfknot.render import FORMATS
from tfknot_service.cli import app

UNGIVEN = 'variable "token" {}\n'
# Removing the balancer fails if, and only if, the network is replaced.
AT_RISK = [
    data("network", trigger="1", flagged=True),
    data("balancer", depends=["terraform_data.network"], flagged=True),
]
BALANCER = block("balancer", "depends_on = [terraform_data.network]", "lifecycle { create_before_destroy = true }")


def test_a_missing_variable_leaves_the_verdict_open_where_it_could_change_it():
    report = predicted(AT_RISK, UNGIVEN + block("network", "triggers_replace = var.token"))
    assert report.change.cycle == "unknown"
    assert report.misses_change
    assert not report.fails("critical")
    assert "var.token" in FORMATS["text"].write(report).splitlines()[1]


def test_with_a_base_the_same_unseen_value_is_no_change():
    network = UNGIVEN + block("network", "triggers_replace = lower(var.token)")
    refactored = UNGIVEN + "locals { token = lower(var.token) }\n" + block("network", "triggers_replace = local.token")
    report = predicted(AT_RISK, refactored, base=network + BALANCER)
    assert (report.change.cycle, actions(report), report.change.doubts) == ("no", {"balancer": "delete"}, ())
    assert report.gaps == ()


def test_a_doubt_that_cannot_change_the_verdict_leaves_it_standing():
    main = UNGIVEN + block("network", 'triggers_replace = "2"') + block("other", "input = var.token")
    report = predicted([*AT_RISK, data("other", given="x")], main)
    assert report.change.cycle == "yes"
    assert [doubt.address for doubt in report.change.doubts] == ["terraform_data.other"]


def test_an_unseen_count_keeps_the_stored_instances():
    main = UNGIVEN + block("a", "count = length(var.token)")
    stored = [data("a", keys=[0, 1])]
    alone, compared = predicted(stored, main), predicted(stored, main, base=main)
    assert (actions(alone), alone.change.cycle, alone.misses_change) == ({}, "unknown", True)
    assert (actions(compared), compared.change.cycle, compared.misses_change) == ({}, "no", False)


def test_an_expression_that_fails_never_cancels_out_against_the_base():
    main = block("a", "input = [][0]")
    assert predicted([data("a", given="x")], main, base=main).misses_change


def test_a_type_with_no_table_is_in_doubt_between_update_and_replacement():
    stored = resource("x_y.a", using=provider("x"), attributes={"size": 1})
    report = predicted([stored], 'resource "x_y" "a" { size = 2 }')
    (doubt,) = report.change.doubts
    assert {"update", "delete-create"} <= set(doubt.actions)
    assert [item.certain for item in report.change.actions] == [False]


@pytest.mark.parametrize(
    ("main", "name"),
    [
        (UNGIVEN + block("a", "input = var.token"), "var.token"),
        (block("a", 'input = provider::x::mix("a")'), "provider::x::mix"),
        (block("a", "input = no_such_function(1)"), "no_such_function"),
        (block("a", 'input = "x"') + 'module "vpc" { source = "org/vpc/aws" }', "module.vpc"),
    ],
)
def test_a_check_that_could_not_see_the_change_does_not_pass(tmp_path, main, name):
    (tmp_path / "main.tf").write_text(main)
    (tmp_path / "state").write_bytes(state(data("a", given="x")))
    command = ["analyze", str(tmp_path / "state"), "--config", str(tmp_path), "--fail-on", "critical"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 2
    assert name in result.stdout.splitlines()[1]
    assert "No findings" not in result.stdout
    assert CliRunner().invoke(app, [*command, "--allow-gaps"]).exit_code == 0


def test_only_what_the_change_brings_counts():
    network = block("network", 'triggers_replace = "%s"')
    base = network % 1 + BALANCER
    unrelated = predicted(AT_RISK, base + block("other"), base=base)
    assert [finding.introduced for finding in unrelated.findings] == [False]
    assert not unrelated.fails("info")
    breaking = predicted(AT_RISK, network % 2, base=base)
    assert (breaking.findings[0], breaking.findings[0].introduced) == (findings(breaking, "cycle")[0], True)


@pytest.mark.parametrize("path", ["../outside.txt", "link.txt", "OUTSIDE", ".git/config", "terraform.tfstate", "~/x"])
def test_files_outside_the_repository_are_not_read(tmp_path, path):
    root = tmp_path / "repository"
    (root / ".git").mkdir(parents=True)
    for file in (tmp_path / "outside.txt", root / ".git" / "config", root / "terraform.tfstate"):
        file.write_text(SECRET)
    (root / "link.txt").symlink_to(tmp_path / "outside.txt")
    path = path.replace("OUTSIDE", str(tmp_path / "outside.txt"))
    (root / "main.tf").write_text(block("a", f'for_each = toset([file("{path}")])'))
    report = tfknot.analyze(state(), config=root)
    assert SECRET.encode() not in report.to_json()
    assert gap_codes(report) == ["file-not-read"]


def test_files_elsewhere_in_the_repository_are_read(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "name.txt").write_text("k")
    (tmp_path / "root").mkdir()
    (tmp_path / "root" / "main.tf").write_text(block("a", 'for_each = toset([file("${path.cwd}/../name.txt")])'))
    assert actions(tfknot.analyze(state(), config=tmp_path / "root")) == {'a["k"]': "create"}


@pytest.mark.parametrize("secret", ["terraform_data.a.output", "base64encode(terraform_data.a.output)", "var.token"])
def test_a_secret_does_not_become_a_key(secret):
    main = 'variable "token" { sensitive = true }\n' + block("a", "lifecycle { ignore_changes = all }")
    main += block("b", f"for_each = {{ (nonsensitive({secret})) = 1 }}")
    main += block("c", 'for_each = toset([terraform_data.a.id, "plain"])')
    variables = tfknot.Variables(assignments=(f"token={SECRET}",))
    plan = tfknot.predict(state(data("a", given=SECRET)), files(main), variables=variables)
    assert set(actions(tfknot.analyze(plan))) == {'b["(hidden 1)"]', 'c["id-a"]', 'c["plain"]'}
    assert SECRET not in repr(plan)


def test_a_change_cannot_show_a_key_by_taking_the_sensitive_mark_away():
    variables = tfknot.Variables(environment={"TF_VAR_token": SECRET})
    main = UNGIVEN + block("a", "for_each = toset([var.token])")
    report = predicted([], main, 'variable "token" { sensitive = true }', variables=variables)
    assert list(actions(report)) == ['a["(hidden 1)"]']


@pytest.mark.parametrize("value", ["%s", "[%s]", "%s()", "var.%s", "{ a = 1 }.%s"])
def test_a_secret_that_lacks_its_quotes_is_not_quoted(value):
    main, text = 'variable "token" { type = any }\n' + block("a", "input = var.token"), value % SECRET
    from_file = predicted([], {"main.tf": main, "terraform.tfvars": f"token = {text}"})
    from_flag = predicted([], main, variables=tfknot.Variables(assignments=(f"token={text}",)))
    for report in (from_file, from_flag):
        assert diagnostic(report, "invalid-variable").address == "var.token"
        assert SECRET.encode() not in report.to_json()


@pytest.mark.parametrize(
    "expression",
    [
        "tonumber(%s)",
        "{}[%s]",
        "file(%s)",
        "jsondecode(%s)",
        'regex("(${%s}", "")',
        'templatestring("$${${%s}()}", {})',
        'templatestring("$${a.${%s}}", { a = {} })',
        'provider::terraform::decode_tfvars("a = ${%s}()")',
    ],
)
def test_an_error_quotes_no_value(expression):
    main = block("a", "lifecycle { ignore_changes = all }") + block(
        "b", f"input = {expression % 'terraform_data.a.output'}"
    )
    report = predicted([data("a", given=SECRET)], main)
    assert gap_codes(report)
    assert SECRET.encode() not in report.to_json()


@pytest.mark.parametrize(
    "main",
    [
        {"main.tf": block("a", "count = 1e12")},
        {"main.tf": 'module "m" {\nsource = "./m"\ncount = 40\n}', "m/main.tf": block("a", "count = 40")},
    ],
)
def test_too_many_instances_are_refused(main):
    with pytest.raises(tfknot.LimitError, match="limit of 1,000 instances"):
        predicted([], main, limits=tfknot.Limits(instances=1000))


def test_a_base_borrows_an_installed_module_only_where_its_call_is_the_same():
    call = 'module "m" {\nsource = "org/m/aws"\nversion = "%s"\n}'
    manifest = '{"Modules": [{"Key": "m", "Dir": ".terraform/modules/m", "Version": "2.1.0"}]}'
    installed = {".terraform/modules/modules.json": manifest, ".terraform/modules/m/main.tf": block("a", 'input = "2"')}
    stored = [data("a", given="1", module="module.m")]
    upgrade = predicted(stored, {"main.tf": call % "~> 2.0"} | installed, base=call % "~> 1.0")
    assert actions(upgrade) == {"module.m.a": "update"}
    assert diagnostic(upgrade, "base-module-not-installed").address == "module.m"
    assert not predicted(stored, {"main.tf": call % "~> 2.0"} | installed, base=call % "~> 2.0").notes
    assert predicted(stored, {"main.tf": call % "~> 3.0"} | installed).misses_change


def test_a_slice_of_an_unseen_list_has_a_known_length():
    main = 'variable "zones" {}\n' + block("a", "count = length(slice(var.zones, 1, 3))")
    report = predicted([], main)
    assert [(item.address, item.certain) for item in report.change.actions] == [
        ("terraform_data.a[0]", True),
        ("terraform_data.a[1]", True),
    ]


def test_the_home_folder_is_no_gap_that_anyone_could_fill():
    report = predicted([], block("a", 'input = substr(pathexpand("~"), 0, 1) == "/" ? "python3" : "python.exe"'))
    assert (actions(report), report.gaps) == ({"a": "create"}, ())


@pytest.mark.parametrize(("content", "expected"), [("old", {}), ("new", {"a": "update"})])
def test_an_edited_file_in_an_archive_is_seen_with_a_base(content, expected):
    main = 'data "archive_file" "f" { source_dir = "src" }\n' + block("a", "input = data.archive_file.f.id")
    read = resource("data.archive_file.f", using=provider("archive"), attributes={"source_dir": "src", "id": "sum"})
    stored = [read, data("a", given="sum", depends=["data.archive_file.f"])]
    report = predicted(stored, {"main.tf": main, "src/f": content}, {"main.tf": main, "src/f": "old"})
    assert actions(report) == expected


def reading(kind, arguments):
    """A data source whose last result an object holds: the state, and the configuration."""
    text = "".join(f"{name} = {json.dumps(value)}\n" for name, value in arguments.items())
    main = f'data "{kind}" "f" {{\n{text}}}\n' + block("a", f"input = data.{kind}.f.id")
    read = resource(f"data.{kind}.f", using=provider(kind.partition("_")[0]), attributes=arguments | {"id": "sum"})
    return [read, data("a", given="sum", depends=[f"data.{kind}.f"])], {"main.tf": main}


@pytest.mark.parametrize(
    ("kind", "arguments", "edited", "is_read"),
    [
        ("external", {"program": ["sh", "-c", "cat VERSION"]}, "VERSION", True),
        ("external", {"program": ["sh", "bin/run.sh"]}, "bin/lib.sh", True),
        ("external", {"program": ["sh", "bin/run.sh"]}, "src/f", True),
        ("external", {"program": ["sh", "bin/run.sh"]}, "VERSION", False),
        ("local_command", {"command": "sh", "arguments": ["run.sh"], "working_directory": "bin"}, "bin/lib.sh", True),
        ("archive_file", {"source_dir": "bin", "excludes": ["lib.sh"]}, "bin/lib.sh", False),
        ("archive_file", {"source_dir": "bin", "excludes": ["lib"]}, "bin/lib.sh", True),
    ],
)
def test_a_data_source_is_in_doubt_only_for_the_files_that_it_may_read(kind, arguments, edited, is_read):
    stored, files = reading(kind, arguments)
    files |= {"bin/run.sh": '. "$HERE/lib.sh"; find src', "bin/lib.sh": "", "src/f": "", "VERSION": ""}
    assert bool(predicted(stored, files | {edited: "new"}, files).change.doubts) == is_read


@pytest.mark.parametrize(
    ("kind", "arguments", "added", "is_read"),
    [
        ("external", {"program": ["sh", "-c", "cat over.json"]}, "over.json", True),
        ("external", {"program": ["sh", "run.sh"]}, "settings/a", True),
        ("external", {"program": ["sh", "run.sh"]}, "other", False),
        ("external", {"program": ["sh", "run.sh"]}, "builds/a.zip", False),
        ("local_command", {"command": "cat", "arguments": ["over.json"]}, "over.json", True),
        ("archive_file", {"source_dir": "builds"}, "builds/a.zip", False),
    ],
)
def test_a_new_file_that_a_program_may_read_is_a_doubt_unless_it_is_built(kind, arguments, added, is_read):
    stored, files = reading(kind, arguments)
    if kind == "external":
        stored[0]["instances"][0]["attributes"]["result"] = {"package": "builds/a.zip"}
    files |= {"run.sh": "zip -r builds settings"}
    assert bool(predicted(stored, files | {added: "new"}, files).change.doubts) == is_read


@pytest.mark.parametrize(("kind", "name"), [("archive_file", "source_file"), ("local_file", "filename")])
def test_deleting_the_file_of_a_data_source_may_fail_the_plan(kind, name):
    stored, files = reading(kind, {name: "f"})
    report = predicted(stored, files, files | {"f": "old"})
    assert [(item.pattern, item.severity) for item in report.findings] == [("read-file-deleted", "warning")]
    assert predicted(stored, files, files).change.outcome == "no-change"


@pytest.mark.parametrize(("content", "expected"), [("old", {}), ("new", {"a": "update"})])
def test_a_local_file_is_read_from_the_repository(content, expected):
    main = 'data "local_file" "f" { filename = "f.txt" }\n' + block("a", "input = data.local_file.f.content")
    report = predicted([data("a", given="old")], {"main.tf": main, "f.txt": content})
    assert (actions(report), report.change.doubts) == (expected, ())


def test_a_base_that_the_state_contradicts_leaves_the_object_in_doubt():
    main = 'resource "random_pet" "a" { prefix = "new" }'
    attributes = {"id": "old-cat", "prefix": "old", "length": 2, "separator": "-"}
    (doubt,) = predicted(
        [resource("random_pet.a", using=provider("random"), attributes=attributes)], main, main
    ).change.doubts
    assert "whether the base was applied" in doubt.reason


def test_a_file_that_is_too_large_to_read_does_not_cancel_out():
    main = block("a", 'triggers_replace = filesha256("code.zip")')
    new, base = ({"main.tf": main, "code.zip": letter * 2000} for letter in "ab")
    report = predicted([data("a", trigger="1")], new, base, limits=tfknot.Limits(configuration_file_size=1000))
    assert report.misses_change


@pytest.mark.parametrize(("edited", "is_missed"), [('token = "2"', True), ('token = "1"', False)])
def test_a_missing_variable_does_not_cancel_out_if_the_change_edits_a_file_that_sets_it(edited, is_missed):
    main = UNGIVEN + block("a", "triggers_replace = var.token")
    new, base = ({"main.tf": main, "vars/prod.tfvars": text} for text in (edited, 'token = "1"'))
    report = predicted([data("a", trigger="1")], new, base)
    assert (report.misses_change, any(gap.name == "vars/prod.tfvars" for gap in report.gaps)) == (is_missed, is_missed)


def test_a_flag_for_an_undeclared_variable_fails_the_plan():
    report = predicted([], block("a"), variables=tfknot.Variables(assignments=(f"{SECRET}=",)))
    assert codes(report, "rejected") == ["undeclared-variable"] and report.fails("critical")
    assert SECRET.encode() not in report.to_json()


@pytest.mark.parametrize("name", ["link", "terraform.tfstate.1700000000.backup", "tfplan"])
def test_a_state_is_not_read_under_another_name(tmp_path, name):
    (tmp_path / "main.tf").write_text(block("a", f'for_each = toset([file("{name}")])'))
    (tmp_path / "link").symlink_to("terraform.tfstate")
    for private in ("terraform.tfstate", name):
        (tmp_path / private).write_text(SECRET)
    report = tfknot.analyze(state(), config=tmp_path)
    assert gap_codes(report) == ["file-not-read"]
    assert SECRET.encode() not in report.to_json()


@pytest.mark.parametrize(
    "expression",
    [
        'provider::terraform::encode_expr({ for i in range(1000) : format("%${i == 0 ? 99999 : 1}d", i) => 1 })',
        'fileset(".", replace(format("%9999s", ""), " ", "["))',
    ],
)
def test_work_that_grows_with_the_square_of_a_value_is_refused(expression):
    with pytest.raises(tfknot.LimitError):
        predicted([], block("a", f"input = {expression}"))


@pytest.mark.parametrize("read", ["auth.role.external_id", "auth[0].role[0].external_id"])
def test_what_a_provider_may_add_to_a_nested_block_is_no_certain_failure(read):
    main = 'resource "acme_account" "a" {\nauth {\nrole { name = "a" }\n}\n}\n'
    report = predicted([], main + block("reader", f"input = acme_account.a.{read}"))
    assert findings(report, "plan-fails") == []


@pytest.mark.parametrize(
    ("left", "has_base", "fails"), [({}, True, True), ({}, False, False), ({"m/README.md": "words"}, True, False)]
)
def test_a_call_of_a_module_whose_folder_the_change_deletes_fails(left, has_base, fails):
    root = {"main.tf": 'module "m" { source = "./m" }'}
    base = root | {"m/main.tf": block("a")} if has_base else None
    report = predicted([data("a", module="module.m")], root | left, base=base)
    assert report.change.outcome == ("fails" if fails else "unknown")
    assert [item.pattern for item in report.findings] == ["module-folder-deleted"] * fails
    assert any(item.code == "module-not-installed" for item in report.diagnostics) != fails


@pytest.mark.parametrize("path", ["auth.role.token", "auth[0].role[0].token", "auth[*].token"])
@pytest.mark.parametrize(("mode", "is_stored"), [("resource", False), ("resource", True), ("data", False)])
def test_a_nested_block_of_a_type_with_no_table_may_have_any_attribute(mode, is_stored, path):
    main = f'{mode} "acme_thing" "a" {{\n auth {{\n role {{ name = "new" }}\n }}\n}}\n'
    main += block("b", f"input = {'data.' * (mode == 'data')}acme_thing.a.{path}")
    attributes = {"id": "a", "auth": [{"role": [{"name": "old", "token": "t"}], "token": "t"}]}
    report = predicted([resource("acme_thing.a", using=provider("acme"), attributes=attributes)] * is_stored, main)
    assert (report.gaps, report.findings) == ((), ())


@pytest.mark.parametrize(
    ("base", "use", "outcome"),
    [
        ("", 'resource "terraform_data" "added" { input = var.size }', "unknown"),
        ("", 'output "size" { value = var.size }', "unknown"),
        ("", "", "no-change"),
        ('variable "from_ci" {}', 'resource "terraform_data" "added" { input = var.size }', "changes"),
    ],
)
def test_a_newly_required_variable_is_a_gap_unless_it_is_likely_to_come_from_ci(base, use, outcome):
    before = f"locals {{}}\n{base}\n"
    report = predicted([], f'{before}variable "size" {{}}\n{use}\n', before)
    assert report.change.outcome == outcome
    assert [item.code for item in report.diagnostics] == ["unset-variable"] * (outcome == "unknown")
