"""Fixes that edit the configuration. tools/lab/patches.py asks the engines about the same patches."""

import json
import re
import shutil
import subprocess
import zipfile

import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.builders import SECRET, state, zipped
from tests.support.cases import case, each, findings
from tests.support.predicting import block, data
from tfknot.planning.prediction.predictor import PlanPredictor
from tfknot_service.cli import app
from tools.lab.patches import git_apply

LOOP = block("a", "  input = terraform_data.b.id") + block("b", "  depends_on = [terraform_data.a]")
OPENED = block("a", "  input = terraform_data.b.id") + 'resource "terraform_data" "b" {\n}\n'
ROLE = 'resource "aws_iam_role" "sso" {\n  name = "admin"\n}\n'
GRANT = 'resource "aws_eks_access_entry" "admin" {\n  principal_arn = tolist(data.aws_iam_roles.admin.arns)[0]\n}\n'
CALL = 'module "m" {\n  source     = "./m"\n  depends_on = [aws_iam_role.sso]\n}\n'
PASSED_ON = 'resource "terraform_data" "path" {\n  input = "/sso/"\n}\n'
REGIONAL = 'data "aws_region" "here" {}\nresource "aws_ecr_repository" "r" {\n  name = data.aws_region.here.name\n}\n'


def lookup(*lines):
    return 'data "aws_iam_roles" "admin" {\n  name_regex = "admin.*"\n' + "".join(f"  {x}\n" for x in lines) + "}\n"


def written(folder, files):
    for name, text in (files if isinstance(files, dict) else {"main.tf": files}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def fixes(folder, rule="cycle"):
    return [fix for finding in findings(tfknot.analyze(folder, patches=True), rule) for fix in finding.fixes]


def patched(folder, fix, name="main.tf"):
    assert fix.simulated
    git_apply(folder, fix.patch)
    return (folder / name).read_bytes().decode()


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.removesuffix("\n"),
        lambda text: "\ufeff# naïve \f\u2028\r\n" + text.replace("\n", "\r\n").removesuffix("\r\n"),
    ],
)
@pytest.mark.parametrize("name", ["main.tf", "my grüße.tf"])
def test_a_patch_keeps_every_other_byte(tmp_path, saved, name):
    (fix,) = fixes(written(tmp_path, {name: saved(LOOP)}))
    assert patched(tmp_path, fix, name) == saved(OPENED)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  depends_on = [terraform_data.c, terraform_data.a]", "  depends_on = [terraform_data.c]"),
        ('  depends_on = ["terraform_data.a", "terraform_data.c"]', '  depends_on = ["terraform_data.c"]'),
        (
            "  depends_on = [\n    # why a\n    terraform_data.a, # and more\n    terraform_data.c, # why c\n  ]",
            "  depends_on = [\n    terraform_data.c, # why c\n  ]",
        ),
        ("  input      = 1\n  depends_on = [terraform_data.a]", "  input = 1"),
        ("  input = 1\n\n  # why\n  depends_on = [terraform_data.a]", "  input = 1"),
        ("  input = 1\n  /*\n  # note */\n  depends_on = [terraform_data.a]", "  input = 1\n  /*\n  # note */"),
    ],
)
def test_only_the_entry_that_closes_the_loop_goes(tmp_path, before, after):
    rest = block("a", "  input = terraform_data.b.id") + block("c")
    (fix,) = fixes(written(tmp_path, rest + block("b", before)))
    assert patched(tmp_path, fix) == rest + block("b", after)


def test_a_block_on_one_line_is_left_as_the_formatter_writes_it(tmp_path):
    rest = block("a", "  input = terraform_data.b.id")
    (fix,) = fixes(written(tmp_path, rest + 'resource "terraform_data" "b" { depends_on = [terraform_data.a] }\n'))
    assert patched(tmp_path, fix) == rest + 'resource "terraform_data" "b" {}\n'


def test_a_knot_that_no_one_edit_opens_loses_each_depends_on_that_it_must(tmp_path):
    text = LOOP + block("c", "  depends_on = [terraform_data.d]") + block("d", "  input = terraform_data.c.id")
    text = text.replace("input = terraform_data.b.id", "input = [terraform_data.b.id, terraform_data.c.id]")
    text = text.replace("input = terraform_data.c.id", "input = [terraform_data.c.id, terraform_data.a.id]")
    (fix,) = fixes(written(tmp_path, text))
    assert "depends_on" not in patched(tmp_path, fix)


