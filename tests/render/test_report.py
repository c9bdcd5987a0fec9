import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.cases import case
from tests.support.predicting import block, data, files, predicted
from tfknot.render import as_markdown, as_text
from tfknot.render.markdown import as_inline_markdown
from tfknot_service.cli import app

CYCLE = case("cycles/cbd-dependent-removed-base-replaced")
A = block("a", 'triggers_replace = "1"')
STORED = [data("a", trigger="1")]
SIZES = ("Plan time", "Slowest replacement", "pairs of instances in which one depends on the other")


@pytest.mark.parametrize("write", [as_text, as_markdown])
def test_the_outcome_comes_first_then_what_is_destroyed_then_the_findings(write):
    text = write(tfknot.analyze(CYCLE / "after.tfplan"))
    places = [text.index(words) for words in ("Outcome: fails", "Destroys", "Error: Cycle", "Fix")]
    assert places == sorted(places)


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_sizes_that_do_not_matter_take_verbose(output):
    arguments = ["analyze", str(CYCLE / "after.tfplan"), "--format", output]
    brief, verbose = (CliRunner().invoke(app, arguments + more).stdout for more in ([], ["--verbose"]))
    assert [(words in brief, words in verbose) for words in SIZES] == [(False, True)] * len(SIZES)


def test_sizes_come_with_a_slow_plan():
    text = as_text(tfknot.analyze(CYCLE / "after.tfplan", thresholds=tfknot.Thresholds(warning_seconds=0)))
    assert "slow-plan" in text and all(words in text for words in SIZES)


def test_a_deposed_object_is_not_listed_as_if_it_were_the_resource():
    text = as_text(tfknot.analyze(case("cycles/leftover-deposed-dependency-replaced") / "after.tfplan"))
    assert "Destroys       null_resource.server (deposed)" in text


def test_the_cause_of_a_loss_of_data_comes_before_the_loss():
    text = as_text(tfknot.analyze(case("deferred/module-depends-on-region") / "after.tfplan"))
    assert text.index("CRITICAL deferred-replace") < text.index("CRITICAL data-loss")


def test_a_doubt_about_the_folder_comes_first():
    headline, first, *_ = as_text(tfknot.analyze(CYCLE / "terraform.tfstate", config=files(A))).splitlines()
    assert "Check the input" in headline and "No findings" not in headline
    assert "Is it the right folder?" in first


def test_a_state_alone_is_not_good_news():
    state = b'{"version": 4, "terraform_version": "1.10.3", "serial": 1, "lineage": "x", "resources": []}'
    headline, first, *_ = as_text(tfknot.analyze(state)).splitlines()
    assert "incomplete" in headline and "A state alone" in first


def test_moved_blocks_are_fenced_as_hcl():
    renamed = block("b", 'triggers_replace = "1"')
    assert "```hcl" in as_markdown(predicted(STORED, renamed, A))


def test_a_syntax_error_is_the_only_finding():
    report = tfknot.analyze(CYCLE / "terraform.tfstate", config=files('resource "a" {{'))
    assert [finding.rule for finding in report.findings] == ["plan-fails"]


def test_preview_takes_verbose_for_one_root_module():
    arguments = ["preview", str(CYCLE / "after"), "--no-base", "--verbose"]
    one = CliRunner().invoke(app, [*arguments, "--state", str(CYCLE / "terraform.tfstate")])
    assert all(words in one.stdout for words in SIZES), one.output


def test_a_command_in_a_message_is_code_in_markdown():
    report = tfknot.analyze(CYCLE / "terraform.tfstate", config=files(A + 'module "m" { source = "acme/m/aws" }'))
    assert "Run `terraform init` in" in as_markdown(report)


@pytest.mark.parametrize("path", ["/srv/infra/main.tf:3", "app/.terraform/modules/m", "app/../lib/main.tf"])
def test_a_path_is_one_piece_of_code(path):
    assert as_inline_markdown(f"See {path}. Then") == f"See `{path}`. Then"


def test_backticks_let_no_markup_through():
    assert as_inline_markdown("a.b`<b>``@c` `<i>") == r"`a.b` `<b>` `@c` \`&lt;i&gt;"


def test_a_long_label_leaves_the_column_straight():
    lines = as_text(tfknot.analyze(CYCLE / "after.tfplan"), verbose=True).splitlines()
    below = lines[lines.index("Slowest replacement") + 1]
    graph = next(line for line in lines if line.startswith("Size"))
    assert len(below) - len(below.lstrip()) == len(graph) - len(graph.removeprefix("Size").lstrip())


def test_a_finding_from_plan_json_has_its_file_and_line_from_the_configuration():
    folder = case("cycles/reversed-dependency-both-replaced")
    report = tfknot.analyze(folder / "after.plan.json", config=folder / "after")
    assert report.findings[0].locations == tfknot.analyze(folder / "after.tfplan").findings[0].locations
    assert "**At:** `main.tf:" in as_markdown(report)
    assert not report.notes


def test_each_resource_stands_under_what_happens_to_it():
    text = " ".join(as_text(predicted(STORED, block("a", 'triggers_replace = "2"') + block("b"), A)).split())
    assert "Replaces terraform_data.a (forced by triggers_replace) Adds terraform_data.b" in text


def test_a_quick_replacement_is_not_mentioned():
    assert "Slowest replacement" not in as_text(tfknot.analyze(CYCLE / "terraform.tfstate"))
