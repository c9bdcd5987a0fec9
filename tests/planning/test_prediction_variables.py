"""Where a prediction takes its variables and its workspace's name from."""

import pytest

import tfknot
from tests.support.builders import state
from tests.support.diagnostics import codes
from tests.support.predicting import CHAIN, CHAIN_STATE, REPLACED, actions, block, data, predicted


@pytest.mark.parametrize(
    ("found", "passed", "changes"),
    [
        ({}, {"environment": {"TF_VAR_release": "2"}}, True),
        ({"terraform.tfvars": 'release = "1"'}, {"environment": {"TF_VAR_release": "2"}}, False),
        ({"terraform.tfvars": 'release = "1"', "a.auto.tfvars.json": '{"release": "2"}'}, {}, True),
        ({"a.auto.tfvars": 'release = "2"', "b.auto.tfvars": '\ufeffrelease = "1"\r\n'}, {}, False),
        ({"terraform.tfvars": 'release = "1"'}, {"assignments": ("release=2",)}, True),
        ({"other.tfvars": 'release = "2"'}, {}, False),
    ],
)
def test_variables_are_taken_in_the_engines_order(found, passed, changes):
    main = {"main.tf": CHAIN + 'variable "release" { default = "1" }'} | found
    assert actions(predicted(CHAIN_STATE, main, variables=tfknot.Variables(**passed))) == (REPLACED if changes else {})


def test_a_flag_is_an_expression_only_for_a_variable_of_a_complex_type():
    main = 'variable "names" { type = set(string) }\n' + block("a", "for_each = var.names")
    report = predicted([], main, variables=tfknot.Variables(assignments=('names=["x", "y"]',)))
    assert actions(report) == {'a["x"]': "create", 'a["y"]': "create"}


def test_a_flag_is_not_taken_to_have_been_applied_with_the_base():
    main = CHAIN + 'variable "release" {}'
    report = predicted(CHAIN_STATE, main, base=main, variables=tfknot.Variables(assignments=("release=2",)))
    assert actions(report) == REPLACED


def test_a_variable_file_in_the_repository_is_read_in_each_revision(tmp_path):
    for name, release in (("base", "1"), ("new", "2")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.tf").write_text(CHAIN + 'variable "release" {}')
        (tmp_path / name / "prod.tfvars").write_text(f'release = "{release}"')
    variables = tfknot.Variables(files=(tmp_path / "new" / "prod.tfvars",))
    report = tfknot.analyze(state(*CHAIN_STATE), config=tmp_path / "new", base=tmp_path / "base", variables=variables)
    assert actions(report) == REPLACED


def test_the_workspace_is_named_or_said_to_be_assumed():
    stored, main = [data("a", trigger="prod")], block("a", "triggers_replace = terraform.workspace")
    assert actions(predicted(stored, main, workspace="prod")) == {}
    assert actions(predicted(stored, {"main.tf": main, ".terraform/environment": "prod"})) == {}
    assert "workspace-assumed" in codes(predicted(stored, main))
