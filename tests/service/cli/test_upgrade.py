"""`tfknot upgrade` on a repository of root modules, with a registry and a git server on loopback."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.builders import zipped
from tests.workers.repositories.samples import APPLIED, CYCLING, STATE, TRIGGERED, state
from tests.workers.repositories.support import Repository, Server
from tfknot_connectors.modules.cache import Modules
from tfknot_service.cli import app

NAME = "acme/app/any"
INPUTS = 'variable "tier" {\n  default = "small"\n}\n'
OLD = INPUTS + 'variable "label" {\n  default = ""\n}\n' + TRIGGERED % "1"
NEW = INPUTS + 'resource "terraform_data" "a" {\n  triggers_replace = var.tier == "small" ? "1" : "2"\n}\n'
RENAMED = OLD.replace('"terraform_data" "a"', '"terraform_data" "b"')


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TFKNOT_CACHE_DIR", str(tmp_path / "cache"))
    with Server(tmp_path) as server:
        releases = {"1.0.0": OLD, "2.0.0": NEW, "3.0.0": RENAMED}
        for version, text in releases.items():
            server.answer(f"/{version}.zip", zipped({"main.tf": text}))
        server.publish(NAME, {version: f"/{version}.zip" for version in releases})
        monkeypatch.setenv("TFKNOT_MODULE_HOSTS", server.url)
        yield server


@pytest.fixture
def infra(tmp_path, server):
    files = {"other/main.tf": TRIGGERED % 1, "other/terraform.tfstate": state(), "stateless/main.tf": TRIGGERED % 1}
    for root, argument in {"small": "", "large": 'tier = "large"', "labelled": 'label = "x"'}.items():
        files[f"{root}/main.tf"] = (
            f'module "app" {{\nsource = "{server.host}/{NAME}"\nversion = "1.0.0"\n{argument}\n}}\n'
        )
        files[f"{root}/terraform.tfstate"] = state(module="module.app")
    return Repository(tmp_path / "infra", files)


def run(folder, *arguments):
    return CliRunner().invoke(app, ["upgrade", str(folder), *map(str, arguments)])


def results(folder, *arguments):
    result = run(folder, *arguments, "--format", "json")
    assert result.exit_code == 0, result.output
    return {each["root"]: each for each in json.loads(result.stdout)["workspaces"]}


def outcomes(folder, *arguments):
    return {root: each["outcome"] for root, each in results(folder, *arguments).items()}


def test_each_user_of_a_module_has_its_own_outcome_and_no_file_changes(infra, server):
    found = results(infra.path, "--module", f"{server.host}/{NAME}", "--to", "2.0.0")
    assert {root: each["outcome"] for root, each in found.items()} == {
        "small": "no-change",
        "large": "destroys",
        "labelled": "fails",
    }
    [finding] = found["labelled"]["report"]["findings"]
    assert (finding["rule"], finding["locations"][0]["file"], finding["locations"][0]["line"]) == (
        "plan-fails",
        "main.tf",
        4,
    )
    assert infra.git("status", "--porcelain", "--ignored") == ""


def test_an_author_tries_an_unreleased_folder(infra, server, tmp_path):
    (tmp_path / "next").mkdir()
    (tmp_path / "next/main.tf").write_text(OLD + 'resource "terraform_data" "more" {}\n')
    found = outcomes(infra.path, "--module", f"{server.host}/{NAME}", "--to", tmp_path / "next")
    assert found == dict.fromkeys(("small", "large", "labelled"), "changes")


def test_a_version_or_a_folder_without_the_module_is_not_blamed_on_init(infra, server, tmp_path):
    (tmp_path / "empty").mkdir()
    for to, cause in {"9.0.0": "no version", tmp_path / "empty": "no .tf file"}.items():
        text = " ".join(run(infra.path / "small", "--module", f"{server.host}/{NAME}", "--to", to).stdout.split())
        assert "1 unknown" in text and cause in text and " init" not in text.replace("`", "")


def plain_root_and_unit(tmp_path, source):
    stored = json.dumps(str(tmp_path / "infra/unit.tfstate"))
    files = {
        "plain/main.tf": f'module "app" {{\nsource = "{source}"\n}}\n',
        "plain/terraform.tfstate": state(module="module.app"),
        "unit/terragrunt.hcl": f'terraform {{\nsource = "{source}"\n}}\n'
        f'remote_state {{\nbackend = "local"\nconfig = {{ path = {stored} }}\n}}\n',
        "unit.tfstate": state(),
    }
    return Repository(tmp_path / "infra", files).path


def test_a_git_module_goes_to_a_ref_also_as_the_source_of_a_terragrunt_unit(server, tmp_path):
    module = Repository(tmp_path / "app", {"main.tf": OLD})
    module.git("tag", "v1")
    module.commit({"main.tf": TRIGGERED % 2})
    module.git("tag", "v2")
    source = f"git::{server.url}/git/app"
    folder = plain_root_and_unit(tmp_path, f"{source}?ref=v1")
    assert outcomes(folder, "--module", source, "--to", "v2") == {"plain": "destroys", "unit": "destroys"}
    assert outcomes(folder, "--module", source, "--to", "v1") == {"plain": "no-change", "unit": "no-change"}


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("git::https://example.com/modules.git//app?ref=v1", "git::https://example.com/modules.git//app"),
        ("../modules//app", "../modules//app"),
        ("../modules//app", "../modules/app"),
    ],
)
def test_a_unit_s_source_goes_to_a_folder_of_any_name(tmp_path, monkeypatch, written, asked):
    files = {"unit/terragrunt.hcl": f'terraform {{\nsource = "{written}"\n}}\n', "unit/terraform.tfstate": state()}
    folder = Repository(tmp_path / "infra", files | {"modules/app/main.tf": OLD}).path
    monkeypatch.setattr(Modules, "__call__", lambda *_: folder / "modules/app")
    drafts = Repository(tmp_path / "drafts", {"app/main.tf": OLD, "next/main.tf": TRIGGERED % 2}).path
    assert outcomes(folder, "--module", asked, "--to", drafts / "next") == {"unit": "destroys"}


def test_an_engine_concerns_every_workspace_and_required_version_can_forbid_it(infra):
    infra.write({"other/versions.tf": 'terraform {\n  required_version = "~> 1.10.0"\n}\n'})
    found = outcomes(infra.path, "--engine", "terraform@1.15.5")
    assert (found["other"], found["small"], found["stateless"]) == ("fails", "no-change", "unknown")
    assert outcomes(infra.path / "small", "--engine", "opentofu") == {".": "no-change"}


def test_the_gate_stops_on_a_failure_and_on_a_version_that_cannot_be_had(infra, server):
    asked = ("--module", f"{server.host}/{NAME}", "--fail-on", "critical", "--to")
    assert run(infra.path, *asked, "2.0.0").exit_code == 1
    assert run(infra.path / "small", *asked, "2.0.0").exit_code == 0
    missing = run(infra.path, *asked, "9.0.0")
    assert (missing.exit_code, "has no version" in " ".join(missing.output.split())) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "give one of"),
        (("--module", NAME), "need --to"),
        (("--module", "acme/misspelt/any", "--to", "1.0.0"), "uses acme/misspelt/any"),
        (("--module", NAME, "--to", "./nowhere"), "a folder that exists"),
        (("--engine", "terraform@1.15.5", "--with-provider", "hashicorp/aws"), "version in full"),
    ],
)
def test_a_question_that_cannot_be_answered_is_an_error(infra, arguments, cause):
    result = run(infra.path, *arguments)
    assert (result.exit_code, cause in " ".join(result.output.split())) == (2, True)


def test_a_given_state_stands_in_for_the_backends(infra, tmp_path):
    (tmp_path / "given.tfstate").write_bytes(state("old"))
    found = outcomes(infra.path / "stateless", "--engine", "opentofu", "--state", tmp_path / "given.tfstate")
    assert found == {".": "destroys"}


def test_a_release_that_renames_a_resource_comes_with_a_patch_that_keeps_it(infra, server, tmp_path):
    asked = (infra.path / "small", "--module", f"{server.host}/{NAME}", "--to", "3.0.0")
    assert outcomes(*asked, "--patch", tmp_path / "fix.patch") == {".": "destroys"}
    infra.git("apply", str(tmp_path / "fix.patch"))
    assert outcomes(*asked) == {".": "changes"}


def test_what_ifs_go_on_top_of_an_upgrade(infra):
    asked = (infra.path / "other", "--engine", "opentofu")
    assert outcomes(*asked, "--remove", "terraform_data.a") == {".": "destroys"}
    assert outcomes(*asked, "--update", "terraform_data.a") == {".": "changes"}


def test_with_a_base_the_branch_s_own_findings_count_too(tmp_path):
    infra = Repository(tmp_path / "infra", {"main.tf": APPLIED, "terraform.tfstate": STATE})
    infra.write({"main.tf": CYCLING})

    def introduced(*options):
        findings = results(infra.path, "--engine", "terraform@1.15.5", *options)["."]["report"]["findings"]
        return [each["introduced"] for each in findings if each["rule"] == "cycle"]

    assert (introduced(), introduced("--no-base"), introduced("--base-ref=main")) == ([False], [False], [True])


def test_what_is_sent_is_the_upgraded_plan_under_a_name_of_its_own(infra, server, monkeypatch):
    sent = []
    monkeypatch.setattr("tfknot_connectors.preview.sending.send", lambda *arguments: sent.append(arguments))
    monkeypatch.setenv("TFKNOT_COMMIT", "a" * 40)
    results(infra.path / "large", "--module", f"{server.host}/{NAME}", "--to", "2.0.0", "--send", server.url)
    [(artifact, _, _, proposal, _, commit)] = sent
    assert [change.action for change in artifact.plan.changes] == ["delete-create"]
    assert (proposal, commit) == (f"upgrade {server.host}/{NAME}", "")


@pytest.mark.parametrize(("added", "outcome"), [("README.md", "fails"), (".gitmodules", "unknown")])
def test_a_release_that_lacks_the_module_s_folder_fails_unless_a_submodule_may_hold_it(
    server, tmp_path, added, outcome
):
    module = Repository(tmp_path / "app", {"inner/main.tf": OLD})
    module.git("tag", "v1")
    module.commit({"inner/main.tf": None, added: ""})
    module.git("tag", "v2")
    source = f"git::{server.url}/git/app"
    folder = plain_root_and_unit(tmp_path, f"{source}//inner?ref=v1")
    assert outcomes(folder, "--module", source, "--to", "v2") == {"plain": outcome, "unit": outcome}
    for root in ("plain", "unit"):
        gate = run(folder / root, "--module", source, "--to", "v2", "--fail-on=critical", "--allow-gaps")
        assert "folder" in gate.stdout and gate.exit_code == (outcome == "fails")
