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
  lifecycle {
    prevent_destroy = true
  }
}

resource "terraform_data" "mount" {
  for_each         = { main = data.null_data_source.zone.outputs.name }
  triggers_replace = terraform_data.disk.id
}
