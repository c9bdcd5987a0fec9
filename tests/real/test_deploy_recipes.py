"""Runs each CI recipe's shell steps with real Terraform, against a running tfknot."""

import json
import os
import re
import subprocess

import pytest
import yaml

from tests.deploy.files import DEPLOY, ROOT
from tests.real.product import INSTALLED, Product
from tests.real.programs import engine_program, program
from tests.workers import samples
from tests.workers.stand_ins import Endpoint

RECIPES = DEPLOY / "ci"
TOKEN = "recipe-token"

SOURCE = 'resource "terraform_data" "a" {\n  triggers_replace = %s\n}\n'
DEPENDENT = (
    'resource "terraform_data" "b" {\n  input = terraform_data.a.id\n  lifecycle { create_before_destroy = true }\n}\n'
)
# What was applied, what is planned, and what the report must say.
CHANGES = {
    "sound": ("", SOURCE % 1, "No findings"),
    "cycle with a plan file": (SOURCE % 1 + DEPENDENT, SOURCE % 2, "terraform_data.b (destroy)"),
    "cycle with no plan file": ("", SOURCE % "terraform_data.b.id" + DEPENDENT, "`terraform_data.a`"),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "states").mkdir()
    (folder / "states/network.tfstate").write_bytes(samples.network())
    variables = {
        "TFKNOT_API_TOKEN": TOKEN,
        "TFKNOT_DATA_DIR": "data",
        "TFKNOT_SOURCES": "states",
        "TFKNOT_WORKERS": "1",
    }
    with Product(folder, ["tfknot", "serve"], variables) as product:
        yield product


