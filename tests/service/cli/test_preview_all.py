import json
import shutil

import pytest

from tests.support import linked_states
from tests.support.builders import zipped
from tests.support.checkouts import CALL, UNIT, branch_of, outcomes, preview, several_roots
from tests.workers.repositories.samples import APPLIED, CYCLING, FROM_VARIABLE, STATE, TRIGGERED, backend, state
from tests.workers.repositories.support import Server
from tests.workers.stand_ins import S3, s3_error
from tfknot_connectors.preview import parallel


@pytest.fixture
def infra(tmp_path):
    return several_roots(tmp_path)


@pytest.mark.parametrize("option", ["--engine=other", "--replace=a[", "--target=a[", "--ignore-file=absent"])
def test_bad_usage_is_an_error_and_no_list_of_unknown_workspaces(infra, option):
    done = preview(infra, "--no-base", option)
    assert (done.exit_code, done.stdout) == (2, "")


def test_each_new_variable_of_a_shared_module_is_one_finding_with_every_call(infra):
    infra.write({"modules/shared/main.tf": TRIGGERED % 1 + 'variable "first" {}\nvariable "second" {}\n'})
    text = preview(infra).stdout
    assert text.count("plan-fails") == text.count("plan-fails in 2 workspaces") == 2
    assert "needs first" in text and "needs second" in text
    assert text.count("envs/a/main.tf:1") == text.count("Also at envs/b/main.tf:1") == 2


@pytest.mark.parametrize(
    ("before", "inputs", "status"),
    [
        pytest.param("", '"1"', 2, id="new"),
        pytest.param('variable "size" { default = 1 }\n', '"1"', 2, id="loses its default"),
        pytest.param("", '"1", size = 1', 0, id="given"),
        pytest.param('variable "size" {}\n', '"1"', 0, id="the base lacks it too"),
    ],
)
def test_a_unit_that_lacks_a_newly_required_input_is_no_pass(tmp_path, before, inputs, status):
    files = {"modules/m/main.tf": FROM_VARIABLE, "modules/m/size.tf": before}
    checkout = branch_of(tmp_path, files | {"a/terragrunt.hcl": UNIT % inputs, "a/terraform.tfstate": state()})
    added = 'variable "size" {}\nresource "terraform_data" "added" { input = var.size }\n'
    checkout.write({"modules/m/size.tf": added})
    done = preview(checkout, "--fail-on=critical")
    assert (done.exit_code, "var.size has no value" in done.output) == (status, bool(status))


def test_one_line_of_a_shared_module_is_one_finding_with_paths_from_the_top(tmp_path):
    files = {"modules/shared/main.tf": APPLIED}
    for name in ("a", "b", "c"):
        stored = json.loads(STATE)
        for block in stored["resources"]:
            block["module"] = f"module.{name}"
            for instance in block["instances"]:
                instance["dependencies"] = [f"module.{name}.{each}" for each in instance.get("dependencies", ())]
        files |= {f"envs/{name}/main.tf": CALL % name, f"envs/{name}/terraform.tfstate": json.dumps(stored)}
    checkout = branch_of(tmp_path, files)
    checkout.write({"modules/shared/main.tf": CYCLING})
    done = preview(checkout, "--format=markdown", "--fail-on=critical", folder="envs")
    assert (done.exit_code, done.stdout.count("### Critical: cycle")) == (1, 1), done.output
    assert "**In:** `envs/a`, `envs/b` and `envs/c`" in done.stdout
    assert "`modules/shared/main.tf:" in done.stdout and "../" not in done.stdout
    [run] = json.loads(preview(checkout, "--format=sarif").stdout)["runs"]
    files = {each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in run["results"]}
    assert files <= {"modules/shared/main.tf", "envs/a/main.tf", "envs/b/main.tf", "envs/c/main.tf"} and files


def test_a_rename_in_a_shared_module_has_one_moved_block_and_one_patch_that_mends_all(infra, tmp_path):
    infra.write({"modules/shared/main.tf": (TRIGGERED % 1).replace('"a"', '"renamed"')})
    done = preview(infra, "--format=markdown", f"--patch-dir={tmp_path / 'patches'}")
    assert (done.stdout.count("needless-destroy in 2 workspaces"), done.stdout.count("moved {")) == (1, 1), done.output
    [patch] = (tmp_path / "patches").iterdir()
    infra.git("apply", patch)
    assert set(outcomes(infra).values()) == {"changes"}


