"""Generates a workspace, and changes to it of which the engine refuses some and accepts others.

No change is known beforehand to be either. Most put a random expression in a random place; the rest are slips in names.
"""

import random

CHILD = """
variable "text" {
  type    = string
  default = "t"
  validation {
    condition     = var.text != "a"
    error_message = "Not ${var.text == null ? 0 : 1}."
  }
}
variable "number" {
  type     = number
  default  = 1
  nullable = false
}
variable "names" {
  type    = set(string)
  default = []
}
variable "user" {
  type    = object({ name = string, size = optional(number, 1) })
  default = null
}
variable "anything" { default = {} }
resource "terraform_data" "each" { for_each = var.names }
output "user" { value = var.user }
output "anything" { value = var.anything }
output "secret" {
  value     = "s"
  sensitive = true
}
"""
ROOT = """
variable "secret" {
  default   = "hunter2"
  sensitive = true
}
variable "names" {
  type    = list(string)
  default = %(names)s
}
variable "sizes" {
  type    = map(number)
  default = { a = 1, b = 2 }
}
variable "absent" {
  type    = string
  default = null
}
locals {
  users = [{ name = "a", password = var.secret }, { name = "b", password = "p" }]
}
resource "terraform_data" "source" { triggers_replace = "%(source)s" }
resource "terraform_data" "counted" {
  count = %(count)s
  input = var.names[0]
}
resource "terraform_data" "keyed" {
  for_each = toset(var.names)
  input    = { name = each.key, password = var.secret }
}
resource "terraform_data" "guarded" {
  count            = %(guarded)s
  triggers_replace = %(trigger)s
  lifecycle { prevent_destroy = true }
}
module "child" { source = "./modules/child" }
module "spare" {
  source = "./modules/child"
  %(spare)s
}
"""
_OPERANDS = """
    "a" | "2" | 1 | 0 | -1 | 1.5 | true | false | null | [] | {} | var.secret | var.secret | var.names | var.names[1]
    var.names[2] | var.sizes | var.sizes["c"] | var.sizes.a | var.absent | local.users | local.users[0] | local.users[1]
    local.users[*].name | local.users[*].password | terraform_data.source.id | terraform_data.counted[0].id
    terraform_data.counted[*].input | terraform_data.keyed | terraform_data.keyed["a"].input | module.child
    terraform_data.keyed["b"].input.name | module.child.secret | module.child.user | toset(var.names)
"""
_WRAPPERS = """
    [@] | [@, @] | { name = @ } | { a = @, b = @ } | "x-${@}" | (@ == @) | (@ != null) | (@ == "" ? 0 : 1)
    (true ? @ : @) | (false ? @ : @) | (false && @ == 1) | slice([@, @], 0, 1) | one([@]) | format("%s", @)
    (@)[0] | (@).name | length(@) | (length(@) > 1) | toset([@]) | toset(@) | tolist(@) | keys(@) | values(@) | upper(@)
    merge(@, { k = @ }) | concat([@], [@]) | flatten([@]) | distinct([@]) | jsonencode(@) | try(@, @) | can(@) | (@ + 1)
    lookup({ a = @ }, "a", @) | element([@, @], 1) | coalesce(@, @) | sensitive(@) | nonsensitive(sensitive(@))
    [for v in @ : v] | { for k, v in @ : k => v } | { for v in [@] : v => 1 } | { for k, v in var.sizes : k => @ }
    { for k, v in var.sizes : k => v if @ != null } | zipmap(["a"], [@]) | (@ && true) | (@)[*] | tostring(@)
"""
_CONDITION = 'condition = (@) != "a" && @ != 1\nerror_message = "Bad."'
_PLACES = (
    "locals {\nunread = @\n}",
    'output "o" { value = @ }',
    'output "o" { value = @ }',
    'output "o" {\nvalue = @\nsensitive = true\n}',
    'resource "terraform_data" "new" { input = @ }',
    'resource "terraform_data" "new" { count = @ }',
    'resource "terraform_data" "new" { count = @ == null ? 0 : 1 }',
    'resource "terraform_data" "new" { for_each = @ }',
    'resource "terraform_data" "new" { for_each = { k = @ } }',
    'resource "terraform_data" "new" { for_each = toset([@]) }',
    'resource "terraform_data" "new" {\ncount = 0\ninput = @\n}',
    'resource "terraform_data" "new" {\nlifecycle {\nprecondition {\n' + _CONDITION + "\n}\n}\n}",
    'resource "terraform_data" "new" {\ninput = @\nlifecycle {\npostcondition {\ncondition = self.input != "a"\n'
    'error_message = "Bad."\n}\n}\n}',
    'output "o" {\nvalue = 1\nprecondition {\ncondition = var.names[0] == @\nerror_message = "Bad."\n}\n}',
    'check "c" {\nassert {\ncondition = var.names[0] == @\nerror_message = "Bad."\n}\n}',
    'resource "terraform_data" "new" {}\nimport {\nto = terraform_data.new\nid = @\n}',
)
_ARGUMENTS = ("text", "number", "names", "user", "anything", "anything", "count", "for_each")
_SLIPS = (
    "locals { unread = var.nmaes }",
    "locals { unread = local.user }",
    "locals { unread = try(terraform_data.gone.id, null) }",
    "locals { unread = module.child.users }",
    "locals { unread = module.parent.user }",
    "locals { unread = terraform_data.source.idd }",
    "locals { unread = terraform_data.counted.id }",
    "locals { unread = each.key }",
    'locals { unread = uper("a") }',
    "locals { users = [] }",
    'resource "terraform_data" "source" {}',
    'resource "terraform_data" "new" { inputs = 1 }',
    'resource "terraform_data" "new" { id = "a" }',
    'resource "terraform_data" "new" {\ncount = 1\nfor_each = {}\n}',
    'resource "terraform_data" "new" { depends_on = [terraform_data.gone] }',
    'resource "terraform_data" "new" { depends_on = [module.child] }',
    'terraform { required_version = "< 0.12, > 1.0" }',
    'terraform { required_version = ">= 1.0" }',
    "moved {\nfrom = terraform_data.source\nto = terraform_data.other\n}",
    "moved {\nfrom = terraform_data.other\nto = terraform_data.source\n}",
    "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}\n"
    "moved {\nfrom = terraform_data.b\nto = terraform_data.a\n}",
    "removed {\nfrom = terraform_data.source\nlifecycle { destroy = false }\n}",
    "removed {\nfrom = terraform_data.gone\nlifecycle { destroy = false }\n}",
    'import {\nto = terraform_data.gone\nid = "a"\n}',
)


