data "null_data_source" "zone" {
  inputs = { name = "north" }
}

resource "terraform_data" "disk" {
  triggers_replace = data.null_data_source.zone.outputs.name
}
