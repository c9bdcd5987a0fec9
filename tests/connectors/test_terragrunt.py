"""Terragrunt units with parts that only Terragrunt can work out, and stacks."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.builders import resource, state
from tests.workers.repositories import samples
from tests.workers.repositories.samples import FROM_VARIABLE
from tests.workers.repositories.support import Repository
from tfknot_connectors.backends import fetching
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.s3_backend import access_of
from tfknot_service.cli import app

INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n'
UNIT = INCLUDE + 'terraform { source = "${get_repo_root()}/modules/m" }\ninputs = %s\n'
STATES = 'remote_state {\nbackend = "local"\nconfig = { path = "${get_repo_root()}/states/${%s}" }\n}\n'
BY_FOLDER = STATES % "basename(get_terragrunt_dir())"
GENERATE = 'generate "providers" {\npath = "p.tf"\nif_exists = "overwrite"\ncontents = %s\n}\n'
REPLACED = [("delete-create", True)]


def repository(tmp_path, root=BY_FOLDER, inputs='{ trigger = "1" }', **more):
    files = {"root.hcl": root, "modules/m/main.tf": FROM_VARIABLE, "app/terragrunt.hcl": UNIT % inputs}
    return Repository(tmp_path / "infra", files | {"states/app": samples.state("1")} | more)


def tfknot(*arguments):
    quiet = dict.fromkeys(("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "TF_WORKSPACE", "TF_DATA_DIR"))
    return CliRunner().invoke(app, list(map(str, arguments)), env=quiet)


def report_of(*arguments):
    done = tfknot(*arguments, "--format=json")
    assert done.exit_code == 0, done.stderr or done.exception
    return json.loads(done.stdout)


def actions(report):
    return [(each["action"], each["certain"]) for each in report["change"]["actions"]]


def gaps(report):
    return [each["code"] for each in report["diagnostics"] if each["kind"] != "note"]


def rendered(folder, **parts):
    (folder / "rendered.json").write_text(json.dumps({"terraform_binary": "terraform"} | parts))
    return f"--rendered={folder}/rendered.json"


@pytest.mark.parametrize("contents", ['run_cmd("providers")', '"# Generated\\n${run_cmd("providers")}\\n"'])
def test_a_generated_file_that_is_unseen_is_a_gap_until_it_is_rendered(tmp_path, contents):
    infra = repository(tmp_path, BY_FOLDER + GENERATE % contents)
    uses = 'output "region" { value = local.region }\n'
    infra.write({"app/terragrunt.hcl": UNIT % '{ trigger = "2" }', "modules/m/outputs.tf": uses})
    report = report_of("preview", infra.path / "app")
    assert (actions(report), report["change"]["outcome"]) == (REPLACED, "unknown")
    assert "generated-file-unseen" in gaps(report)
    assert tfknot("preview", infra.path / "app", "--fail-on=critical").exit_code == 2
    option = rendered(tmp_path, generate={"providers": {"contents": 'locals { region = "north" }'}})
    report = report_of("preview", infra.path / "app", option)
    assert (actions(report), gaps(report)) == (REPLACED, [])


def test_what_an_unseen_file_may_declare_is_not_surely_destroyed(tmp_path):
    infra = repository(tmp_path, BY_FOLDER + GENERATE % 'run_cmd("providers")')
    infra.commit({"modules/m/main.tf": 'variable "trigger" {}', "states/app": state(resource("terraform_data.made"))})
    assert actions(report_of("preview", infra.path / "app")) == [("delete", False)]


def test_a_state_whose_place_is_unseen_is_a_gap_until_it_is_supplied(tmp_path):
    infra = repository(tmp_path, STATES % 'run_cmd("key")')
    infra.write({"app/terragrunt.hcl": UNIT % '{ trigger = "2" }'})
    unit, place = infra.path / "app", str(infra.path / "states/app")
    assert gaps(report_of("preview", unit)) == ["state-not-located"]
    assert tfknot("preview", unit, "--fail-on=critical", "--allow-gaps").exit_code == 2
    option = rendered(unit, remote_state={"config": {"path": place}})
    for supplied in (f"--state={place}", f"--backend-config=path={place}", option):
        assert actions(report_of("preview", unit, supplied)) == REPLACED
    [workspace] = report_of("preview", infra.path, "--all", "--rendered=rendered.json")["workspaces"]
    assert actions(workspace["report"]) == REPLACED
    [workspace] = report_of("preview", infra.path, "--all")["workspaces"]
    assert "--rendered" in workspace["error"]
    assert "terragrunt render" in tfknot("preview", unit, f"--rendered={place}").stderr


@pytest.mark.parametrize(
    "inputs", ["{ trigger = dependency.net.outputs.id }", "dependency.net.outputs", '{ trigger = get_env("NOT_SET") }']
)
def test_the_advice_for_an_unseen_input_can_be_followed(tmp_path, inputs):
    infra = repository(tmp_path)
    infra.write({"app/terragrunt.hcl": UNIT % inputs + 'dependency "net" { config_path = "../net" }\n'})
    [gap] = report_of("preview", infra.path / "app")["gaps"]
    assert ("--rendered" in gap["message"], "TF_VAR" in gap["message"]) == (True, False)
    report = report_of("preview", infra.path / "app", rendered(tmp_path, inputs={"trigger": "2"}))
    assert (actions(report), gaps(report)) == (REPLACED, [])


def test_analyze_takes_a_unit_and_its_engine(tmp_path):
    infra = repository(tmp_path, BY_FOLDER + 'terraform_binary = "/usr/bin/tofu"\n', '{ trigger = "2" }')
    report = report_of("analyze", infra.path / "app")
    assert (report["engine"]["name"], gaps(report)) == ("opentofu", [])
    assert actions(report_of("analyze", infra.path / "states/app", "--config", infra.path / "app")) == REPLACED


def test_the_state_is_read_in_the_role_of_the_base(tmp_path, monkeypatch):
    roles = []

    def fetch_state(locator, size, arguments, folder):
        roles.append([role.arn for role in access_of(BackendSettings(arguments)).roles])
        return samples.state("1")

    monkeypatch.setattr(fetching, "fetch_state", fetch_state)
    root = 'remote_state {\nbackend = "s3"\nconfig = { bucket = "b", key = "k", role_arn = "own" }\n}\niam_role = %s\n'
    infra = repository(tmp_path, root % '"applied"')
    infra.write({"root.hcl": root % 'run_cmd("role")'})
    report_of("preview", infra.path / "app")
    report_of("preview", infra.path / "app", "--backend-config=iam_role=")
    assert roles == [["applied", "own"], ["own"]]
    assert gaps(report_of("preview", infra.path / "app", "--no-base")) == ["state-not-located"]


def block(name, trigger, source="${get_repo_root()}/units/app", kind="unit"):
    return f'{kind} "{name}" {{\nsource = "{source}"\npath = "{name}"\nvalues = {{ trigger = {trigger} }}\n}}\n'


def test_a_change_reaches_the_units_of_a_stack_that_was_never_generated(tmp_path):
    def stack(a='"1"', inner='"1"'):
        return {"live/terragrunt.stack.hcl": block("a", a) + block("inner", inner, "../stacks/inner", "stack")}

    def reached():
        found = report_of("preview", infra.path, "--all")["workspaces"]
        return {each["root"]: each.get("error") or actions(each["report"]) for each in found}

    files = {"units/app/terragrunt.hcl": UNIT % "{ trigger = values.trigger }"}
    files |= {"stacks/inner/terragrunt.stack.hcl": block("b", "values.trigger")}
    infra = repository(tmp_path, **files, **stack(), **{f"states/{name}": samples.state("1") for name in "ab"})
    a, b = "live/.terragrunt-stack/a", "live/.terragrunt-stack/inner/.terragrunt-stack/b"
    assert reached() == {}
    infra.write(stack(inner='"2"'))
    assert reached() == {b: REPLACED}
    assert actions(report_of("preview", infra.path / b)) == REPLACED
    infra.write(stack(a='run_cmd("trigger")'))
    assert [certain for _, certain in reached()[a]] == [False]
    infra.write(stack() | {"units/app/terragrunt.hcl": UNIT % '{ trigger = "${values.trigger}0" }'})
    assert reached() == {a: REPLACED, b: REPLACED}
    infra.write(files | {"live/terragrunt.stack.hcl": block("a", '"1"', "git::https://units.test/a")})
    found = reached()
    assert (found.keys(), "--module-host" in found[a], "removes" in found[b]) == ({a, b}, True, True)


def test_a_stack_that_holds_itself_is_named(tmp_path):
    infra = repository(tmp_path, **{"live/terragrunt.stack.hcl": block("s", 1, "${get_repo_root()}/live", "stack")})
    [workspace] = report_of("preview", infra.path / "live", "--all", "--no-base")["workspaces"]
    assert "contain itself" in workspace["error"]


def test_a_source_in_the_same_repository_is_read_at_its_ref(tmp_path):
    infra = repository(tmp_path)
    unit = INCLUDE + 'terraform { source = "git::..//modules/m?ref=%s" }\ninputs = { trigger = "1" }\n'
    infra.commit({"app/terragrunt.hcl": unit % infra.git("rev-parse", "HEAD")})
    infra.commit({"modules/m/main.tf": samples.TRIGGERED % "2"})
    assert actions(report_of("preview", infra.path / "app")) == []
    infra.write({"app/terragrunt.hcl": unit % "main"})
    assert actions(report_of("preview", infra.path / "app")) == REPLACED
    infra.write({"app/terragrunt.hcl": unit % "unfetched"})
    assert "fetch it" in report_of("preview", infra.path / "app")["gaps"][0]["message"]


@pytest.mark.parametrize("path", ["../.git/HEAD", "../states/app"])
def test_a_unit_reads_neither_git_s_own_files_nor_a_state_under_any_name(tmp_path, path):
    infra = repository(tmp_path)
    infra.write({"app/terragrunt.hcl": UNIT % f'{{ trigger = file("{path}") }}'})
    assert actions(report_of("preview", infra.path / "app")) == [("delete-create", False)]


@pytest.mark.parametrize(
    ("unit", "advice"),
    [
        ('terraform { source = run_cmd("where") }', "--rendered"),
        ('include { path = run_cmd("where") }', "--rendered"),
        ('include { path = "/elsewhere/root.hcl" }', "--rendered"),
        ('terraform { source = "../../elsewhere" }', "git URL"),
        (INCLUDE + 'terraform { source = "git::https://modules.test/m" }', "--module-host"),
    ],
)
def test_a_unit_whose_source_or_include_is_unseen_is_unknown_in_every_command(tmp_path, unit, advice):
    infra = repository(tmp_path)
    infra.write({"app/terragrunt.hcl": unit})
    for command in ("preview", "analyze"):
        report = report_of(command, infra.path / "app", f"--patch={tmp_path / 'fix.patch'}")
        assert (report["change"]["outcome"], gaps(report)) == ("unknown", ["unit-unseen"])
        assert advice in report["gaps"][0]["message"]
        assert tfknot(command, infra.path / "app", "--fail-on=critical", "--allow-gaps").exit_code == 2
    [workspace] = report_of("preview", infra.path, "--all")["workspaces"]
    assert (workspace["outcome"], advice in workspace["error"]) == ("unknown", True)
    done = tfknot("targets", infra.path / "app", "--format=json")
    assert (done.exit_code, json.loads(done.stdout)["targets"]) == (2, None)


@pytest.mark.parametrize(
    "unit", ['terraform { source = run_cmd("where") }\n' + INCLUDE, 'include { path = run_cmd("where") }']
)
def test_the_rendering_supplies_an_unseen_source_or_include(tmp_path, unit):
    infra = repository(tmp_path, BY_FOLDER + 'inputs = { trigger = "2" }', **{"app/terragrunt.hcl": unit})
    parts = {"remote_state": {"backend": "local", "config": {"path": str(infra.path / "states/app")}}}
    parts |= {"terraform": {"source": "../modules/m"}, "inputs": {"trigger": "2"}}
    assert actions(report_of("preview", infra.path / "app", rendered(tmp_path, **parts))) == REPLACED
    assert tfknot("targets", infra.path / "app", rendered(tmp_path, **parts)).stdout == "-target=terraform_data.a\n"


def test_the_rendering_of_an_unseen_include_brings_its_arguments_and_generated_files(tmp_path):
    infra = repository(tmp_path, **{"app/terragrunt.hcl": 'include { path = run_cmd("where") }'})
    extra = {"v": {"arguments": ["-var", "trigger=1"], "commands": ["plan"], "env_vars": None, "name": "v"}}
    more = {"path": "more.tf", "contents": 'resource "terraform_data" "b" { input = "${var.trigger}" }'}
    parts = {"terraform": {"source": "../modules/m", "extra_arguments": extra}, "generate": {"more": more}}
    option = rendered(tmp_path, inputs={"trigger": "2"}, **parts)
    report = report_of("preview", infra.path / "app", option, f"--state={infra.path}/states/app")
    assert (actions(report), gaps(report)) == ([("create", True)], [])


@pytest.mark.parametrize("strategy", ["shallow", "deep"])
def test_an_edit_to_inputs_that_are_merged_with_unseen_ones_is_no_pass(tmp_path, strategy):
    unit = UNIT.replace("{ path =", f'{{\nmerge_strategy = "{strategy}"\npath =').replace('") }', '")\n}')
    root = BY_FOLDER + 'inputs = yamldecode(sops_decrypt_file("secrets.yaml"))'
    infra = repository(tmp_path, root, **{"app/terragrunt.hcl": unit % '{ trigger = "1" }'})
    infra.write({"app/terragrunt.hcl": unit % '{ trigger = "2" }'})
    assert report_of("preview", infra.path / "app")["change"]["outcome"] in ("unknown", "destroys")


@pytest.mark.parametrize("need", ["input", "locking", "parallelism", "vars"])
def test_each_list_of_commands_is_known(tmp_path, need):
    extra = 'terraform {\nextra_arguments "a" {\ncommands = get_terraform_commands_that_need_%s()\n%s\n}\n}\n'
    infra = repository(tmp_path, BY_FOLDER + extra % (need, 'arguments = ["-lock-timeout=5m", "-var=trigger=2"]'))
    report = report_of("preview", infra.path / "app")
    assert (actions(report), gaps(report)) == (REPLACED, [])


@pytest.mark.parametrize(
    ("given", "edited"),
    [("${get_repo_root()}/code", "code/a"), ("${get_terragrunt_dir()}/src", "app/src/a"), ("src", "app/src/a")],
)
def test_a_file_that_an_input_leads_to_is_read(tmp_path, given, edited):
    module = FROM_VARIABLE.replace("var.trigger", 'file("${var.trigger}/a")')
    infra = repository(tmp_path, inputs=f'{{ trigger = "{given}" }}', **{edited: "1", "modules/m/main.tf": module})
    assert report_of("preview", infra.path / "app")["change"]["outcome"] == "no-change"
    infra.write({edited: "2"})
    (reached,) = report_of("preview", infra.path, "--all")["workspaces"]
    assert (actions(reached["report"]), gaps(reached["report"])) == (REPLACED, [])


def test_a_module_reads_from_the_top_of_the_repository_and_from_the_unit_s_folders(tmp_path):
    module = FROM_VARIABLE.replace("var.trigger", '"${file("${var.trigger}/code/a")}${file("own/b")}"')
    files = {"code/a": "1", "app/own/b": "", "modules/m/main.tf": module}
    infra = repository(tmp_path, inputs="{ trigger = get_repo_root() }", **files)
    assert report_of("preview", infra.path / "app")["change"]["outcome"] == "no-change"
    infra.write({"code/a": "2"})
    assert actions(report_of("preview", infra.path / "app")) == REPLACED


@pytest.mark.parametrize(
    "setting",
    [
        'terraform {\nextra_arguments "a" {\ncommands = ["plan"]\nrequired_var_files = ["../v/a.tfvars"]\n}\n}\n',
        GENERATE.replace("p.tf", "override.tf")
        % json.dumps('resource "terraform_data" "a" { triggers_replace = file("${get_repo_root()}/v/a.tfvars") }'),
    ],
)
def test_a_file_beyond_the_unit_that_its_settings_name_is_read(tmp_path, setting):
    infra = repository(tmp_path, BY_FOLDER + setting, **{"v/a.tfvars": 'trigger = "1"'})
    infra.write({"v/a.tfvars": 'trigger = "2"'})
    (reached,) = report_of("preview", infra.path, "--all")["workspaces"]
    assert (actions(reached["report"]), gaps(reached["report"])) == (REPLACED, [])


@pytest.mark.parametrize("command", ['"${get_repo_root()}/version.sh"', '"sh", "-c", "sh ../version.sh"'])
def test_an_edit_to_the_script_of_a_command_is_no_pass(tmp_path, command):
    infra = repository(tmp_path, inputs=f"{{ trigger = run_cmd({command}) }}", **{"version.sh": "echo 1"})
    assert report_of("preview", infra.path / "app")["change"]["outcome"] == "no-change"
    infra.write({"version.sh": "echo 2"})
    assert [each["outcome"] for each in report_of("preview", infra.path, "--all")["workspaces"]] == ["unknown"]


def generate(path, if_exists, more="", label="g"):
    return f'generate "{label}" {{\npath = "{path}"\nif_exists = "{if_exists}"\ncontents = ""\n{more}\n}}\n'


READ = 'read_terragrunt_config("../broken.hcl")'


@pytest.mark.parametrize(
    ("added", "outcome"),
    [
        ('locals { x = tonumber("a") }', "fails"),
        ("locals { x = local.y }", "fails"),
        ("locals {\na = local.b\nb = local.a\n}", "fails"),
        (f"locals {{ x = {READ}.locals.good }}", "fails"),
        ('include "b" {\npath = "../broken.hcl"\nmerge_strategy = "no_merge"\n}', "fails"),
        ('locals { x = file("built") }', "unknown"),
        ('locals { x = find_in_parent_folders("elsewhere.hcl") }', "unknown"),
        ('locals { x = { a = 1 }[get_env("NOT_SET", "b")] }', "unknown"),
        ('locals { x = false ? file("built") : run_cmd("x") }', "no-change"),
        ('locals { x = try(file("built"), "") }', "no-change"),
        (generate("main.tf", "error"), "fails"),
        (generate("notes.txt", "error"), "fails"),
        (generate("main.tf", "overwrite_terragrunt"), "fails"),
        (generate("new.tf", "error") + generate("new.tf", "error", label="h"), "fails"),
        (generate("new.tf", "replace"), "fails"),
        (generate("signed.tf", "error"), "unknown"),
        (generate("notes.txt", "error", 'disable = run_cmd("x")'), "unknown"),
        (generate("signed.tf", "overwrite_terragrunt"), "no-change"),
        (generate("main.tf", "error", "disable = true"), "no-change"),
        (generate("new.tf", "error"), "no-change"),
    ],
)
def test_what_stops_terragrunt_is_no_pass(tmp_path, added, outcome):
    files = {"broken.hcl": "locals {\ngood = 1\nbad = [][0]\n}", "modules/m/notes.txt": ""}
    infra = repository(tmp_path, **files, **{"app/signed.tf": "# Generated by Terragrunt. Sig: nIlQXj57tbuaRZEa\n"})
    infra.write({"app/terragrunt.hcl": UNIT % '{ trigger = "1" }' + added})
    assert report_of("preview", infra.path / "app")["change"]["outcome"] == outcome


def test_an_input_that_no_variable_takes_stops_terragrunt_too(tmp_path):
    infra = repository(tmp_path, inputs='{ trigger = "1", other = [][0] }')
    assert report_of("preview", infra.path / "app")["change"]["outcome"] == "fails"


def test_a_file_that_an_unused_local_reads_matters_only_where_the_change_deletes_it(tmp_path):
    root = BY_FOLDER + 'locals {\na = file("ignored")\nb = file("kept")\n}'
    infra = repository(tmp_path, root, kept="")
    infra.write({"root.hcl": "\n" + root})
    report = report_of("preview", infra.path / "app")
    assert (report["change"]["outcome"], report["findings"]) == ("no-change", [])
    infra.write({"root.hcl": root})
    (infra.path / "kept").unlink()
    assert [each["outcome"] for each in report_of("preview", infra.path, "--all")["workspaces"]] == ["unknown"]


@pytest.mark.parametrize(
    ("use", "reached"),
    [('file("${var.top}/code/a")', ["code/a"]), ('file(join("/", [var.top, "code/a"]))', ["code/a", "b"]), ('"1"', [])],
)
def test_the_top_of_the_repository_is_reached_as_far_as_the_module_uses_it(tmp_path, use, reached):
    module = FROM_VARIABLE.replace("var.trigger", use) + 'variable "top" {}'
    files = {"code/a": "1", "b": "1", "modules/m/main.tf": module}
    infra = repository(tmp_path, inputs='{ trigger = "", top = get_repo_root() }', **files)
    for path in ("code/a", "b"):
        infra.write(files | {path: "2"})
        assert bool(report_of("preview", infra.path, "--all")["workspaces"]) == (path in reached)


def test_a_value_that_a_stack_does_not_give_falls_back_each_time(tmp_path):
    infra = repository(tmp_path, inputs='{ first = try(values.x, "0"), trigger = try(values.x, "2") }')
    assert actions(report_of("preview", infra.path / "app")) == REPLACED


@pytest.mark.parametrize("engine", [(), ("--engine=terraform@1.10.3",)])
def test_an_unseen_value_in_a_generated_file_is_named_only_where_it_matters(tmp_path, engine):
    infra = repository(tmp_path, BY_FOLDER + GENERATE % r'"locals { who = \"${run_cmd("whoami")}\" }"')
    infra.write({"app/terragrunt.hcl": UNIT % '{ trigger = "2" }'})
    report = report_of("preview", infra.path / "app", *engine)
    assert (actions(report), gaps(report)) == (REPLACED, [])
    infra.write({"modules/m/main.tf": 'variable "trigger" {}\n' + samples.TRIGGERED % "${local.who}"})
    report = report_of("preview", infra.path / "app", *engine)
    assert (actions(report), gaps(report)) == ([("delete-create", False)], ["terragrunt-value-unseen"])
    assert tfknot("preview", infra.path / "app", "--fail-on=critical", *engine).exit_code == 2


@pytest.mark.parametrize(
    "block",
    [
        'variable "z" { default = "%s" }',
        'terraform { required_version = "%s" }',
        'terraform {\nrequired_providers {\naws = { version = "%s" }\n}\n}',
        'provider "aws" { version = "%s" }',
        'module "m" { source = "%s" }',
    ],
)
def test_an_unseen_value_where_the_engine_needs_a_literal_is_a_gap_and_no_failure(tmp_path, block):
    infra = repository(tmp_path)
    infra.write({"root.hcl": BY_FOLDER + GENERATE % ("<<EOF\n" + block % '${run_cmd("x")}' + "\nEOF")})
    report = report_of("preview", infra.path / "app", "--engine=terraform@1.10.3")
    assert (report["change"]["outcome"], gaps(report)) == ("unknown", ["generated-file-unseen"])
