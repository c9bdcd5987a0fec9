import json

import pytest
from typer.testing import CliRunner

from tests.support.builders import provider, resource, state
from tests.support.diagnostics import gap_codes
from tests.workers.repositories import samples
from tests.workers.repositories.samples import APPLIED, CYCLING, FROM_VARIABLE, STATE, TRIGGERED, backend
from tests.workers.repositories.support import Link, Repository, Server, all_bytes
from tfknot_service.cli import app

IGNORED = {".gitignore": ".terraform\n*.tfstate*\nsecret.auto.tfvars\n"}


@pytest.fixture
def preview(tmp_path):
    def run(folder, *arguments, **variables):
        quiet = dict.fromkeys(("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "TF_WORKSPACE", "TF_DATA_DIR"))
        environment = quiet | {"TFKNOT_CACHE_DIR": str(tmp_path / "cache")} | variables
        return CliRunner().invoke(app, ["preview", *map(str, (folder, *arguments))], env=environment)

    return run


@pytest.fixture
def actions(preview):
    def run(folder, *arguments, **variables):
        done = preview(folder, "--format=json", *arguments, **variables)
        assert done.exit_code == 0, done.stderr or done.exception
        return [(each["action"], each["certain"]) for each in json.loads(done.stdout)["change"]["actions"]]

    return run


REPLACED = [("delete-create", True)]


@pytest.mark.parametrize("committed", [False, True])
def test_a_cycle_is_found_with_no_arguments_and_the_checkout_stays_as_it_was(tmp_path, preview, committed):
    checkout = Repository(tmp_path / "infra", IGNORED | {"prod/main.tf": APPLIED, "prod/terraform.tfstate": STATE})
    fork = checkout.git("rev-parse", "HEAD")
    assert preview(checkout.path / "prod", "--fail-on=warning").exit_code == 0
    checkout.git("checkout", "--quiet", "-b", "feature")
    (checkout.commit if committed else checkout.write)({"prod/main.tf": CYCLING})
    before = all_bytes(checkout.path)
    done = preview(checkout.path / "prod", "--fail-on=critical")
    assert (done.exit_code, "1 to replace" in done.stdout, "Cycle" in done.stdout) == (1, True, True), done.output
    assert f"base: {fork[:8]}, the merge base with main" in done.stderr
    assert all_bytes(checkout.path) == before


def test_what_is_merged_but_not_applied_counts_on_the_target_and_on_a_later_branch(tmp_path, preview):
    checkout = Repository(tmp_path / "infra", IGNORED | {"main.tf": CYCLING, "terraform.tfstate": STATE})
    done = preview(checkout.path, "--fail-on=critical")
    assert (done.exit_code, "has not been applied yet" in done.stderr) == (1, True)
    checkout.git("checkout", "--quiet", "-b", "words")
    checkout.commit({"README.md": ""})
    done = preview(checkout.path, "--fail-on=critical")
    assert (done.exit_code, "Pre-existing" in done.stdout, "CRITICAL cycle" in done.stdout) == (1, True, True)


def test_the_selected_workspace_and_the_settings_of_init_find_the_state(tmp_path, actions, preview):
    checkout = Repository(
        tmp_path / "infra", IGNORED | {"main.tf": backend("local") + TRIGGERED % "${terraform.workspace}"}
    )
    saved = {"version": 3, "backend": {"type": "local", "config": {"path": None, "workspace_dir": "kept"}}}
    checkout.write({".terraform/terraform.tfstate": json.dumps(saved), ".terraform/environment": "dev"})
    checkout.write({f"kept/{name}/terraform.tfstate": samples.state("dev") for name in ("dev", "prod")})
    assert actions(checkout.path) == []
    assert actions(checkout.path, "--no-base", TF_WORKSPACE="prod") == REPLACED
    done = preview(checkout.path, "--workspace=typo")
    assert (done.exit_code, "no state at" in done.stderr, "kept/typo" in done.stderr) == (2, True, True)


@pytest.mark.parametrize("is_outside", [False, True])
def test_the_data_folder_that_the_environment_names_outranks_a_stale_one(tmp_path, preview, is_outside):
    call = 'module "m" { source = "example.test/a/b/c" }\n'
    checkout = Repository(tmp_path / "infra", IGNORED | {"main.tf": call + TRIGGERED % "${terraform.workspace}"})
    checkout.write({"terraform.tfstate.d/dev/terraform.tfstate": samples.state("dev"), ".terraform/environment": "old"})
    data = str(tmp_path / "data") if is_outside else ".data"
    (module := checkout.path / data / "modules/m").mkdir(parents=True)
    (module / "main.tf").write_text('resource "terraform_data" "a" { count = file("${path.module}/count") }')
    (module / "count").write_text("3")
    manifest = {"Modules": [{"Key": "m", "Dir": f"{data}/modules/m"}]}
    (module.parent / "modules.json").write_text(json.dumps(manifest))
    (checkout.path / data / "environment").write_text("dev")
    stored = checkout.path / "terraform.tfstate.d/dev/terraform.tfstate"
    arguments = ["analyze", str(stored), f"--config={checkout.path}", "--format=json"]
    analysed = CliRunner().invoke(app, arguments, env={"TF_DATA_DIR": data, "TF_WORKSPACE": None})
    for done in (analysed, preview(checkout.path, "--format=json", TF_DATA_DIR=data)):
        assert done.exit_code == 0, done.output
        change = json.loads(done.stdout)["change"]
        assert [(each["action"], each["certain"]) for each in change["actions"]] == [("create", True)] * 3


def test_the_arguments_for_init_complete_the_backend(tmp_path, actions):
    files = {"main.tf": backend("local") + TRIGGERED % 2, "own.tfstate": samples.state()}
    checkout = Repository(tmp_path / "infra", files)
    assert actions(checkout.path, TF_CLI_ARGS_init="-input=false -backend-config=path=own.tfstate") == REPLACED


def test_each_side_has_its_own_var_file_and_both_have_the_ignored_one(tmp_path, actions):
    files = {
        "app/main.tf": FROM_VARIABLE,
        "app/terraform.tfstate": samples.state("1"),
        "vars/a.tfvars": 'trigger = "1"',
    }
    checkout = Repository(tmp_path / "infra", IGNORED | files)
    checkout.write({"app/secret.auto.tfvars": 'trigger = "1"'})
    assert actions(checkout.path / "app") == []
    checkout.write({"vars/a.tfvars": 'trigger = "2"'})
    assert actions(checkout.path / "app", "--var-file=../vars/a.tfvars") == REPLACED
    assert actions(checkout.path / "app", TF_CLI_ARGS_plan="-var-file ../vars/a.tfvars") == REPLACED


def test_an_edited_var_file_that_is_not_given_does_not_pass(tmp_path, preview):
    files = {"main.tf": 'variable "trigger" {}\n' + TRIGGERED % "${var.trigger}", "prod.tfvars": 'trigger = "1"'}
    checkout = Repository(tmp_path / "infra", IGNORED | files | {"terraform.tfstate": samples.state("1")})
    checkout.write({"prod.tfvars": 'trigger = "2"'})
    done = preview(checkout.path, "--fail-on=critical")
    assert (done.exit_code, "The change edits prod.tfvars" in done.stdout) == (2, True)


def test_a_slip_in_the_file_that_holds_the_backend_is_a_failing_change(tmp_path, preview):
    text = backend("local", path="kept.tfstate") + APPLIED
    checkout = Repository(tmp_path / "infra", IGNORED | {"main.tf": text, "kept.tfstate": STATE})
    checkout.write({"main.tf": text + "resource {"})
    done = preview(checkout.path, "--fail-on=critical", "--allow-gaps")
    assert (done.exit_code, "plan-fails" in done.stdout) == (1, True), done.output


def test_a_backend_that_names_another_state_is_no_pass(tmp_path, preview):
    old, new = (backend("local", path=f"{name}.tfstate") + APPLIED for name in ("old", "new"))
    checkout = Repository(tmp_path / "infra", IGNORED | {"main.tf": old, "old.tfstate": STATE, "new.tfstate": STATE})
    assert preview(checkout.path, "--fail-on=critical").exit_code == 0
    checkout.write({"main.tf": new})
    for done in (
        preview(checkout.path, "--fail-on=critical"),
        preview(checkout.path, "--fail-on=critical", "--all"),
        CliRunner().invoke(app, ["targets", str(checkout.path)]),
    ):
        assert (done.exit_code, "another state" in done.stderr) == (2, True), done.output
    assert preview(checkout.path, "--fail-on=critical", "--state", checkout.path / "new.tfstate").exit_code == 0


def test_a_branch_cannot_move_the_backend_or_link_out_of_the_repository(tmp_path, preview):
    files = {
        "backend.tf": backend("local", path="own.tfstate"),
        "main.tf": TRIGGERED % 1,
        "own.tfstate": samples.state(),
    }
    checkout = Repository(tmp_path / "infra", IGNORED | files)
    with Server(tmp_path) as server:
        checkout.write({"backend.tf": backend("http", address=f"{server.url}/api/v4/projects/1/terraform/state/a")})
        assert "own.tfstate" in preview(checkout.path).stderr
    assert not server.requests
    (tmp_path / "outside.tf").write_text("locals {}")
    checkout.write({"linked.tf": Link(tmp_path / "outside.tf")})
    assert "leads out of the repository" in preview(checkout.path).stderr


def test_a_new_root_module_starts_from_nothing_and_a_folder_needs_no_git(tmp_path, actions):
    checkout = Repository(tmp_path / "infra", {"README.md": ""})
    checkout.write({"new/main.tf": TRIGGERED % 1, "../plain/main.tf": TRIGGERED % 2})
    checkout.write({"../plain/terraform.tfstate": samples.state()})
    assert actions(checkout.path / "new") == [("create", True)]
    assert actions(tmp_path / "plain") == REPLACED


def test_modules_come_from_an_allowed_host_with_no_init(tmp_path, preview, actions):
    module = Repository(tmp_path / "module")
    first, second = (module.commit({"main.tf": TRIGGERED % number}) for number in (1, 2))
    with Server(tmp_path) as server:
        call = f'module "m" {{\n  source = "git::{server.url}/git/module?ref=%s"\n}}\n'
        files = {"main.tf": call % first, "terraform.tfstate": samples.state(module="module.m")}
        checkout = Repository(tmp_path / "infra", IGNORED | files)
        checkout.write({"main.tf": call % second})
        done = preview(checkout.path, "--fail-on=critical")
        assert (done.exit_code, "--module-host" in done.stderr, server.requests) == (2, True, [])
        assert actions(checkout.path, TFKNOT_MODULE_HOSTS=server.url) == REPLACED


def test_a_unit_s_generated_backend_and_an_input_that_cannot_be_seen(tmp_path, actions):
    root = """
generate "backend" {
  path     = "backend.tf"
  contents = <<-EOF
    terraform {
      backend "local" {
        path          = "${get_repo_root()}/${path_relative_to_include()}.tfstate"
        workspace_dir = "${run_cmd("touch", "${get_repo_root()}/ran")}"
      }
    }
  EOF
}
"""
    unit = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\ninputs = { trigger = %s }\n'
    files = {"root.hcl": root, "app/main.tf": FROM_VARIABLE, "app.tfstate": samples.state()}
    checkout = Repository(tmp_path / "infra", IGNORED | files | {"app/terragrunt.hcl": unit % 'run_cmd("echo", "1")'})
    assert actions(checkout.path / "app") == []
    checkout.write({"app/terragrunt.hcl": unit % '"2"'})
    assert actions(checkout.path / "app") == REPLACED
    assert not (checkout.path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        ({"main.tf": None}, [], "holds no .tf file"),
        ({"backend.tf": backend("s3", key="a")}, [], "run `init` first"),
        ({"backend.tf": backend("consul")}, [], "does not read the consul backend"),
        ({}, ["--base-ref=nowhere"], "no branch or commit nowhere"),
        ({}, ["--send="], "is empty"),
        ({}, ["--send=http://127.0.0.1:1", "--destroy"], "--send posts the whole plan"),
    ],
)
def test_what_is_missing_is_named(tmp_path, preview, files, arguments, cause):
    checkout = Repository(tmp_path / "infra", {"main.tf": TRIGGERED % 1, "terraform.tfstate": samples.state()} | files)
    done = preview(checkout.path, *arguments)
    assert (done.exit_code, cause in done.stderr) == (2, True), done.output


def test_a_replacement_among_the_arguments_for_plan_is_predicted(tmp_path, actions):
    checkout = Repository(tmp_path / "infra", {"main.tf": TRIGGERED % 1, "terraform.tfstate": samples.state()})
    assert actions(checkout.path, TF_CLI_ARGS_plan="-replace=terraform_data.a") == REPLACED


def test_an_ignored_var_file_is_not_taken_to_have_been_applied(tmp_path, actions):
    main = 'variable "size" {}\nresource "random_id" "a" { byte_length = var.size }\n'
    stored = resource("random_id.a", using=provider("random"), attributes={"id": "a", "byte_length": 1})
    files = {"main.tf": main, ".gitignore": "*.tfvars", "terraform.tfstate": state(stored)}
    checkout = Repository(tmp_path / "infra", files)
    (checkout.path / "terraform.tfvars").write_text("size = 2")
    assert len(actions(checkout.path)) == 1


def test_each_side_reads_its_own_module_where_the_source_is_computed(tmp_path, preview):
    main = 'variable "name" {}\nlocals { base = "../lib" }\nmodule "m" { source = "${local.base}/${var.name}" }\n'
    files = {"prod/main.tf": main, "prod/prod.tfvars": 'name = "app"', "lib/app/main.tf": TRIGGERED % 1}
    checkout = Repository(tmp_path / "infra", IGNORED | files)
    checkout.write({"prod/terraform.tfstate": samples.state(module="module.m")})
    checkout.git("checkout", "--quiet", "-b", "feature")
    other = 'resource "terraform_data" "b" { input = terraform_data.a.id }\n'
    checkout.commit({"lib/app/main.tf": TRIGGERED % "${terraform_data.b.id}" + other})
    done = preview(checkout.path / "prod", "--var-file", checkout.path / "prod/prod.tfvars", "--format=json")
    report = json.loads(done.stdout)
    assert [(each["rule"], each["introduced"]) for each in report["findings"]] == [("cycle", True)]
    assert "not installed" not in done.stdout.lower()


@pytest.mark.parametrize(
    ("setting", "is_missed"),
    [
        ('arguments = ["-var", "release=${run_cmd("date")}", "-no-color"]', True),
        ('required_var_files = ["${get_env("NOT_SET")}.tfvars"]', True),
        ('required_var_files = ["../../outside.tfvars"]', True),
        ('env_vars = { TF_VAR_release = run_cmd("date") }', True),
        ('optional_var_files = ["../../outside.tfvars"]', False),
        ('env_vars = { AWS_PROFILE = run_cmd("date") }', False),
    ],
)
def test_extra_arguments_that_cannot_be_worked_out_are_a_gap(tmp_path, preview, setting, is_missed):
    unit = f'terraform {{\nextra_arguments "a" {{\ncommands = ["plan"]\n{setting}\n}}\n}}\n'
    main = 'variable "release" { default = "1" }'
    checkout = Repository(tmp_path / "infra", {"terragrunt.hcl": unit, "main.tf": main})
    (tmp_path / "state").write_bytes(state())
    report = json.loads(preview(checkout.path, f"--state={tmp_path / 'state'}", "--format=json").stdout)
    assert gap_codes(report) == ["options-not-read"] * is_missed
