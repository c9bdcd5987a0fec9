"""A secret that the engine has made an instance key of stays out of what is read from its saved plan."""

import re

import pytest

import tfknot
from tools.lab.driver import Workspace

APPLIED = """
variable "token" { sensitive = true }
variable "unused" { sensitive = true }
resource "terraform_data" "holder" { input = { open = "public-value", closed = sensitive("canary-stored") } }
"""
VALUES = 'token = "canary-token"\nunused = "canary-unused"'


def keyed(name, key):
    return f'resource "terraform_data" "{name}" {{ for_each = toset([{key}]) }}\n'


def saved(engine, folder, added):
    workspace = Workspace(engine, folder)
    workspace.write({"main.tf": APPLIED, "terraform.tfvars": VALUES})
    workspace.must("apply", "-auto-approve")
    workspace.write({"main.tf": APPLIED + added, "modules/m/main.tf": 'resource "terraform_data" "inner" {}'})
    workspace.must("plan", "-out=saved")
    return folder / "saved", workspace.must("show", "-json", "saved").output.encode()


def created(plan):
    return {item.address for item in tfknot.analyze(plan).change.actions if item.action == "create"}


@pytest.mark.parametrize("engine", ["terraform@1.5.7", "terraform@1.15.5", "opentofu@1.11.5"])
def test_keys_that_hold_a_marked_value_are_hidden(tmp_path, engine):
    added = keyed("a", '"x-${nonsensitive(terraform_data.holder.input.closed)}"')
    added += keyed("b", "terraform_data.holder.input.open")
    added += 'module "m" {\nsource = "./modules/m"\nfor_each = toset([nonsensitive(var.unused)])\n}\n'
    for plan in saved(engine, tmp_path, added):
        assert "canary" not in repr(tfknot.read(plan))
        assert 'terraform_data.b["public-value"]' in created(plan)
        assert sum("(hidden " in address for address in created(plan)) == 2


def test_a_binary_plan_also_hides_what_is_computed_from_a_secret(tmp_path):
    added = keyed("a", "strrev(nonsensitive(var.token))") + keyed("b", '"plain"')
    added += 'module "m" {\nsource = "./modules/m"\nfor_each = toset([nonsensitive(upper(var.token))])\n}\n'
    plan, _ = saved("terraform@1.15.5", tmp_path, added)
    assert {re.sub(r"hidden \d", "hidden", address) for address in created(plan)} == {
        'terraform_data.a["(hidden)"]',
        'terraform_data.b["plain"]',
        'module.m["(hidden)"].terraform_data.inner',
    }
    assert "yranac" not in repr(tfknot.read(plan))
