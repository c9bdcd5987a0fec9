variable "edited" {
  default = false
}

resource "terraform_data" "settings" {
  input = var.edited
}

data "null_data_source" "zone" {
  inputs     = { name = "north" }
  depends_on = [terraform_data.settings]
}

resource "terraform_data" "base" {
  for_each         = toset(["a", "b"])
  triggers_replace = each.key == "a" && var.edited
}

resource "terraform_data" "paired" {
  for_each         = terraform_data.base
  triggers_replace = "${each.value.id}-${data.null_data_source.zone.outputs.name}"
}

resource "terraform_data" "literal" {
  for_each         = toset(["a", "b"])
  triggers_replace = "${terraform_data.base["b"].id}-${data.null_data_source.zone.outputs.name}"
}

module "cell" {
  source = "./modules/cell"
  count  = 2
  edited = count.index == 0 && var.edited
}

resource "terraform_data" "first" {
  triggers_replace = "${module.cell[0].id}-${data.null_data_source.zone.outputs.name}"
}

resource "terraform_data" "second" {
  triggers_replace = "${module.cell[1].id}-${data.null_data_source.zone.outputs.name}"
}
