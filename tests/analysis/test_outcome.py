import json

import pytest

import tfknot
from tests.support.builders import state
from tests.support.cases import case, each
from tests.support.cloud import recorded
from tests.support.predicting import block, data, files, predicted
from tfknot.render import FORMATS
from tfknot.report import Report

A = block("a", 'triggers_replace = "1"')
STORED = [data("a", trigger="1")]
UNSEEN = 'variable "unseen" {}\n'
MOVED = block("b", 'triggers_replace = "1"') + "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}\n"
IMPORTED = A + block("b") + 'import {\nto = terraform_data.b\nid = "x"\n}\n'


@pytest.mark.parametrize(
    ("new", "outcome", "words"),
    [
        (A, "no-change", "No changes"),
        (A + block("b"), "changes", "1 to add"),
        (MOVED, "changes", "Moves terraform_data.a to terraform_data.b"),
        (IMPORTED, "changes", "Imports terraform_data.b"),
        (A + 'output "name" { value = 1 }', "changes", "Adds output name"),
        (block("a", 'triggers_replace = "2"'), "destroys", "1 to replace"),
        (UNSEEN + block("a", "triggers_replace = var.unseen"), "unknown", "in doubt"),
        (A + 'module "m" { source = "acme/m/aws" }', "unknown", "Not seen"),
        (block("a", "input = terraform_data.b.id") + block("b", "input = terraform_data.a.id"), "fails", "cycle"),
        (block("a", "input = var.undeclared"), "fails", "plan-fails"),
    ],
)
def test_the_outcome_leads_each_format(new, outcome, words):
    report = predicted(STORED, new, A)
    assert report.to_dict()["change"]["outcome"] == outcome
    text, markdown, sarif = (FORMATS[name].write(report) for name in ("text", "markdown", "sarif"))
    assert text.startswith(f"Outcome: {outcome}.")
    assert words in " ".join(text.split())
    assert f"Outcome: {outcome}" in markdown.splitlines()[0].replace("\\", "")
    assert json.loads(sarif)["runs"][0]["properties"]["outcome"] == outcome


def test_moves_and_imports_are_listed():
    moves = predicted(STORED, MOVED, A).to_dict()["change"]["moves"]
    assert moves == [{"from": "terraform_data.a", "to": "terraform_data.b"}]
    assert predicted(STORED, IMPORTED, A).change.imports == ("terraform_data.b",)


def test_an_import_in_plan_json():
    plan = json.loads((case("failing/duplicate-rule") / "after.plan.json").read_text())
    [item, *_] = (item for item in plan["resource_changes"] if item["change"]["actions"] == ["no-op"])
    item["change"]["importing"] = {"id": "x"}
    assert tfknot.analyze(json.dumps(plan).encode()).change.imports == (item["address"],)


@pytest.mark.parametrize(
    ("body", "changes"),
    [
        ('value = "old"', []),
        ('value = "new"', [("update", True)]),
        ("value = null", [("update", True)]),
        ('value = "old"\nsensitive = true', [("update", True)]),
        ("value = var.unseen", []),
        ('value = "${var.unseen}!"', [("update", False)]),
        (None, [("delete", True)]),
    ],
)
def test_predicted_outputs(body, changes):
    stored = json.loads(state()) | {"outputs": {"name": {"value": "old", "type": "string"}}}
    new = UNSEEN + (f'output "name" {{\n{body}\n}}' if body else "")
    base = UNSEEN + 'output "name" { value = var.unseen }'
    report = tfknot.analyze(json.dumps(stored).encode(), config=files(new), base=files(base))
    assert [(item.action, item.certain) for item in report.change.outputs] == changes


@each("deferred", lambda case: case.has("after.tfplan") and case.has("after.plan.json"))
def test_each_kind_of_input_shows_the_same_outputs(case):
    first, *others = ([(item.name, item.action) for item in report.change.outputs] for report in recorded(case))
    assert others == [first, first]


def test_a_report_of_an_earlier_release_does_not_read_as_no_change():
    document = predicted(STORED, A, A).to_dict()
    del document["change"]["outcome"]
    assert Report.from_json(json.dumps(document)).change.outcome == "unknown"
