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

resource "terraform_data" "rebuilt" {
  input            = "same"
  triggers_replace = var.edited
}

resource "terraform_data" "renamed" {
  input = var.edited ? "b" : "a"
}

resource "terraform_data" "uses_known_part" {
  triggers_replace = "${terraform_data.rebuilt.input}-${data.null_data_source.zone.outputs.name}"
}

resource "terraform_data" "uses_new_id" {
  triggers_replace = "${terraform_data.rebuilt.id}-${data.null_data_source.zone.outputs.name}"
}

resource "terraform_data" "uses_edited_part" {
  triggers_replace = "${terraform_data.renamed.input}-${data.null_data_source.zone.outputs.name}"
}

resource "terraform_data" "plain" {
  triggers_replace = data.null_data_source.zone.outputs.name
}

resource "terraform_data" "triggered_and_edited" {
  triggers_replace = var.edited
  lifecycle {
    replace_triggered_by = [terraform_data.plain]
  }
}

resource "terraform_data" "triggered_and_tainted" {
  lifecycle {
    replace_triggered_by = [terraform_data.plain]
  }
}

resource "terraform_data" "triggered_by_both" {
  lifecycle {
    replace_triggered_by = [terraform_data.plain, terraform_data.rebuilt]
  }
}

resource "terraform_data" "triggered_by_ids" {
  lifecycle {
    replace_triggered_by = [terraform_data.plain.id, terraform_data.renamed.id]
  }
}
