data "null_data_source" "zone" {
  inputs = { name = "north" }
}

locals {
  n = length(data.null_data_source.zone.outputs.name)
}
resource "terraform_data" "disk" {
  count = local.n
}
