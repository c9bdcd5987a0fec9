import json
import shutil

import pytest
from typer.testing import CliRunner

from tests.support import linked_states
from tests.support.builders import provider, resource, zipped
from tests.workers.repositories.samples import APPLIED, CYCLING, FROM_VARIABLE, STATE, TRIGGERED, backend, state
from tests.workers.repositories.support import Link, Repository, Server, all_bytes
from tests.workers.stand_ins import S3, s3_error
from tfknot_connectors.preview import parallel
from tfknot_service.cli import app

CALL = 'module "%s" {\n  source = "../../modules/shared"\n}\n'


def preview(checkout, *arguments, folder=".", **variables):
    quiet = dict.fromkeys(("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "TF_WORKSPACE", "TF_DATA_DIR"))
    environment = quiet | {"TFKNOT_CACHE_DIR": str(checkout.path.parent / "cache")} | variables
    return CliRunner().invoke(app, ["preview", str(checkout.path / folder), "--all", *arguments], env=environment)


def outcomes(checkout, *arguments, **options):
    done = preview(checkout, "--format=json", *arguments, **options)
    assert done.exit_code == 0, done.stderr or done.exception
    return {(each["root"], each["workspace"]): each["outcome"] for each in json.loads(done.stdout)["workspaces"]}


def branch_of(tmp_path, files):
    checkout = Repository(tmp_path / "infra", files)
    checkout.git("checkout", "--quiet", "-b", "feature")
    return checkout


@pytest.fixture
def infra(tmp_path):
    files = {"modules/shared/main.tf": TRIGGERED % 1, "README.md": "", "text/trigger": "1"}
    for name in ("a", "b"):
        files |= {f"envs/{name}/main.tf": CALL % name, f"envs/{name}/terraform.tfstate": state(module=f"module.{name}")}
    files |= {"envs/own/main.tf": TRIGGERED % '${file("../../text/trigger")}', "envs/own/terraform.tfstate": state()}
    files |= {"envs/named/main.tf": FROM_VARIABLE, "vars/prod.tfvars": 'trigger = "1"'}
    files |= {"envs/named/dev.tfvars": 'trigger = "1"', "envs/named/prod.tfvars": Link("../../vars/prod.tfvars")}
    files |= {f"envs/named/terraform.tfstate.d/{name}/terraform.tfstate": state() for name in ("dev", "prod")}
    files |= {".tfknot.yaml": "roots:\n  - {path: envs/named, var_files: '{workspace}.tfvars'}\n"}
    return branch_of(tmp_path, files)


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


@pytest.mark.parametrize("option", ["--engine=other", "--replace=a[", "--target=a[", "--ignore-file=absent"])
def test_bad_usage_is_an_error_and_no_list_of_unknown_workspaces(infra, option):
    done = preview(infra, "--no-base", option)
    assert (done.exit_code, done.stdout) == (2, "")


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


def test_each_new_variable_of_a_shared_module_is_one_finding_with_every_call(infra):
    infra.write({"modules/shared/main.tf": TRIGGERED % 1 + 'variable "first" {}\nvariable "second" {}\n'})
    text = preview(infra).stdout
    assert text.count("plan-fails") == text.count("plan-fails in 2 workspaces") == 2
    assert "needs first" in text and "needs second" in text
    assert text.count("envs/a/main.tf:1") == text.count("Also at envs/b/main.tf:1") == 2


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


UNIT = 'terraform { source = "../modules/m" }\ninputs = { trigger = %s }\n'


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