def test_a_root_that_loses_an_output_warns_of_those_that_use_it(tmp_path):
    outputs = 'output "vpc" { value = "1" }\noutput "zone" { value = "1" }\n'
    reader = (
        'data "terraform_remote_state" "net" {\n  backend = "local"\n'
        '  config = { path = "../net/terraform.tfstate" }\n}\n'
        'output "it" { value = data.terraform_remote_state.net.outputs.%s }\n'
    )
    copy = linked_states.reads("net", {"vpc": "1", "zone": "1"})
    files = {"net/main.tf": TRIGGERED % 1 + outputs, "net/terraform.tfstate": state(outputs={"vpc": "1", "zone": "1"})}
    for name, output in (("app", "vpc"), ("dns", "zone")):
        files |= {f"{name}/main.tf": reader % output, f"{name}/terraform.tfstate": linked_states.state(name, copy)}
    files["unit/terragrunt.hcl"] = (
        'dependency "n" { config_path = "../net" }\ninputs = { a = dependency.n.outputs.vpc }'
    )
    checkout = branch_of(tmp_path, files)
    checkout.write({"net/main.tf": TRIGGERED % 1 + outputs.partition("\n")[2]})
    done = preview(checkout, "--format=json", "--fail-on=critical")
    [result] = json.loads(done.stdout)["workspaces"]
    [finding] = result["report"]["findings"]
    assert (done.exit_code, finding["summary"].partition("which ")[2]) == (1, "will break app and unit.")
    assert linked_states.SECRET not in done.output
    shutil.rmtree(checkout.path / ".git")
    assert "will break app and unit." in preview(checkout, "--format=json").stdout


def test_named_workspaces_in_a_bucket_are_listed_and_a_refused_listing_is_no_pass(tmp_path):
    with S3() as server:
        access = {"region": "us-east-1", "endpoint": server.url, "use_path_style": True}
        block = backend("s3", bucket="states", key="app", access_key="a", secret_key="b", **access)
        checkout = branch_of(tmp_path, {"app/main.tf": block + TRIGGERED % 1})
        checkout.write({"app/main.tf": block + TRIGGERED % 2})
        for key, trigger in (("app", "2"), ("env:/dev/app", "1"), ("env:/dev/other", "1"), ("env:/x/y/app", "1")):
            server.put(key, state(trigger))
        assert outcomes(checkout) == {("app", "default"): "no-change", ("app", "dev"): "destroys"}
        server.interfere = lambda request, _: s3_error(403, "AccessDenied") if request.kind == "list" else None
        assert outcomes(checkout) == {("app", "default"): "no-change", ("app", "*"): "unknown"}
        assert outcomes(checkout, "--workspace=dev") == {("app", "dev"): "destroys"}


def test_a_branch_s_settings_cannot_send_credentials_to_a_server_of_its_own(tmp_path):
    checkout = branch_of(tmp_path, {"app/main.tf": backend("s3", bucket="states", key="a", region="us-east-1")})
    with S3() as server:
        checkout.write({".tfknot.yaml": f"roots:\n  - backend_config: {{endpoint: '{server.url}'}}"})
        done = preview(checkout, AWS_ACCESS_KEY_ID="a", AWS_SECRET_ACCESS_KEY="b", AWS_ENDPOINT_URL=server.url)
    assert "no backend of the base uses" in " ".join(done.stdout.split())


def test_where_processes_cannot_be_forked_they_are_started_anew(infra, monkeypatch):
    monkeypatch.setattr(parallel, "_FORKS", False)
    monkeypatch.setattr(parallel, "_WORTH_SPAWNING_SECONDS", 0)
    # This process would fail every workspace, so an outcome shows that another one did the work.
    monkeypatch.setattr("tfknot.analyze", None)
    infra.write({"modules/shared/main.tf": TRIGGERED % 2})
    assert outcomes(infra) == {("envs/a", "default"): "destroys", ("envs/b", "default"): "destroys"}