@pytest.mark.parametrize(
    ("name", "kind", "line"),
    [
        ("cycles/check-block-in-awaited-module", "drop-reference", "-  depends_on = [module.first]"),
        ("cycles/instances-refer-to-own-resource", "drop-reference", '+    command = "echo started ${self.id}"'),
        ("cycles/local-map-holds-own-consumer", "split-local", '+  settings_name = "reports"'),
        ("cycles/module-depends-on-own-consumer", "narrow-depends-on", "+  depends_on = [module.web.id]"),
        ("cycles/replace-triggered-by-own-dependent", "drop-reference", "-  lifecycle {"),
        ("cycles/variable-validations-refer-to-each-other", "move-validation", '+variable "ceiling" {'),
        ("reported/module-for-each-reads-own-output", "literal-key", '+  reader   = module.store["logs"].id'),
        ("reported/provider-tags-from-own-read", "own-provider", '+  alias = "lookups"'),
    ],
)
def test_a_loop_gets_the_edit_that_fits_its_cause(tmp_path, name, kind, line):
    stored, folder = case(name) / "terraform.tfstate", shutil.copytree(case(name) / "after", tmp_path / "after")
    (finding,) = findings(tfknot.analyze(stored, config=folder, patches=True), "cycle")
    fix = finding.fixes[0]
    assert (fix.kind, line in fix.patch.split("\n")) == (kind, True)
    patched(folder, fix)
    assert not findings(tfknot.analyze(stored, config=folder), "cycle")


def test_a_risk_has_a_patch_too(tmp_path):
    found = case("cycles/cbd-dependent-removed-base-replaced")
    stored, folder = found / "terraform.tfstate", shutil.copytree(found / "before", tmp_path / "before")
    (risk,) = findings(tfknot.analyze(stored, config=folder, patches=True), "cycle-risk")
    patched(folder, next(fix for fix in risk.fixes if fix.kind == "add-create-before-destroy"))
    assert "+    create_before_destroy = true" in "".join(fix.patch or "" for fix in risk.fixes)


def test_an_edit_that_takes_judgement_is_named_with_its_place(tmp_path):
    group = (
        'resource "aws_security_group" "%s" {\n  ingress {\n    security_groups = [aws_security_group.%s.id]\n  }\n}\n'
    )
    found = fixes(written(tmp_path, group % ("web", "db") + group % ("db", "web")))
    assert {(fix.summary, bool(fix.patch)) for fix in found} == {
        (f"Move the ingress of aws_security_group.{place} to a separate aws_vpc_security_group_ingress_rule.", False)
        for place in ("web (main.tf:3)", "db (main.tf:8)")
    }


@pytest.mark.parametrize(
    ("said", "is_rename"),
    [
        ("", True),
        ("moved {\n from = terraform_data.older\n to = terraform_data.old\n}", True),
        ("moved {\n from = terraform_data.older\n to = terraform_data.new\n}", True),
        ('import {\n to = terraform_data.new\n id = "x"\n}', False),
        ("removed {\n from = terraform_data.old\n}", False),
    ],
)
def test_no_rename_is_offered_against_what_the_configuration_says(tmp_path, said, is_rename):
    stored = state(data("base", trigger="1"), data("old", depends=["terraform_data.base"], flagged=True))
    folder = written(tmp_path, block("base", 'triggers_replace = "2"') + block("new") + said)
    (finding,) = findings(tfknot.analyze(stored, config=folder, engine="terraform@1.15.5"), "cycle")
    assert ("add-moved" in {fix.kind for fix in finding.fixes}) == is_rename


@pytest.mark.parametrize(("count", "index"), [("", ""), ("  count  = 1\n", "[0]")])
def test_a_misspelt_output_is_corrected(tmp_path, count, index):
    inner = 'variable "x" {}\n' + block("a", "  input = var.x") + 'output "number" {\n  value = 1\n}\n'
    call = f'module "m" {{\n  source = "./m"\n{count}  x      = module.m{index}.%s\n}}\n'
    (fix,) = fixes(written(tmp_path, {"main.tf": call % "numbre", "m/main.tf": inner}))
    assert patched(tmp_path, fix) == call % "number"


def test_the_json_syntax_gets_words_that_were_tried(tmp_path):
    blocks = {"a": {"input": "${terraform_data.b.id}"}, "b": {"depends_on": ["terraform_data.a"]}}
    (fix,) = fixes(written(tmp_path, {"main.tf.json": json.dumps({"resource": {"terraform_data": blocks}})}))
    assert (fix.simulated, bool(fix.patch), "main.tf.json:1" in fix.summary) == (True, False, True)


def test_an_installed_module_gets_no_patch(tmp_path):
    manifest = {"Modules": [{"Key": "m", "Source": "acme/loop/aws", "Dir": ".terraform/modules/m"}]}
    files = {".terraform/modules/modules.json": json.dumps(manifest), ".terraform/modules/m/main.tf": LOOP}
    found = fixes(written(tmp_path, files | {"main.tf": 'module "m" {\n  source = "acme/loop/aws"\n}\n'}))
    assert {(fix.for_authors_of, bool(fix.patch)) for fix in found} == {("module.m", False)}


