"""The options of `plan`. The order of the variables is that of Terraform 1.5.7 and 1.15.5, and OpenTofu 1.11.5."""

import json

import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.builders import state
from tests.support.predicting import actions, block, data, predicted
from tfknot_service.cli import app

MAIN = 'variable "v" { default = "same" }\n' + block("a", "triggers_replace = var.v") + block("b")
STORED = [data("a", trigger="same"), data("b")]


@pytest.fixture(params=["analyze", "preview"])
def run(request, tmp_path):
    (tmp_path / "main.tf").write_text(MAIN)
    (tmp_path / "terraform.tfstate").write_bytes(state(*STORED))
    (tmp_path / "other.tfvars").write_text('v = "other"')
    (tmp_path / "targets").write_text("# only this\n\n terraform_data.b\n")
    start = [tmp_path / "terraform.tfstate", "--config"] if request.param == "analyze" else ["--no-base"]

    def invoke(arguments="", plan="", every=""):
        command = [request.param, *map(str, start), str(tmp_path), "--format=json", "--fail-on=critical"]
        environment = {"TF_CLI_ARGS_plan": plan, "TF_CLI_ARGS": every}
        done = CliRunner().invoke(app, [*command, *arguments.split()], env=environment)
        report = json.loads(done.stdout)
        changed = [each["address"].removeprefix("terraform_data.") for each in report["change"]["actions"]]
        return done.exit_code, sorted(changed), [gap["name"] for gap in report["gaps"]]

    return invoke


@pytest.mark.parametrize(
    ("given", "changed"),
    [
        ({"arguments": "--var v=same --var-file other.tfvars"}, ["a"]),
        ({"arguments": "--var v=x --var-file=other.tfvars --var=v=same"}, []),
        ({"plan": "-var v=same -var-file=other.tfvars"}, ["a"]),
        ({"plan": "-var-file other.tfvars -var=v=same"}, []),
        ({"plan": "-var v=same", "every": "-var v=other"}, ["a"]),
        ({"every": "-var v=same", "arguments": "--var-file other.tfvars"}, ["a"]),
        ({"plan": "-destroy"}, ["a", "b"]),
        ({"plan": "-destroy", "every": "-destroy=false"}, []),
        ({"plan": "-destroy -target-file=targets"}, ["b"]),
        ({"plan": "-replace terraform_data.b"}, ["b"]),
        ({"plan": "-no-color -lock-timeout 5m -refresh=true -out=tfplan"}, []),
    ],
)
def test_options_are_followed_in_the_engine_s_order(run, given, changed):
    assert run(**given) == (0, changed, [])


@pytest.mark.parametrize("option", ["-exclude=terraform_data.b", "-refresh-only", "-refresh=false"])
def test_an_option_that_is_not_followed_is_named_and_stops_a_check_where_it_could_matter(run, option):
    name = option.partition("=")[0]
    assert run(plan=option) == (0, [], [name])
    assert run("--var v=other", plan=option) == (2, ["a"], [name])


def test_an_unknown_option_stops_a_check(run):
    assert run(plan="-of-a-later-release") == (2, [], ["-of-a-later-release"])


def test_a_terragrunt_unit_s_arguments_keep_their_order_and_the_others_are_named(tmp_path):
    arguments = '["-var", "v=same", "-var-file=${get_terragrunt_dir()}/other.tfvars", "-destroy", "-no-color"]'
    unit = tmp_path / "repository" / "unit"
    unit.mkdir(parents=True)
    extra = f'extra_arguments "x" {{\ncommands = ["plan"]\narguments = {arguments}\n}}'
    (unit / "terragrunt.hcl").write_text(f"terraform {{\n{extra}\n}}")
    (unit / "main.tf").write_text(MAIN)
    (unit / "other.tfvars").write_text('v = "other"')
    command = ["preview", str(unit), "--no-base", "--state=-", "--format=json"]
    report = tfknot.Report.from_json(CliRunner().invoke(app, command, input=state(*STORED)).stdout)
    assert (actions(report), [gap.name for gap in report.gaps]) == ({"a": "delete-create"}, ["-destroy"])


def test_in_the_library_assignments_win_over_files(tmp_path):
    (tmp_path / "other.tfvars").write_text('v = "other"')
    variables = tfknot.Variables(files=(tmp_path / "other.tfvars",), assignments=("v=same",))
    assert actions(predicted(STORED, MAIN, variables=variables)) == {}
