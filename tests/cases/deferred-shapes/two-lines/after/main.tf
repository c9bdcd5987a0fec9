variable "edited" {
  default = false
}

resource "terraform_data" "settings" {
  input = var.edited
}

module "outer" {
  source     = "./modules/outer"
  depends_on = [terraform_data.settings]
  edited     = var.edited
}
