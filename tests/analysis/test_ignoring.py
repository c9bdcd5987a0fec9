import json

import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.builders import resource, state, zipped
from tests.support.cases import case, findings
from tests.support.diagnostics import codes
from tfknot.render import as_markdown, as_text
from tfknot_service.cli import app

A = 'resource "terraform_data" "a" {\n  input = terraform_data.b.id\n}\n'
B = 'resource "terraform_data" "b" { input = terraform_data.a.id }\n'
OTHER = 'resource "terraform_data" "other" {}\n'
CALL = 'module "m" {\n  source = "./m"\n}\n'
IGNORE = "tfknot:ignore cycle we know"
PROVIDER = 'provider "kube" {\n  host = null_resource.cluster.id\n}\n'
CLUSTER = """
terraform {
  required_providers {
    kube = { source = "hashicorp/kubernetes" }
  }
}
resource "null_resource" "cluster" {}
resource "kubernetes_namespace" "app" { provider = kube }
"""


def analysed(main, **files):
    return tfknot.analyze(zipped({"main.tf": main, **files}))


def folder(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    return path


@pytest.mark.parametrize(
    "text",
    [
        f"# {IGNORE}\n{A}{B}",
        f"{OTHER}// {IGNORE}\n# More words.\n{A}{B}",
        f"/* {IGNORE} */\n{A}{B}",
        f"\ufeff#{IGNORE}\n{A}{B}".replace("\n", "\r\n"),
        A.replace("{", f"{{ # {IGNORE}") + B,
        A.replace(".id", f".id # {IGNORE}") + B,
        A + B.replace("\n", f" # {IGNORE}\n") + OTHER,
        f"# tfknot:ignore slow-plan, cycle: we know\n{A}{B}",
        f"locals {{\n  z = 1\n  # {IGNORE}\n  x = local.y\n  y = local.x\n}}\n",
    ],
)
def test_a_comment_on_or_above_a_block_sets_its_finding_aside(text):
    report = analysed(text)
    assert (report.findings, report.fails("warning")) == ((), False)
    assert [(item.finding.rule, item.ignore.reason) for item in report.ignored] == [("cycle", "we know")]
    assert all("1 ignored" in shown and "we know" in shown for shown in (as_text(report), as_markdown(report)))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (f"# {IGNORE}\n{OTHER}{A}{B}", ""),
        (OTHER.replace("\n", f" # {IGNORE}\n") + A + B, ""),
        (f"# tfknot:ignore cycle-risk we know\n{A}{B}", ""),
        (A.replace("{", f"{{\n  triggers_replace = <<E\n# {IGNORE}\nE") + B, ""),
        (A.replace("{", f'{{\n  triggers_replace = "${{1}} # {IGNORE}"') + B, ""),
        (f"# Never write {IGNORE}\n{A}{B}", ""),
        (f"\n# {IGNORE}\n\n{A}{B}", ("ignore-invalid", 2)),
        (f"# tfknot:ignore cycle\n{A}{B}", ("ignore-invalid", 1)),
        (f"# tfknot:ignore cycles we know\n{A}{B}", ("ignore-unknown-rule", 1)),
        (f"# tfknot:ignore\n{A}{B}", ("ignore-invalid", 1)),
    ],
)
def test_what_is_no_ignore_of_the_finding_leaves_it(text, note):
    report = analysed(text)
    assert (report.fails("critical"), report.ignored) == (True, ())
    assert [(item.code, item.line) for item in report.diagnostics] == ([note] if note else [])


def test_a_comment_on_a_call_covers_what_is_inside_it_and_no_other_call():
    report = analysed(f"# {IGNORE}\n{CALL}" + CALL.replace('"m"', '"m2"'), **{"m/main.tf": A + B})
    assert [finding.addresses[0][:10] for finding in report.findings] == ["module.m2."]
    assert len(report.ignored) == 1


def test_a_provider_block_is_matched_under_its_local_name():
    assert [each.rule for each in analysed(PROVIDER + CLUSTER).findings] == ["provider-on-resource"]
    assert not analysed(f"# tfknot:ignore provider-on-resource fine\n{PROVIDER}{CLUSTER}").findings


@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ("cycle # we know", True),
        ("cycle module.m # we know", True),
        ("  cycle\tmodule.m.terraform_data.b#we know", True),
        ("ID # we know", True),
        ("cycle terraform_data.b # we know", False),
        ("cycle module.m", False),
        ("cycle we know", False),
        ("cycle module.m[0] # we know", False),
    ],
)
def test_the_ignore_file(line, counts):
    (finding,) = analysed(CALL, **{"m/main.tf": A + B}).findings
    text = f"# Ours\r\n\r\n{line.replace('ID', finding.id)}\r\n".encode("utf-16")
    report = analysed(CALL, **{"m/main.tf": A + B, ".tfknotignore": text})
    assert [item.ignore.origin for item in report.ignored] == ([".tfknotignore:3"] if counts else [])
    assert report.fails("critical") != counts


def test_an_unused_ignore_is_named_once_and_only_where_its_rule_ran(tmp_path):
    main = CALL + CALL.replace('"m"', '"m2"')
    folder(tmp_path, {"main.tf": main, "m/main.tf": f"# {IGNORE}\n{OTHER}", ".tfknotignore": "growth # later"})
    assert not tfknot.analyze(tmp_path).notes
    [note] = tfknot.analyze(state(), config=tmp_path).diagnostics
    assert (note.code, note.file, note.line) == ("ignore-unused", "m/main.tf", 1)


