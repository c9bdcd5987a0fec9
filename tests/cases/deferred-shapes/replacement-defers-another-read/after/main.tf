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

resource "terraform_data" "disk" {
  triggers_replace = data.null_data_source.zone.outputs.name
}

data "null_data_source" "rack" {
  inputs     = { name = "north" }
  depends_on = [terraform_data.disk]
}

resource "terraform_data" "server" {
  triggers_replace = data.null_data_source.rack.outputs.name
}
