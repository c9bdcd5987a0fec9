"""Which workspaces `preview --all` finds that a change reaches."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.builders import provider, resource
from tests.support.checkouts import CALL, UNIT, branch_of, outcomes, preview, several_roots
from tests.workers.repositories.samples import FROM_VARIABLE, TRIGGERED, state
from tests.workers.repositories.support import Link, all_bytes
from tfknot_connectors.preview import parallel
from tfknot_service.cli import app


@pytest.fixture
def infra(tmp_path):
    return several_roots(tmp_path)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"README.md": "words"}, {}),
        (
            {"modules/shared/main.tf": TRIGGERED % 2},
            {("envs/a", "default"): "destroys", ("envs/b", "default"): "destroys"},
        ),
        ({"envs/a/main.tf": CALL % "a" + "# words"}, {("envs/a", "default"): "no-change"}),
        ({"text/trigger": "2"}, {("envs/own", "default"): "destroys"}),
        ({"envs/named/dev.tfvars": 'trigger = "2"'}, {("envs/named", "dev"): "destroys"}),
        ({"vars/prod.tfvars": 'trigger = "2"'}, {("envs/named", "prod"): "destroys"}),
        ({".tfknot.yaml": ""}, {("envs/named", "dev"): "destroys", ("envs/named", "prod"): "destroys"}),
        ({"envs/new/main.tf": CALL % "c"}, {("envs/new", "default"): "changes"}),
        ({"envs/a/main.tf": None}, {("envs/a", "default"): "unknown"}),
        ({"envs/a/main.tf": "resource {{"}, {("envs/a", "default"): "fails"}),
    ],
)
def test_exactly_the_workspaces_that_an_edit_reaches_are_predicted(infra, edit, expected):
    infra.write(edit)
    assert outcomes(infra) == expected
    infra.commit({})
    before = all_bytes(infra.path)
    assert outcomes(infra) == expected
    assert all_bytes(infra.path) == before


def test_the_folder_and_the_workspace_narrow_it_and_with_no_base_all_count(infra):
    assert len(outcomes(infra, "--no-base")) == 5
    assert outcomes(infra, "--no-base", "--workspace=dev", folder="envs") == {("named", "dev"): "no-change"}
    assert "--all" in CliRunner().invoke(app, ["preview", str(infra.path)]).stderr
    assert preview(infra, "--no-base", "--workspace=typo").exit_code == 2
    infra.write({"text/trigger": "2"})
    assert outcomes(infra, "--workspace=dev") == {}
    assert preview(infra, "--workspace=typo").exit_code == 2
    assert preview(infra, "--state=a").exit_code == preview(infra, folder="text").exit_code == 2


def test_a_file_whose_path_is_in_a_var_file_elsewhere_reaches_the_workspace(tmp_path):
    files = {"app/main.tf": 'variable "path" {}\n' + TRIGGERED % "${file(var.path)}", "app/terraform.tfstate": state()}
    files |= {"vars/a.tfvars": 'path = "../text/a"', "text/a": "1", "text/b": "1"}
    checkout = branch_of(tmp_path, files | {".tfknot.yaml": "roots: [{path: app, var_files: ../vars/a.tfvars}]"})
    checkout.write({"text/b": "2"})
    assert outcomes(checkout) == {}
    checkout.write({"text/a": "2"})
    assert outcomes(checkout) == {("app", "default"): "destroys"}


def test_an_edited_var_file_that_no_setting_names_is_no_pass(tmp_path):
    files = {"app/main.tf": FROM_VARIABLE, "app/terraform.tfstate": state("unset"), "vars/a.tfvars": 'trigger = "1"'}
    checkout = branch_of(tmp_path, files | {"other/main.tf": TRIGGERED % 1, "other/terraform.tfstate": state()})
    checkout.write({"vars/a.tfvars": 'trigger = "2"'})
    assert outcomes(checkout) == {("app", "default"): "unknown"}
    assert preview(checkout, "--fail-on=critical").exit_code == 2
    assert preview(checkout, "--fail-on=critical", "--allow-gaps").exit_code == 0
    assert outcomes(checkout, "--var-file=../vars/a.tfvars")["app", "default"] == "destroys"


def test_the_var_file_of_a_removed_root_module_is_nobody_elses(tmp_path):
    files = {f"{name}/main.tf": FROM_VARIABLE for name in "ab"} | {
        f"{name}/terraform.tfstate": state() for name in "ab"
    }
    checkout = branch_of(tmp_path, files | {f"{name}/terraform.tfvars": 'trigger = "1"' for name in "ab"})
    checkout.write({"a/main.tf": None, "a/terraform.tfvars": None})
    assert outcomes(checkout) == {("a", "default"): "unknown"}


def test_an_included_file_reaches_its_units_and_is_no_unit_itself(tmp_path):
    unit = 'include { path = find_in_parent_folders() }\nterraform { source = "../../modules/m" }\n'
    parent = (
        'remote_state {\n backend = "local"\n config = { path = "${get_terragrunt_dir()}/terraform.tfstate" }\n}\n'
        'inputs = { trigger = "%s" }\n'
    )
    files = {"modules/m/main.tf": FROM_VARIABLE}
    for env in ("dev", "prod"):
        files |= {f"{env}/terragrunt.hcl": parent % 1, f"{env}/a/terragrunt.hcl": unit}
        files |= {f"{env}/a/terraform.tfstate": state()}
    checkout = branch_of(tmp_path, files)
    checkout.write({"dev/terragrunt.hcl": parent % 2, "prod/README.md": ""})
    assert outcomes(checkout) == {("dev/a", "default"): "destroys"}


@pytest.mark.parametrize("forks", [True, False])
def test_many_units_are_searched_in_other_processes(tmp_path, monkeypatch, forks):
    monkeypatch.setattr("tfknot_connectors.preview.repository._UNITS_IN_A_BATCH", 2)
    monkeypatch.setattr(parallel, "_FORKS", forks)
    monkeypatch.setattr(parallel, "_WORTH_SPAWNING_SECONDS", 0)
    files = {"modules/m/main.tf": FROM_VARIABLE, "broken/terragrunt.hcl": "{{"}
    for name in "abcd":
        files |= {f"{name}/terragrunt.hcl": UNIT % f'file("../text/{name}")', f"{name}/terraform.tfstate": state()}
        files |= {f"text/{name}": "1"}
    checkout = branch_of(tmp_path, files)
    checkout.write({"text/c": "2", "other.hcl": ""})
    assert outcomes(checkout).keys() == {("c", "default"), ("broken", "default")}


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        ({"shared/VERSION": "2"}, "unknown"),
        ({"shared/added": ""}, "unknown"),
        ({"app/built/a": "", "app/other.tf": "# words"}, "no-change"),
    ],
)
def test_a_program_reads_the_files_that_its_script_names(tmp_path, edit, outcome):
    program = ["sh", "-c", "sh run; sh read.sh"]
    read = resource("data.external.e", using=provider("external"), attributes={"program": program, "id": "1"})
    stored = json.loads(state("1"))
    stored["resources"].append(read)
    main = TRIGGERED % "${data.external.e.id}" + f'data "external" "e" {{ program = {json.dumps(program)} }}'
    files = {"app/main.tf": main, "app/terraform.tfstate": json.dumps(stored), ".gitignore": "built"}
    files |= {"app/run": "cat ../notes built", "app/read.sh": "cat ../shared/VERSION ../shared/added"}
    checkout = branch_of(tmp_path, files | {"shared/VERSION": "1", "notes": ""})
    checkout.write(edit)
    assert outcomes(checkout).get(("app", "default")) == outcome


@pytest.mark.parametrize("settings", ["exclude: app", "include: other"])
def test_a_change_cannot_switch_off_its_own_check(tmp_path, settings):
    files = {"app/main.tf": TRIGGERED % 1, "app/terraform.tfstate": state()}
    checkout = branch_of(tmp_path, files | {"other/main.tf": TRIGGERED % 1, "other/terraform.tfstate": state()})
    checkout.write({".tfknot.yaml": settings})
    assert outcomes(checkout) == {}
    checkout.write({"app/main.tf": TRIGGERED % 2})
    assert outcomes(checkout) == {("app", "default"): "destroys"}
    checkout.commit({})
    assert outcomes(checkout, "--base-ref=HEAD~1") == {("app", "default"): "destroys"}
    checkout.write({"app/main.tf": TRIGGERED % 3})
    assert outcomes(checkout, "--base-ref=HEAD") == {}
    checkout.write({"app/main.tf": None})
    assert outcomes(checkout) == {("app", "default"): "unknown"}


def test_a_change_that_narrows_the_states_is_checked_against_those_that_it_drops(tmp_path):
    settings = "roots: [{path: app, state: 'states/%s.tfstate'}]"
    files = {"app/main.tf": TRIGGERED % 1, "states/dev-a.tfstate": state("2"), "states/prod-b.tfstate": state()}
    checkout = branch_of(tmp_path, files | {".tfknot.yaml": settings % "*-{workspace}"})
    checkout.write({"app/main.tf": TRIGGERED % 2, ".tfknot.yaml": settings % "dev-{workspace}"})
    assert outcomes(checkout) == {("app", "a"): "no-change", ("app", "b"): "destroys"}


def test_a_folder_of_files_that_root_modules_link_to_is_one_only_with_a_state_of_its_own(tmp_path):
    files = {"shared/main.tf": TRIGGERED % 1, "shared/unused.tf": "", "prod/extra.tf": "", "dev/own.tf": ""}
    files |= {f"{name}/main.tf": Link("../shared/main.tf") for name in ("dev", "prod")}
    files |= {f"{name}/terraform.tfstate": state() for name in ("dev", "prod")}
    files |= {"shared/all.tfvars": "", "dev/all.auto.tfvars": Link("../shared/all.tfvars")}
    checkout = branch_of(tmp_path, files | {"dev/extra.tf": Link("../prod/extra.tf")})
    checkout.write({"shared/main.tf": TRIGGERED % 2})
    both = {("dev", "default"): "destroys", ("prod", "default"): "destroys"}
    assert outcomes(checkout) == outcomes(checkout, "--no-base") == both


@pytest.mark.parametrize(
    ("settings", "arguments", "environment"),
    [
        ("roots: [{path: app, variables: {path: '../text/{workspace}'}}]", [], {}),
        ("", ["--var=path=../text/default"], {}),
        ("", [], {"TF_VAR_path": "../text/default"}),
        ("", [], {"TF_CLI_ARGS_plan": "-var path=../text/default"}),
        ("", [], {"TF_VAR_path": "{top}/text/default"}),
    ],
)
def test_a_file_whose_path_is_a_variable_s_value_reaches_the_workspace(tmp_path, settings, arguments, environment):
    files = {"app/main.tf": 'variable "path" {}\n' + TRIGGERED % "${file(var.path)}", "app/terraform.tfstate": state()}
    checkout = branch_of(tmp_path, files | {"text/default": "1", "text/other": "1", ".tfknot.yaml": settings})
    environment = {name: value.format(top=checkout.path) for name, value in environment.items()}
    checkout.write({"text/other": "2"})
    assert outcomes(checkout, *arguments, **environment) == {}
    checkout.write({"text/default": "2"})
    assert outcomes(checkout, *arguments, **environment) == {("app", "default"): "destroys"}


def test_a_change_cannot_exclude_the_var_file_that_it_edits(tmp_path):
    files = {"app/main.tf": FROM_VARIABLE, "app/terraform.tfstate": state("unset"), "vars/a.tfvars": 'trigger = "1"'}
    checkout = branch_of(tmp_path, files)
    checkout.write({"vars/a.tfvars": 'trigger = "2"', ".tfknot.yaml": "exclude: vars"})
    assert outcomes(checkout) == {("app", "default"): "unknown"}
