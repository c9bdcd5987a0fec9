"""`--fail-on` passes only a plan that is known to work."""

import json

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import tfknot
from tests.support.builders import state
from tests.support.cases import case, each
from tests.support.diagnostics import gap_codes
from tests.support.predicting import block, data, predicted
from tfknot_service.cli import app

LOOP = block("a", "input = terraform_data.b.id") + block("b", "input = terraform_data.a.id")


def check(*arguments):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments), "--fail-on=critical"])


@each("cycles", lambda case: case["outcome"] != "ok" and case.has("after.plan.json"))
def test_no_cycling_plan_passes_as_json(case):
    done = check(case / "after.plan.json")
    assert done.exit_code == 1 or (done.exit_code == 2 and "Plan JSON" in done.stderr)


@each("cycles", lambda case: case["outcome"] != "ok" and case.has("after.tfplan"))
def test_a_saved_plan_that_cycles_fails_even_if_the_base_has_the_cycle(case):
    assert check(case / "after.tfplan", "--base", case / "after.tfplan", "--allow-gaps").exit_code == 1


def test_plan_json_that_only_creates_passes():
    assert check(case("cycles/reversed-dependency-both-replaced") / "before.plan.json").exit_code == 0


def test_a_plan_that_the_engine_marked_as_failed_does_not_pass_with_any_option(tmp_path):
    plan = json.loads((case("cycles/reversed-dependency-both-replaced") / "before.plan.json").read_text())
    (tmp_path / "plan.json").write_text(json.dumps(plan | {"errored": True}))
    done = check(tmp_path / "plan.json", "--allow-gaps")
    assert (done.exit_code, "plan-fails" in done.stdout) == (1, True)


def test_a_pre_existing_cycle_counts():
    report = predicted([], LOOP + block("other"), base=LOOP)
    assert [(finding.rule, finding.introduced) for finding in report.blockers("critical").findings] == [
        ("cycle", False)
    ]


def test_a_destroy_against_prevent_destroy_fails():
    main = block("a", 'triggers_replace = "%s"', "lifecycle {", "prevent_destroy = true", "}")
    assert not predicted([data("a", trigger="1")], main % 1).fails("critical")
    (rejection,) = predicted([data("a", trigger="1")], main % 2).blockers("critical").findings
    assert rejection.addresses == ("terraform_data.a",)


@pytest.mark.parametrize(
    ("main", "status"), [(block("a", "input = terraform_data.a.id"), 1), ('module "m" { source = "org/m/aws" }', 2)]
)
def test_a_folder_alone_that_is_rejected_or_not_all_there_does_not_pass(tmp_path, main, status):
    (tmp_path / "main.tf").write_text(main)
    assert check(tmp_path).exit_code == status


@pytest.mark.parametrize("main", ['locals { a = { b = 1 }["c"] }', block("a", "input = var.misspelled")])
def test_an_expression_that_fails_stops_a_check_even_if_no_action_turns_on_it(main):
    report = predicted([], main)
    assert len(gap_codes(report)) == 1 and report.fails("critical")


def test_an_edit_to_a_var_file_that_was_not_given_stops_a_check_even_if_the_variable_has_a_default():
    main = 'variable "v" { default = "1" }\n' + block("a", "triggers_replace = var.v")
    new, base = ({"main.tf": main, "env/prod.tfvars": f'v = "{value}"'} for value in "21")
    report = predicted([data("a", trigger="1")], new, base)
    assert [gap.name for gap in report.blockers("critical").unseen] == ["env/prod.tfvars"]


def test_a_fleet_with_a_state_that_cannot_be_read_does_not_pass(tmp_path):
    (tmp_path / "whole.tfstate").write_bytes(state(data("a")))
    (tmp_path / "cut.tfstate").write_bytes(state(data("a"))[:-20])
    command = ["fleet", str(tmp_path), "--fail-on=critical"]
    done = CliRunner().invoke(app, command)
    assert (done.exit_code, "cut.tfstate cannot be read" in done.stderr) == (2, True)
    assert CliRunner().invoke(app, [*command, "--allow-gaps"]).exit_code == 0


def test_an_unknown_verdict_is_a_gap_that_names_its_cause():
    newer = predicted([data("a")], block("a"), engine="terraform@1.99.0")
    alone = tfknot.analyze(state(data("a")), replace=["terraform_data.a"])
    for report, code in ((newer, "engine-too-new"), (alone, "state-only")):
        assert len(report.blockers("critical").unseen) == 1
        assert (report.change.cycle, report.misses_change, gap_codes(report)) == ("unknown", True, [code])


def test_no_ignore_lets_a_plan_pass_that_the_engine_marked_as_failed(tmp_path):
    (tmp_path / "ignores").write_text("cycle # we know\n")
    saved = tfknot.read(case("cycles/reversed-dependency-both-replaced") / "after.tfplan")
    for errored in (False, True):
        plan = replace(saved, plan=replace(saved.plan, errored=errored))
        report = tfknot.analyze(plan, ignore_file=tmp_path / "ignores")
        assert (len(report.ignored), report.fails("critical")) == (1, errored)


@pytest.mark.parametrize("new", ["locals {}", block("a", 'triggers_replace = "2"')])
def test_a_loss_of_data_passes_once_the_change_acknowledges_it(tmp_path, new):
    for folder, text in (("base", block("a", 'triggers_replace = "1"')), ("new", new)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "main.tf").write_text(text)
    (tmp_path / "state").write_bytes(state(data("a", trigger="1")))
    command = f"analyze {tmp_path}/state --config {tmp_path}/new --base {tmp_path}/base --fail-on warning"
    arguments = [*command.split(), "--data-type", "terraform_data"]
    assert CliRunner().invoke(app, arguments).exit_code == 1
    (tmp_path / "new" / ".tfknotignore").write_text("data-loss terraform_data.a # no longer needed")
    done = CliRunner().invoke(app, arguments)
    assert (done.exit_code, done.stdout.startswith("Outcome: destroys.")) == (0, True)