def test_a_change_cannot_ignore_the_critical_finding_that_it_brings():
    def compared(before, after):
        return tfknot.analyze(state(), config=zipped({"main.tf": after}), base=zipped({"main.tf": before}))

    ignoring = f"# {IGNORE}\n{A}{B}"
    smuggled = compared(OTHER, ignoring)
    assert smuggled.fails("critical") and codes(smuggled) == ["ignore-not-merged"]
    merged_first = compared(f"# {IGNORE}\n" + OTHER.replace("other", "a"), ignoring)
    assert not merged_first.fails("critical") and "added by this change" not in as_markdown(merged_first)
    of_standing = compared(A + B, ignoring)
    assert not of_standing.findings and "added by this change" in as_markdown(of_standing)
    assert compared(ignoring, A + B).fails("critical")


def test_explain_heeds_no_ignore():
    config = zipped({"main.tf": f"# {IGNORE}\n{A}{B}"})
    (finding,) = tfknot.explain("Error: Cycle: terraform_data.a, terraform_data.b\n", config=config).findings
    assert {link.origin for link in finding.loop} == {"main.tf:3", "main.tf:5"}


def test_the_command_line_finds_the_file_beside_a_state(tmp_path):
    stale = state(resource("null_resource.a", ["null_resource.b"]), resource("null_resource.b", ["null_resource.a"]))
    folder(tmp_path, {"terraform.tfstate": stale.decode(), "elsewhere": "cycle # we know"})

    def status(*options):
        arguments = ["analyze", str(tmp_path / "terraform.tfstate"), "--destroy", "--fail-on", "critical", *options]
        return CliRunner().invoke(app, arguments).exit_code

    assert (status(), status("--ignore-file", str(tmp_path / "elsewhere")), status("--ignore-file", "no")) == (1, 0, 2)
    (tmp_path / "elsewhere").rename(tmp_path / ".tfknotignore")
    assert (status(), status("--no-ignore")) == (0, 1)


def sarif_run(root, **environment):
    result = CliRunner().invoke(app, ["analyze", str(root), "--format", "sarif"], env=environment)
    return json.loads(result.stdout)["runs"][0]


def places(result):
    physical = (each["physicalLocation"] for each in (*result["locations"], *result["relatedLocations"]))
    return {(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in physical}


def test_sarif_points_into_the_repository_and_keeps_its_fingerprints(tmp_path):
    folder(tmp_path, {".git/HEAD": "", "envs/a b/main.tf": CALL.replace("./m", "../../m"), "m/main.tf": A + B})
    run = sarif_run(tmp_path / "envs/a b", TFKNOT_URL="https://ops.example.test/tfknot/")
    (result,) = run["results"]
    assert (result["ruleId"], result["level"], places(result)) == (
        "cycle",
        "error",
        {("m/main.tf", 1), ("m/main.tf", 4)},
    )
    assert run["tool"]["driver"]["rules"][0]["helpUri"] == "https://ops.example.test/tfknot/rules/cycle"
    assert run["automationDetails"]["id"] == "tfknot/envs/a b/"
    assert "hunter2" not in json.dumps(sarif_run(tmp_path / "envs/a b", TFKNOT_URL="https://u:hunter2@example.test"))
    folder(tmp_path, {"m/main.tf": OTHER + B + A})
    assert sarif_run(tmp_path / "envs/a b")["results"][0]["partialFingerprints"] == result["partialFingerprints"]


def test_sarif_puts_an_installed_modules_finding_at_its_call_and_gaps_in_notifications(tmp_path):
    manifest = {"Modules": [{"Key": "m", "Dir": ".terraform/modules/m", "Source": "acme/m/aws"}]}
    main = OTHER + CALL.replace("./m", "acme/m/aws") + 'module "absent" { source = "acme/absent/aws" }\n'
    files = {
        "main.tf": main,
        ".terraform/modules/m/main.tf": A + B,
        ".terraform/modules/modules.json": json.dumps(manifest),
    }
    folder(tmp_path, {".git/HEAD": ""})
    run = sarif_run(folder(tmp_path / "a b", files))
    assert list(map(places, run["results"])) == [{("a%20b/main.tf", 2)}]
    (notification,) = run["invocations"][0]["toolExecutionNotifications"]
    assert notification["level"] == "warning" and "module.absent" in notification["message"]["text"]


@pytest.mark.parametrize(("text", "succeeded"), [("", True), ('module "absent" { source = "a/b/aws" }\n', False)])
def test_sarif_with_no_result_is_a_pass_only_if_all_was_seen(tmp_path, text, succeeded):
    run = sarif_run(folder(tmp_path, {"main.tf": OTHER + text}))
    assert (run["results"], run["invocations"][0]["executionSuccessful"]) == ([], succeeded)


def test_a_needless_replacement_can_be_ignored_at_its_read(tmp_path):
    found = case("deferred/module-depends-on-region")
    [finding] = findings(tfknot.analyze(found / "after.tfplan"), "deferred-replace")
    (tmp_path / "ignores").write_text(f"deferred-replace {finding.chain[0].target} # we know\n")
    report = tfknot.analyze(found / "after.tfplan", ignore_file=tmp_path / "ignores")
    assert [item.finding.id for item in report.ignored] == [finding.id]
