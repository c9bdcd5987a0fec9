variable "edited" {
  default = false
}

resource "terraform_data" "settings" {
  input = var.edited
}

module "a" {
  source     = "./modules/a"
  for_each   = toset(["p", "q"])
  depends_on = [terraform_data.settings]
}
