variable "edited" {
  default = false
}

module "base" {
  source = "./modules/base"
}

module "app" {
  source = "./modules/app"
  depends_on = [module.base]
}
