data "null_data_source" "zone" {
  inputs = { name = "north" }
}

locals {
  zone = data.null_data_source.zone.outputs.name
}

resource "terraform_data" "disk" {
  triggers_replace = local.zone
}