@pytest.fixture
def shell(service, tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/tfknot-review").symlink_to(RECIPES / "tfknot-review")
    # Stands in for `gh pr comment NUMBER --body-file FILE`.
    (tmp_path / "ci/gh").write_text('#!/bin/sh\ncp "$5" comment.md\n')
    (tmp_path / "ci/gh").chmod(0o755)
    environment = {
        "PATH": os.pathsep.join(
            map(str, (tmp_path / "ci", engine_program("terraform@1.10.3").parent, INSTALLED, os.defpath))
        ),
        "HOME": str(tmp_path),
        "CHECKPOINT_DISABLE": "1",
        "TFKNOT_URL": service.url,
        "TFKNOT_API_TOKEN": TOKEN,
    }

    def run(script, program=("sh",), **variables):
        options = {"cwd": tmp_path, "env": environment | variables, "capture_output": True, "text": True}
        return subprocess.run([*program, "-c", script], **options)

    return run


def recipe(name):
    return yaml.safe_load((RECIPES / f"{name}.yaml").read_text())


def github_job(shell, name, **variables):
    passed = True
    variables |= {"GITHUB_STEP_SUMMARY": f"{name}-summary.md", "PULL_REQUEST": "7", "RUNNER_TEMP": "."}
    for step in recipe("github-actions")["jobs"][name]["steps"]:
        wanted = "run" in step and step.get("name") != "Install tfknot"
        if wanted and (passed or step.get("if") == "${{ !cancelled() }}"):
            done = shell(step["run"], ("bash", "-eo", "pipefail"), **variables)
            passed &= done.returncode == 0 or step.get("continue-on-error", False)
    return passed


def github(shell):
    assert github_job(shell, "preview", GITHUB_OUTPUT="outputs")
    [planned] = json.loads(shell("cat outputs").stdout.removeprefix("workspaces="))
    passed = github_job(shell, "plan", ROOT=planned["root"], TF_WORKSPACE=planned["workspace"])
    return passed, shell("cat plan-summary.md").stdout


def gitlab(shell):
    jobs = recipe("gitlab-ci")
    passed = all(shell("\n".join(jobs[name]["script"]), ("sh", "-e")).returncode == 0 for name in ("preview", "plan"))
    return passed, shell(f"cat {jobs['plan']['artifacts']['paths'][0]}").stdout


def atlantis(shell):
    """Stands in for Atlantis's own two steps, and stops where it would."""
    built_in = {"init": "terraform init", "plan": "terraform plan -out=$PLANFILE"}
    steps, own_output = recipe("atlantis")["workflows"]["tfknot"]["plan"]["steps"], ""
    assert "plan" in steps
    variables = {"PLANFILE": "a.tfplan", "PULL_NUM": "7", "WORKSPACE": "default"}
    for step in steps:
        if isinstance(step, dict) and "env" in step:
            variables[step["env"]["name"]] = shell(step["env"]["command"], **variables).stdout.strip()
            continue
        done = shell(step["run"] if isinstance(step, dict) else built_in[step], **variables)
        own_output += done.stdout if isinstance(step, dict) else ""
        if done.returncode:
            break
    assert "`" not in own_output
    # Atlantis takes the first such line for the plan's summary.
    assert not re.search(r"Plan: \d+ to |No changes\. ", own_output)
    return done.returncode == 0, own_output


def in_the_job(shell):
    snippet = (ROOT / "docs/ci.md").read_text().partition("### In the job")[2].split("```sh\n")[1].partition("```")[0]
    passed = shell(snippet.partition("\n\n")[2]).returncode == 0
    return passed, shell("cat tfknot.md").stdout


@pytest.mark.parametrize("change", CHANGES)
def test_each_recipe_reports_and_keeps_the_plan_s_own_outcome(shell, tmp_path, change):
    before, after, expected = CHANGES[change]
    (tmp_path / "main.tf").write_text(before)
    assert shell("terraform apply -auto-approve").returncode == 0
    (tmp_path / "main.tf").write_text(after)
    for pipeline in (github, gitlab, atlantis, in_the_job):
        passed, report = pipeline(shell)
        wanted = expected.strip("`") if pipeline is atlantis else expected
        assert (passed, wanted in report) == (change == "sound", True), report
    # What the steps before the plan said. This folder's state is not among the service's.
    previews = (shell("cat comment.md").stdout, shell("cat preview.md").stdout)
    assert all(("| changes |" if change == "sound" else "| fails |") in preview for preview in previews), previews
    results = json.loads((tmp_path / "tfknot.sarif").read_text())["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ([] if change == "sound" else ["cycle"])
    assert (tmp_path / "tfplan").exists() == (change != "cycle with no plan file")


def test_a_plan_reaches_its_workspace_under_its_pull_request(shell, service, tmp_path):
    service.wait_for_workspaces(1)
    (tmp_path / "tfplan").write_bytes(samples.looping_plan())
    assert shell("tfknot-review tfplan", TFKNOT_PROPOSAL="pr 7&x", TFKNOT_COMMIT="a" * 40).returncode == 0
    assert [plan["proposal"] for plan in service.items("plans?status=proposed")] == ["pr-7-x"]


@pytest.mark.parametrize(("token", "cause"), [("wrong", "HTTP 401"), (TOKEN, "HTTP 422")])
def test_the_script_says_why_it_was_refused(shell, tmp_path, token, cause):
    (tmp_path / "tfplan").write_text("not a plan")
    done = shell("tfknot-review tfplan", TFKNOT_API_TOKEN=token)
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True), done.stderr


@pytest.mark.parametrize(("path", "name"), [("pull/7", "pr-7"), ("-/merge_requests/7", "mr-7")])
def test_atlantis_names_a_proposal_as_the_service_does(shell, path, name):
    step = recipe("atlantis")["workflows"]["tfknot"]["plan"]["steps"][0]["env"]
    done = shell(step["command"], PULL_NUM="7", PULL_URL=f"https://forge.test/acme/infra/{path}")
    assert (step["name"], done.stdout) == ("TFKNOT_PROPOSAL", f"{name}\n")


def test_a_removed_root_module_is_not_planned(shell, tmp_path):
    for root in ("kept", "removed"):
        (tmp_path / root).mkdir()
        (tmp_path / root / "main.tf").write_text('terraform {\n  backend "local" {}\n}\n')
    commit = "git -c user.name=a -c user.email=a@example.test commit -qm first"
    edit = "git checkout -qb change && git rm -qr removed && echo >>kept/main.tf"
    assert shell(f"git init -qb main && git add kept removed && {commit} && {edit}").returncode == 0
    shell(recipe("github-actions")["jobs"]["preview"]["steps"][-1]["run"], ("bash", "-e"), GITHUB_OUTPUT="outputs")
    assert (tmp_path / "outputs").read_text() == 'workspaces=[{"root":"kept","workspace":"default"}]\n'
    shell("\n".join(recipe("gitlab-ci")["preview"]["script"][-2:]))
    assert '"removed"' in (tmp_path / "preview.json").read_text()
    assert (tmp_path / "workspaces.txt").read_text() == "default kept\n"


def test_a_review_that_fails_says_so_where_the_report_would_be(shell, tmp_path):
    (tmp_path / "tfplan").write_text("not a plan")
    review = recipe("github-actions")["jobs"]["plan"]["steps"][-1]["run"]
    shell(review, ("bash", "-eo", "pipefail"), GITHUB_STEP_SUMMARY="summary.md", ROOT=".")
    assert "could not review" in (tmp_path / "summary.md").read_text()
    (tmp_path / "main.tf").write_text(SOURCE % 1)
    (tmp_path / "workspaces.txt").write_text("default .\n")
    assert shell(recipe("gitlab-ci")["plan"]["script"][-1], ("sh", "-e"), TFKNOT_API_TOKEN="wrong").returncode == 0
    assert "HTTP 401" in (tmp_path / "tfknot.md").read_text()


def test_an_address_with_no_scheme_gets_nothing_in_the_clear(shell, tmp_path):
    (tmp_path / "tfplan").write_text("a plan")
    with Endpoint() as endpoint:
        done = shell("tfknot-review tfplan", TFKNOT_URL=endpoint.url.removeprefix("http://"))
    assert (done.returncode, endpoint.requests) == (2, [])


def test_the_scheduled_plan_fails_only_while_something_differs(shell, tmp_path):
    steps = recipe("github-actions-drift")["jobs"]["plan"]["steps"]
    script = " && ".join(step["run"] for step in steps if "run" in step)
    (tmp_path / "main.tf").write_text(SOURCE % 1)
    assert shell(script, ROOT=".").returncode == 2
    assert shell(f"terraform apply -auto-approve && {script}", ROOT=".").returncode == 0


def test_the_github_workflows_pass_actionlint():
    subprocess.run([program("actionlint"), *RECIPES.glob("github-actions*.yaml")], check=True)
