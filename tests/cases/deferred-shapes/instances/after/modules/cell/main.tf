variable "edited" {
  default = false
}

resource "terraform_data" "core" {
  triggers_replace = var.edited
}

output "id" {
  value = terraform_data.core.id
}