@each("deferred", lambda case: case["needless"] or case["outcome"] == "plan-error")
def test_every_patch_for_a_deferred_read_ends_the_finding(tmp_path, case):
    stored, checkout = case / "terraform.tfstate", shutil.copytree(case / "after", tmp_path / "after")
    (finding,) = findings(tfknot.analyze(stored, config=checkout, patches=True), "deferred-replace")
    assert finding.fixes[0].patch
    for number, fix in enumerate(fix for fix in finding.fixes if fix.patch):
        folder = shutil.copytree(case / "after", tmp_path / str(number))
        git_apply(folder, fix.patch)
        report = tfknot.analyze(stored, config=folder)
        assert not findings(report, "deferred-replace")
        assert not {item.address for item in report.change.actions if "delete" in item.action} & set(case["needless"])


def test_no_edit_is_offered_against_a_value_that_really_changes():
    found = case("deferred/needed-value-really-changes")
    for source in ("terraform.tfstate", "after.tfplan"):
        (finding,) = findings(tfknot.analyze(found / source, config=found / "after", patches=True), "deferred-replace")
        assert not any(fix.patch for fix in finding.fixes)


def test_a_read_goes_on_waiting_for_what_a_first_plan_has_yet_to_make(tmp_path):
    (fix,) = fixes(written(tmp_path, ROLE + lookup("depends_on = [aws_iam_role.sso]") + GRANT), "deferred-read-risk")
    assert 'name_regex = local.sso_id != "" ? "admin.*" : null' in patched(tmp_path, fix)
    assert tfknot.analyze(state(), config=tmp_path).change.deferred_reads == ("data.aws_iam_roles.admin",)


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": ROLE + CALL, "m/main.tf": lookup() + GRANT},
        {"main.tf": ROLE + CALL, "m/main.tf": lookup() + REGIONAL},
        {"main.tf": ROLE + CALL, "m/main.tf": PASSED_ON + lookup("path_prefix = terraform_data.path.output") + GRANT},
        {"main.tf": ROLE + lookup("id = aws_iam_role.sso.name") + GRANT},
        {"main.tf": ROLE + lookup("path_prefix = aws_iam_role.sso.name") + GRANT},
        {"main.tf": ROLE.replace("{", "{\n  count = 2") + lookup("depends_on = [aws_iam_role.sso]") + GRANT},
    ],
)
def test_no_patch_lets_a_first_plan_read_too_early(tmp_path, files):
    found = fixes(written(tmp_path, files), "deferred-read-risk")
    assert any("a new workspace" in fix.summary and not fix.simulated for fix in found)
    for fix in (fix for fix in found if fix.patch):
        git_apply(written(tmp_path, files), fix.patch)
        assert any("aws_iam_roles" in read for read in tfknot.analyze(state(), config=tmp_path).change.deferred_reads)


@pytest.mark.parametrize(
    "main",
    [
        'resource "google_project_service" "api" {}\n' + CALL.replace("aws_iam_role.sso", "google_project_service.api"),
        ROLE + CALL + 'provider "aws" {\n  assume_role {\n    role_arn = terraform_data.role.output\n  }\n}\n',
    ],
)
def test_a_steady_read_can_need_its_wait_too(tmp_path, main):
    main = block("role") + main.replace("aws_iam_role.sso]", "terraform_data.role]")
    zones = 'data "google_compute_zones" "all" {}\n' + block(
        "x", "  triggers_replace = data.google_compute_zones.all.names"
    )
    inner = zones if "google" in main else REGIONAL
    (fix,) = fixes(written(tmp_path, {"main.tf": main, "m/main.tf": inner}), "deferred-read-risk")
    assert (fix.summary.startswith("Keep the depends_on"), fix.simulated) == (True, False)


def test_a_module_with_other_callers_gets_no_new_variable(tmp_path):
    written(tmp_path, {"prod/main.tf": ROLE + CALL.replace("./m", "../m"), "m/main.tf": REGIONAL})
    found = fixes(tmp_path / "prod", "deferred-read-risk")
    assert [(fix.kind, bool(fix.patch)) for fix in found] == [("replace-depends-on", True), ("move-read", False)]


