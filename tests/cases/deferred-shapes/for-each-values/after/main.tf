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

locals {
  disks = { main = { zone = data.null_data_source.zone.outputs.name, size = 10 } }
}

resource "terraform_data" "by_zone" {
  for_each         = local.disks
  triggers_replace = each.value.zone
}

resource "terraform_data" "by_size" {
  for_each         = local.disks
  triggers_replace = each.value.size
}

resource "terraform_data" "counted" {
  count = length(terraform_data.by_zone)
}
