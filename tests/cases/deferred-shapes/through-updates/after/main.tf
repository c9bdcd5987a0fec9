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

resource "terraform_data" "relay" {
  input = data.null_data_source.zone.outputs.name
}

resource "terraform_data" "by_output" {
  triggers_replace = terraform_data.relay.output
}

resource "terraform_data" "by_id" {
  triggers_replace = terraform_data.relay.id
}

resource "terraform_data" "by_trigger" {
  lifecycle {
    replace_triggered_by = [terraform_data.relay]
  }
}