def test_a_state_is_a_file_in_each_folder_or_that_of_the_only_root_module(infra, tmp_path):
    infra.write({"modules/shared/main.tf": TRIGGERED % 2, "envs/a/pulled.json": state("2", module="module.a")})
    assert outcomes(infra, "--state=pulled.json") == {
        ("envs/a", "default"): "no-change",
        ("envs/b", "default"): "destroys",
    }
    given = f"--state={infra.path}/envs/a/pulled.json"
    assert outcomes(infra, given, folder="envs/a") == {(".", "default"): "no-change"}
    refused = preview(infra, given)
    assert (refused.exit_code, "only one of the 4 root modules" in refused.stderr) == (2, True)


def test_a_base_is_a_copy_of_the_folder(tmp_path):
    files = {"a/main.tf": CYCLING, "a/terraform.tfstate": STATE, "gone/main.tf": TRIGGERED % 1}
    checkout = branch_of(tmp_path, files)
    shutil.copytree(checkout.path, tmp_path / "applied", ignore=shutil.ignore_patterns(".git"))
    checkout.commit({"gone/main.tf": None, "new/main.tf": TRIGGERED % 1})
    found = json.loads(preview(checkout, f"--base={tmp_path / 'applied'}", "--format=json").stdout)["workspaces"]
    assert [(each["root"], each["outcome"]) for each in found] == [
        ("a", "fails"),
        ("gone", "unknown"),
        ("new", "changes"),
    ]
    assert [each["introduced"] for each in found[0]["report"]["findings"] if each["rule"] == "cycle"] == [False]


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_verbose_adds_each_workspace_s_details(infra, output):
    infra.write({"envs/a/more.tf": 'resource "terraform_data" "more" {}'})
    brief, verbose = (preview(infra, f"--format={output}", *more).stdout for more in ((), ("--verbose",)))
    assert [("terraform_data.more" in text, "Plan time" in text) for text in (brief, verbose)] == [
        (False, False),
        (True, True),
    ]


def test_readers_are_found_in_shared_modules_remote_modules_and_included_files(tmp_path):
    reader = (
        'data "terraform_remote_state" "net" {\n  backend = "local"\n'
        '  config = { path = "../net/terraform.tfstate" }\n}\n'
        'output "it" { value = data.terraform_remote_state.net.outputs.vpc }\n'
    )
    copy = linked_states.reads("net", {"vpc": "1"})
    in_module = copy | {"module": "module.m"}
    files = {"net/main.tf": TRIGGERED % 1 + 'output "vpc" { value = "1" }', "modules/reader/main.tf": reader}
    files["net/terraform.tfstate"] = state(outputs={"vpc": "1"})
    files["needs.hcl"] = 'dependency "n" { config_path = "../net" }\ninputs = { a = dependency.n.outputs.vpc }'
    files["including/terragrunt.hcl"] = 'include { path = "../needs.hcl" }'
    files["unseen/terragrunt.hcl"] = 'include { path = run_cmd("where") }'
    with Server(tmp_path) as server:
        server.answer("/reader.zip", zipped({"main.tf": reader}))
        sources = {"local": "../modules/reader", "remote": f"{server.url}/reader.zip", "unfetched": "other.test/a/b/c"}
        for name, source in sources.items():
            files[f"{name}/main.tf"] = f'module "m" {{ source = "{source}" }}'
            files[f"{name}/terraform.tfstate"] = linked_states.state(name, in_module)
        files["unit/terragrunt.hcl"] = f'terraform {{ source = "{sources["remote"]}" }}'
        files["unit/terraform.tfstate"] = linked_states.state("unit", copy)
        checkout = branch_of(tmp_path, files)
        checkout.write({"net/main.tf": TRIGGERED % 1})
        for more in ((), (f"--state={checkout.path}/net/terraform.tfstate",)):
            done = preview(checkout, "--format=json", f"--module-host={server.url}", *more, folder="net")
            report = json.loads(done.stdout)
            [finding] = report["workspaces"][0]["report"]["findings"]
            effects = "will break including, local, remote and unit and may break unfetched."
            assert finding["summary"].partition("which ")[2] == effects
            assert [note.split()[0] for note in report["notes"]] == ["unseen"]