def _choices(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(" | ")]


def _filled(rng, template, depth):
    first, *rest = template.split("@")
    return first + "".join(_expression(rng, depth) + text for text in rest)


def _expression(rng, depth):
    if depth and rng.random() < 0.6:
        return _filled(rng, rng.choice(_choices(_WRAPPERS)), depth - 1)
    return rng.choice(_choices(_OPERANDS))


def _files(settings, added=""):
    return {"main.tf": ROOT % settings, "added.tf": added + "\n", "modules/child/main.tf": CHILD}


def generate(seed, count):
    """The files that are applied first, and those of `count` changes to them."""
    rng = random.Random(seed)
    names = rng.choice(['["a", "b"]', '["b", "a", "c"]'])
    base = {"names": names, "source": 1, "count": rng.randint(0, 2), "guarded": 1, "trigger": 1, "spare": ""}
    edits = [{"source": 2}] * 3 + [{"count": 0}, {"count": 2}, {"names": '["a", "b", "d"]'}, {}, {}]
    guarded = [{"guarded": 0}, {"guarded": 2}, {"trigger": 2}]
    changes = []
    for _ in range(count):
        settings, added = base | rng.choice(edits), ""
        way = rng.choices(["place", "argument", "slip", "guarded"], [14, 4, 2, 0.5])[0]
        if way == "place":
            added = _filled(rng, rng.choice(_PLACES), 2)
        elif way == "argument":
            settings["spare"] = _filled(rng, f"{rng.choice([*_ARGUMENTS, 'txet'])} = @", 2)
            added = rng.choice(["", 'output "o" { value = try(module.spare.anything, 1) }'])
        elif way == "slip":
            added = rng.choice(_SLIPS)
        else:
            settings |= rng.choice(guarded)
        changes.append(_files(settings, added))
    return _files(base), changes
