"""Scores `upgrade --engine`: each feature of the language is applied with one engine, and planned with the others.

python -m tools.lab.engine_upgrades [FEATURE...]
"""

import json
import sys
import tempfile
from collections import Counter

import tfknot
from tests.support.builders import zipped
from tools.lab.driver import ENGINES, Workspace

RESOURCE = 'resource "terraform_data" "a" {\n  %s\n}\n'
PLAIN = RESOURCE % 'input = "a"'
MODULE = {"modules/m/main.tf": 'output "o" {\n  value = 1\n}\n'}


def _input(expression, beside=""):
    return {"main.tf": RESOURCE % f"input = {expression}" + beside}


def _beside(text):
    return {"main.tf": PLAIN + text + "\n"}


def _lifecycle(setting):
    return {"main.tf": RESOURCE % f"lifecycle {{\n    {setting}\n  }}"}


def _variable(setting):
    return _beside(f'variable "v" {{\n  default = "a"\n  {setting}\n}}\nvariable "w" {{\n  default = "b"\n}}')


def _output(setting):
    child = f'output "o" {{\n  value = 1\n  {setting}\n}}\n'
    return _beside('module "m" {\n  source = "./modules/m"\n}') | {"modules/m/main.tf": child}


def _requires(constraint):
    return _beside(f'terraform {{\n  required_version = "{constraint}"\n}}')


def _import(setting):
    return _beside(f"import {{\n  {setting}\n}}")


BUILT_IN = (
    'terraform {\n  required_providers {\n    terraform = { source = "terraform.io/builtin/terraform" }\n  }\n}\n'
)
FEATURES = {
    "plain": _beside(""),
    "minimum version": _requires(">= 1.12"),
    "pinned series": _requires("~> 1.5.0"),
    "maximum version": _requires("< 1.11"),
    "check": _beside(
        'check "c" {\n  assert {\n    condition     = terraform_data.a.id != ""\n    error_message = "No."\n  }\n}'
    ),
    "removed": _beside("removed {\n  from = terraform_data.old\n}"),
    "removed with lifecycle": _beside(
        "removed {\n  from = terraform_data.old\n  lifecycle {\n    destroy = false\n  }\n}"
    ),
    "import with for_each": _import("for_each = {}\n  to = terraform_data.a\n  id = each.key"),
    "import with a computed id": _import('to = terraform_data.a\n  id = lower("A")'),
    "import with an identity": _import('for_each = {}\n  to = terraform_data.a\n  identity = { id = "a" }'),
    "ephemeral variable": _variable("ephemeral = true"),
    "deprecated variable": _variable('deprecated = "Use w."'),
    "constant variable": _variable("const = true"),
    "validation across variables": _variable(
        'validation {\n    condition     = var.v != var.w\n    error_message = "No."\n  }'
    ),
    "ephemeral output": _output("ephemeral = true"),
    "deprecated output": _output('deprecated = "Gone soon."'),
    "typed output": _output("type = number"),
    "ephemeral resource": _beside('ephemeral "tls_private_key" "k" {\n  algorithm = "ED25519"\n}'),
    "action": _beside('action "local_command" "c" {\n  config {\n    command = "true"\n  }\n}'),
    "enabled": _lifecycle("enabled = true"),
    "provider with for_each": _beside('provider "null" {\n  alias    = "each"\n  for_each = { a = 1 }\n}'),
    "encryption": _beside("terraform {\n  encryption {}\n}"),
    "computed source": _beside('locals {\n  m = "./modules/m"\n}\nmodule "m" {\n  source = local.m\n}') | MODULE,
    "tofu file": _beside("") | {"b.tofu": PLAIN.replace('"a"', '"b"')},
    "tofu file over a tf file": _beside("") | {"main.tofu": RESOURCE % 'input = "b"'},
    "applying": _beside("locals {\n  l = terraform.applying\n}"),
    "tofu.workspace": _input("tofu.workspace"),
    "templatestring": _input("templatestring(local.t, {})", 'locals {\n  t = "a"\n}\n'),
    "issensitive": _input('issensitive("a")'),
    "ephemeralasnull": _input('ephemeralasnull("a")'),
    "convert": _input("convert(1, string)"),
    "cidrcontains": _input('cidrcontains("10.0.0.0/8", "10.0.0.1")'),
    "urldecode": _input('urldecode("a+b")'),
    "base64gunzip": _input('base64gunzip(base64gzip("a"))'),
    "strcontains": _input('strcontains("a", "a")'),
    "core function": _input('core::lower("A")'),
    "built-in provider's function": _input("provider::terraform::encode_expr(1)", BUILT_IN),
    "negative element": _input("element([1, 2], -1)"),
    "short circuit": _input("local.n != null && local.n.a", "locals {\n  n = null\n}\n"),
    "nonsensitive of a plain value": _input('nonsensitive("a")'),
    "sensitive input": _input('sensitive("a")'),
}


def real_outcome(workspace):
    if not (workspace.run("init", "-upgrade").ok and workspace.run("plan", "-out=plan").ok):
        return "fails"
    plan = json.loads(workspace.must("show", "-json", "plan").output)
    actions = {action for item in plan.get("resource_changes", ()) for action in item["change"]["actions"]}
    return "destroys" if "delete" in actions else "changes" if actions & {"create", "update"} else "no-change"


def compare(files):
    """For each other engine than the first that can apply the files: both engines, the outcome and its prediction."""
    with tempfile.TemporaryDirectory() as folder:
        for old in ENGINES:
            workspace = Workspace(old, f"{folder}/{old}")
            workspace.write(files)
            if workspace.run("init").ok and workspace.run("apply", "-auto-approve").ok:
                break
        else:
            return
        state = workspace.state.read_bytes()
        for new in ENGINES:
            if new != old:
                upgraded = Workspace(new, f"{folder}/to-{new}")
                upgraded.write(files)
                upgraded.state.write_bytes(state)
                name, version = new.split("@")
                report = tfknot.analyze(state, config=zipped(files), upgrades=[tfknot.Upgrade("engine", name, version)])
                yield old, new, real_outcome(upgraded), report.change.outcome


def main():
    counts = Counter()
    for feature in sys.argv[1:] or FEATURES:
        for old, new, real, predicted in compare(FEATURES[feature]):
            counts["right" if real == predicted else "unknown" if predicted == "unknown" else "wrong"] += 1
            print(
                f"{'  ' if real == predicted else '! '}{feature}, {old} to {new}: {real}, predicted {predicted}",
                flush=True,
            )
    print(dict(counts))


if __name__ == "__main__":
    main()
