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

module "cell" {
  source   = "./modules/cell"
  for_each = toset([data.null_data_source.zone.outputs.name])
}
