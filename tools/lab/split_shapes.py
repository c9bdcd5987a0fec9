"""A root module with everything that is hard to split without a change."""

import json

_MAIN = """\
terraform {
  required_providers {
    tls = { source = "hashicorp/tls" }
  }
}

variable "name" {}
variable "zones" { type = set(string) }
variable "password" { sensitive = true }
variable "only_later" {}

# Both sides need the prefix.
locals {
  prefix = "${var.name}-${terraform.workspace}" # with the workspace
  # Only the later part needs this.
  ids = { for zone, subnet in terraform_data.subnet : zone => subnet.id }
}

# The network comes first.
resource "terraform_data" "network" {
  input = { zones = var.zones, size = 1.5e3, none = null, names = tolist([local.prefix]), tags = tomap({ a = "b" }) }
}

resource "terraform_data" "subnet" {
  for_each = var.zones
  input    = "${terraform_data.network.id}/${each.key}"
}

resource "tls_private_key" "signer" {
  count     = 1
  algorithm = "ED25519"
}

module "vault" {
  source   = "../shared/vault"
  password = var.password
}

module "bundle" {
  source = "../shared/bundle"
}

resource "terraform_data" "app" {
  input = terraform_data.network.output
  triggers_replace = [
    local.ids,
    terraform_data.subnet["a"],
    length(terraform_data.subnet),
    try([for subnet in terraform_data.subnet : subnet.absent], "fallback"),
    tls_private_key.signer[*].public_key_pem,
    tls_private_key.signer.0.private_key_pem,
    module.vault.secret,
    module.vault.passed_on,
    module.vault.plain,
    module.bundle.file,
    "${path.module}/files/note.txt",
    file("files/note.txt"),
    file("${path.module}/../shared/common.txt"),
    "terraform_data.network is ${terraform_data.network.id}",
    var.only_later,
  ]
  depends_on = [module.vault, terraform_data.subnet["a"]]

  lifecycle {
    create_before_destroy = true
  }
}

resource "terraform_data" "route" {
  for_each = terraform_data.subnet
  input    = each.value.id
}

resource "terraform_data" "restart" {
  lifecycle {
    replace_triggered_by = [terraform_data.app]
  }
}

check "network" {
  assert {
    condition     = terraform_data.network.id != terraform_data.app.id
    error_message = "They are one."
  }
}

output "change" { value = "as in the JSON of a plan" }
output "network" { value = terraform_data.network.id }
output "both" { value = [terraform_data.network.id, terraform_data.app.id] }
"""
_VAULT = """\
variable "password" {}
resource "terraform_data" "this" {}
output "secret" {
  value     = terraform_data.this.id
  sensitive = true
}
output "passed_on" { value = "is ${var.password}" }
output "plain" { value = terraform_data.this.id }
"""
_OVERRIDE = 'resource "terraform_data" "overridden" {\n  input = <<E\n${terraform_data.network.id}\nE\n}\n'
_JSON = {
    "resource": {
        "terraform_data": {
            "generated": {
                "//": "Written by a tool.",
                "input": {"${terraform_data.network.id}": 'terraform_data.subnet: ${terraform_data.subnet["b"].id}'},
                "depends_on": ["module.bundle"],
            },
            "overridden": {"input": 0.1},
        }
    }
}

LATER = ("terraform_data.app", "terraform_data.route", "terraform_data.generated", "terraform_data.overridden")
FILES = {
    "main.tf": _MAIN,
    "generated.tf.json": json.dumps(_JSON),
    "override.tf": _OVERRIDE.replace("\n", "\r\n"),
    "terraform.tfvars": '# The name.\nname = "shop"\nonly_later = 1\n',
    "secret.auto.tfvars.json": json.dumps({"password": "hunter2-canary", "zones": ["a", "b"]}),
    "files/note.txt": "a note",
    "../shared/common.txt": "shared text",
    "../shared/vault/main.tf": _VAULT,
    "../shared/bundle/main.tf": (
        'resource "terraform_data" "this" { input = "${path.module}/app.zip" }\n'
        'output "file" { value = terraform_data.this.output }\n'
    ),
}


def with_a_pending_move():
    moved = "moved {\n  from = terraform_data.restart\n  to   = terraform_data.reboot\n}\n"
    return FILES | {"main.tf": _MAIN.replace('"restart"', '"reboot"') + moved}
