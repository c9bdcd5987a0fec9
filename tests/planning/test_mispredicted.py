"""Changes to real repositories on which a prediction was once sure and wrong, or in needless doubt."""

import json
from pathlib import Path

import pytest

import tfknot
from tests.support.builders import provider, resource
from tests.support.predicting import actions, block, data, predicted

CASES = Path(__file__).parents[1] / "cases" / "mispredicted"
OUTCOMES = {
    "container-key-dropped-by-provider": "changes",
    "external-reads-edited-folder": "unknown",
    "home-folder-test": "no-change",
    "inline-policy-unchanged": "no-change",
    "move-and-removed-output": "changes",
    "no-table-removed-argument": "unknown",
    "unused-variable-without-value": "changes",
    "upgrade-adds-data-source-attribute": "no-change",
    "zones-gain-filter": "unknown",
}


def report_of(name, has_base):
    folder = CASES / name
    base = folder / "before" if has_base else None
    return tfknot.analyze(folder / "terraform.tfstate", config=folder / "after", base=base)


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize("name", OUTCOMES)
def test_each_action_of_the_engine_is_predicted_or_in_doubt_and_no_other(name, has_base):
    report, real = report_of(name, has_base), json.loads((CASES / name / "case.json").read_text())["actions"]
    likeliest = {item.address: item.action for item in report.change.actions}
    possible = {doubt.address: doubt.actions for doubt in report.change.doubts}
    assert (report.change.outcome, report.gaps) == (OUTCOMES[name], ())
    assert likeliest.keys() <= real.keys()
    assert all(action in possible.get(address, [likeliest.get(address)]) for address, action in real.items())
    assert bool(possible) == (OUTCOMES[name] == "unknown")


@pytest.mark.parametrize("has_base", [True, False])
def test_instances_that_can_only_be_created_hide_no_cycle(has_base):
    report = report_of("new-data-source-feeds-for-each", has_base)
    assert (report.change.cycle, report.change.outcome, report.gaps) == ("no", "changes", ())
    assert [set(doubt.actions) for doubt in report.change.doubts] == [{"create", "no-op"}]


@pytest.mark.parametrize(
    ("edited", "expected"),
    [("src/app.py", {"a": "update"}), ("pack.py", {"a": "update"}), ("other/app.py", {}), ("builds/new.zip", {})],
)
def test_a_program_is_in_doubt_only_when_a_path_that_it_is_given_is_edited(edited, expected):
    query = {"paths": '{"root":"."}', "source_path": '[{"path":"./src"}]', "artifacts": "builds"}
    arguments = {"program": ["python3", "./pack.py"], "query": query}
    main = 'data "external" "f" {\n' + "".join(f"{name} = {json.dumps(value)}\n" for name, value in arguments.items())
    main += "}\n" + block("a", "input = data.external.f.result.sum")
    # The result names what the program built, so that folder is not taken for a new input.
    result = {"sum": "1", "filename": "builds/old.zip"}
    read = resource("data.external.f", using=provider("external"), attributes=arguments | {"result": result})
    base = {"main.tf": main, "src/app.py": "old", "other/app.py": "old", "pack.py": "old"}
    report = predicted([read, data("a", given="1", depends=["data.external.f"])], base | {edited: "new"}, base)
    assert actions(report) == expected


def test_an_attribute_that_a_stored_result_lacks_is_not_null():
    main = 'data "aws_caller_identity" "me" {}\n' + block("a", "triggers_replace = data.aws_caller_identity.me.arn")
    read = resource("data.aws_caller_identity.me", using=provider("aws"), attributes={"id": "1", "account_id": "1"})
    change = predicted([read, data("a", trigger="arn:1")], main).change
    assert (change.actions, [doubt.address for doubt in change.doubts]) == ((), ["terraform_data.a"])


@pytest.mark.parametrize(("document", "certain"), [("{ a = 1, b = 2 }", False), ("{ a = 2 }", True)])
def test_json_that_the_provider_may_have_trimmed_is_no_certain_change(document, certain):
    main = (
        f'resource "aws_cloudwatch_dashboard" "a" {{\ndashboard_name = "a"\ndashboard_body = jsonencode({document})\n}}'
    )
    attributes = {"id": "a", "dashboard_name": "a", "dashboard_body": '{"a":1}'}
    report = predicted([resource("aws_cloudwatch_dashboard.a", using=provider("aws"), attributes=attributes)], main)
    assert [(item.action, item.certain) for item in report.change.actions] == [("update", certain)]
