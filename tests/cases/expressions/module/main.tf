resource "terraform_data" "text" {}

resource "terraform_data" "anything" {
  input = jsondecode(terraform_data.text.id)
}

variable "settings" {
  type = map(object({
    size  = optional(number, 2)
    name  = optional(string)
    zones = optional(set(string), ["b", "a"])
    disk  = optional(object({ type = optional(string, "gp3"), extra = optional(any) }), {})
  }))
  default = { a = { size = "3", dropped = 1 }, b = { name = 5, zones = null, disk = { type = null } } }
}

variable "mixed" {
  type    = list(any)
  default = [{ a = 1 }, { a = "x", b = true }]
}

variable "pair" {
  type    = tuple([string, list(number)])
  default = [1, ["2"]]
}

variable "no_text" {
  type    = string
  default = null
}

variable "no_list" {
  type    = list(string)
  default = null
}

locals {
  name      = "web"
  port      = 443
  enabled   = true
  zones     = tolist(["b", "a"])
  ids       = toset(["y", "x"])
  tags      = tomap({ a = "1", Name = "n" })
  rules     = tolist([{ a = "tcp", b = 80 }, { a = "udp", b = 53 }])
  later_id  = lower(terraform_data.text.id)
  later_any = terraform_data.anything.output
}
