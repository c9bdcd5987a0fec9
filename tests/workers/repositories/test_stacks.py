"""The units of a `terragrunt.stack.hcl`, which no commit holds."""

import pytest

from tests.workers.repositories import samples
from tests.workers.repositories.samples import FROM_VARIABLE
from tests.workers.repositories.support import all_bytes
from tests.workers.repositories.test_reach import start  # noqa: F401 - a fixture

UNIT = (
    'terraform { source = "${get_repo_root()}/modules/m" }\ninputs = { trigger = %s }\n'
    'remote_state {\nbackend = "s3"\nconfig = { key = "${basename(get_terragrunt_dir())}.tfstate" }\n}\n'
)
SECRET = "planted-secret"
REPLACED = ["delete-create"]


def stack(source="../units/app", **triggers):
    block = 'unit "%s" {\nsource = "%s"\npath = "%s"\nvalues = { trigger = %s }\n}\n'
    units = ({"a": '"1"', "b": '"1"'} | triggers).items()
    return {"live/terragrunt.stack.hcl": "".join(block % (name, source, name, value) for name, value in units)}


@pytest.fixture
def service(start):  # noqa: F811
    files = {"modules/m/main.tf": FROM_VARIABLE, "units/app/terragrunt.hcl": UNIT % "values.trigger"} | stack()
    states = {f"{name}.tfstate": samples.state("1", name) for name in "ab"}
    return start(states, files, environment={"TOKEN": SECRET})


@pytest.mark.parametrize(
    ("change", "predicted"),
    [
        (stack(b='"2"'), {"b.tfstate": REPLACED}),
        ({"units/app/terragrunt.hcl": UNIT % '"${values.trigger}0"'}, {"a.tfstate": REPLACED, "b.tfstate": REPLACED}),
        ({"modules/m/more.tf": "locals {}"}, {"a.tfstate": [], "b.tfstate": []}),
        ({"README.md": ""}, {}),
    ],
)
def test_a_branch_is_predicted_for_the_units_that_it_reaches(service, change, predicted):
    assert service.status(change)[0] == "success"
    assert {key: actions for (branch, key), actions in service.proposed().items() if branch == "pr-7"} == predicted
    assert not service.problems()


def test_units_that_cannot_be_generated_are_no_pass_and_keep_their_states(service):
    broken = stack("git::https://units.test/app")
    assert service.status(broken)[0] == "error"
    assert "module_hosts" in service.problems()["pr-7"]
    service.origin.git("merge", "--quiet", "feature")
    service.run()
    assert {"live/.terragrunt-stack/a", "live/.terragrunt-stack/b"} <= service.problems().keys()
    assert service.status(stack(a='"2"'))[0] == "success"
    assert service.proposed()["pr-7", "a.tfstate"] == REPLACED


def test_a_branch_cannot_show_a_secret_through_a_stack_s_values(service, tmp_path):
    keyed = 'resource "terraform_data" "keyed" { for_each = toset([var.trigger]) }'
    assert service.status(stack(a='get_env("TOKEN")') | {"modules/m/keyed.tf": keyed})[0] == "error"
    assert not [path for path, data in all_bytes(tmp_path).items() if SECRET.encode() in data]
