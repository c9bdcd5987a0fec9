variable "edited" {
  default = false
}

resource "terraform_data" "settings" {
  triggers_replace = var.edited
}

module "app" {
  source     = "./modules/app"
  count      = 2
  depends_on = [terraform_data.settings]
}
