variable "edited" {
  default = false
}

resource "terraform_data" "settings" {
  input = var.edited
}

module "app" {
  source     = "../app"
  depends_on = [terraform_data.settings]
}