def test_a_saved_plan_gets_patches_only_for_files_that_it_was_made_from(tmp_path):
    found = case("deferred/module-depends-on-region")
    folder = shutil.copytree(found / "after", tmp_path / "after")

    def first_fix(source, **options):
        fix = findings(tfknot.analyze(source, patches=True, **options), "deferred-replace")[0].fixes[0]
        return fix.simulated, bool(fix.patch)

    assert first_fix(found / "after.tfplan", config=folder) == (True, True)
    assert first_fix(found / "after.tfplan") == first_fix(tfknot.read(found / "after.tfplan")) == (True, False)
    (folder / "main.tf").write_text("\n" + (folder / "main.tf").read_text())
    assert first_fix(found / "after.tfplan", config=folder) == (True, False)


def test_an_edit_for_plan_time_changes_no_action(tmp_path):
    with zipfile.ZipFile(case("slow/each-instance-reads-big-block") / "after.tfplan") as plan:
        text = plan.read("tfconfig/m-/main.tf").decode().replace("1000", "400")
    found = {fix.kind: fix for fix in tfknot.analyze(state(), config=written(tmp_path, text), patches=True).fixes}
    before = tfknot.analyze(state(), config=tmp_path)
    assert "triggers_replace = each.value.input" in patched(tmp_path, found["each-value"])
    after = tfknot.analyze(state(), config=tmp_path)
    assert after.change.actions == before.change.actions
    assert after.plan_time.estimated_seconds < 0.8 * before.plan_time.estimated_seconds
    assert "local.all_person[each.key].input" in patched(written(tmp_path, text), found["read-once"])


@pytest.mark.parametrize(("loops", "most"), [(0, 1), (60, 33)])
def test_the_predictions_of_one_analysis_are_bounded(monkeypatch, loops, most):
    calls, predict = [], PlanPredictor.predict
    monkeypatch.setattr(PlanPredictor, "predict", lambda *arguments: calls.append(1) or predict(*arguments))
    text = block("x") + "".join(re.sub(r'(?<=[."])([ab])\b', rf"\1_{number}", LOOP) for number in range(loops))
    found = findings(tfknot.analyze(state(data("x")), config=zipped({"main.tf": text})), "cycle")
    assert (len(calls), len(found), all(finding.fixes for finding in found)) == (most, loops, True)
    assert sum(finding.fixes[0].simulated for finding in found) == most - 1


@pytest.mark.parametrize("in_git", [True, False])
def test_the_command_writes_patches_and_says_where_they_apply(tmp_path, monkeypatch, in_git):
    call = 'module "m" {\n  source = "../m"\n}\n'
    top = written(tmp_path / "infra", {"live/prod/main.tf": call, "live/m/main.tf": LOOP})
    if in_git:
        subprocess.run(["git", "init", "--quiet"], cwd=top, check=True)
    monkeypatch.chdir(top / "live/prod")
    (name,) = re.findall(r"Patch: (\S+) \(--patch-dir DIR writes it\)", run("analyze", ".").stdout)
    done = run("analyze", ".", "--patch-dir", "out/new", "--patch", "first.patch", "--format", "json")
    patch = json.loads(done.stdout)["findings"][0]["fixes"][0]["patch"]
    assert patch == (top / "live/prod/out/new" / name).read_text() == (top / "live/prod/first.patch").read_text()
    assert f"--- a/{'live/' * in_git}m/main.tf\n" in patch
    subprocess.run(done.stderr.split("wrote a patch: ")[1].split("\n")[0].split(), check=True)
    assert (top / "live/m/main.tf").read_text() == OPENED

    done = run("analyze", ".", "--patch", "first.patch")
    assert (done.exit_code, "no fix" in done.stderr, (top / "live/prod/first.patch").read_text()) == (0, True, "")
    done = run("analyze", ".", "--patch", "missing/first.patch")
    assert (done.exit_code, "cannot write missing/first.patch" in done.stderr) == (2, True)


def test_preview_writes_a_patch(tmp_path):
    written(tmp_path, {"main.tf": LOOP, "terraform.tfstate": state()})
    assert run("preview", tmp_path, "--no-base", "--patch", tmp_path / "fix.patch").exit_code == 0
    git_apply(tmp_path, (tmp_path / "fix.patch").read_text())
    assert (tmp_path / "main.tf").read_text() == OPENED


def test_source_text_is_in_no_report_unless_patches_are_asked_for(tmp_path):
    written(tmp_path, LOOP.replace("  depends_on", f'  input = "{SECRET}"\n  depends_on'))
    assert SECRET in run("analyze", tmp_path, "--format=json", "--patch", tmp_path / "fix.patch").stdout
    for output in tfknot.render.FORMATS:
        assert SECRET not in run("analyze", tmp_path, "--format", output).stdout
    report = tfknot.analyze(state(), config=tmp_path)
    assert (report.findings[0].fixes[0].simulated, b"patch" in report.to_json()) == (True, False)
