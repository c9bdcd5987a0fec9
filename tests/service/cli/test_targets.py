"""`tfknot targets`, as a script meets it."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.builders import state
from tests.support.predicting import block, data
from tfknot_service.cli import app

APPLIED = block("a") + block("b")
NEW = block("c", 'for_each = toset(["x y"])')
UNSEEN = 'module "m" { source = "./missing" }'


@pytest.fixture
def run(tmp_path):
    def targets(main, *options, **environment):
        (tmp_path / "main.tf").write_text(main)
        (tmp_path / "terraform.tfstate").write_bytes(state(data("a"), data("b")))
        return CliRunner().invoke(app, ["targets", str(tmp_path), "--no-base", *options], env=environment)

    return targets


def test_each_target_has_a_line_and_the_rest_goes_to_standard_error(run):
    result = run(APPLIED + NEW, "--replace", "terraform_data.a")
    assert (result.exit_code, result.stdout) == (0, '-target=terraform_data.a\n-target=terraform_data.c["x y"]\n')
    assert "1 of 2 objects" in result.stderr and "no drift elsewhere" in result.stderr


def test_with_no_change_xargs_does_not_plan_everything(run):
    result = run(APPLIED)
    assert (result.exit_code, result.stdout) == (0, "-target=terraform_data.tfknot_no_change\n")
    assert "No change" in result.stderr


def test_where_targets_are_not_safe_there_are_none(run):
    result = run(APPLIED + NEW + UNSEEN)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "module.m" in result.stderr and "run the whole plan" in result.stderr


@pytest.mark.parametrize(
    ("main", "status", "targets", "outcome", "refreshed"),
    [
        (block("a"), 0, ["terraform_data.b"], "destroys", 1),
        (APPLIED, 0, [], "no-change", 0),
        (APPLIED + UNSEEN, 2, None, "unknown", 2),
    ],
)
def test_json_tells_nothing_to_plan_from_plan_everything(run, main, status, targets, outcome, refreshed):
    result = run(main, "--format", "json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["targets"], found["outcome"]) == (status, targets, outcome)
    assert found["objects"] == {"targeted": refreshed, "whole": 2}


def test_a_plan_that_has_targets_already_gets_no_more(run):
    result = run(APPLIED + NEW, TF_CLI_ARGS_plan="-target=terraform_data.a")
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize("option", ["--remove=terraform_data.a", "--update=terraform_data.a", "--destroy"])
def test_a_what_if_that_no_plan_takes_is_refused(run, option):
    result = run(APPLIED + NEW, option)
    assert (result.exit_code, result.stdout, option.partition("=")[0][1:] in result.stderr) == (2, "", True)


def test_it_checks_and_patches_as_preview_does_with_the_report_on_standard_error(run, tmp_path):
    result = run(block("a") + block("renamed"), "--fail-on=warning", f"--patch={tmp_path / 'fix.patch'}")
    assert (result.exit_code, result.stdout) == (1, "-target=terraform_data.b\n-target=terraform_data.renamed\n")
    assert "needless-destroy" in result.stderr and "moved" in (tmp_path / "fix.patch").read_text()
    assert run(APPLIED + NEW, "--fail-on=warning").exit_code == 0
