"""A release refuses what the language gained after it, and what only the other engine has."""

import pytest

from tests.support.cases import findings
from tests.support.predicting import block, predicted

REMOVED = "removed {\nfrom = terraform_data.old\nlifecycle {\ndestroy = false\n}\n}\n"
ENABLED = block("a", "lifecycle {", "enabled = true", "}")


def refusals(text, engine):
    return [item.summary for item in findings(predicted([], text, engine=engine), "plan-fails")]


@pytest.mark.parametrize(
    ("text", "refusing", "accepting"),
    [
        (REMOVED, "terraform@1.6.6", "terraform@1.7.0"),
        (REMOVED, "opentofu@1.9", "opentofu@1.10"),
        (ENABLED, "terraform@1.15.5", "opentofu@1.11.5"),
        ('output "o" {\nvalue = 1\ntype = number\n}\n', "opentofu@1.11.5", "terraform@1.15.5"),
        (block("a", 'input = urldecode("a")'), "terraform@1.15.5", "opentofu@1.7.0"),
        (block("a", 'input = core::lower("A")'), "terraform@1.7.5", "terraform@1.8.0"),
        (block("a", "input = tofu.workspace"), "terraform@1.15.5", "opentofu@1.8.0"),
    ],
)
def test_a_feature_needs_a_release_that_has_it(text, refusing, accepting):
    assert len(refusals(text, refusing)) == 1
    assert refusals(text, accepting) == []


def test_the_fix_names_the_first_release():
    [finding] = findings(predicted([], REMOVED, engine="terraform@1.5.7"), "plan-fails")
    assert "Terraform 1.7 or later" in finding.fixes[0].summary


def test_the_release_that_wrote_the_state_is_not_held_against_a_change():
    assert refusals(REMOVED, None) == []


def test_a_function_that_is_only_tried_is_not_refused():
    assert refusals(block("a", 'input = try(urldecode("a"), "a")'), "terraform@1.15.5") == []
