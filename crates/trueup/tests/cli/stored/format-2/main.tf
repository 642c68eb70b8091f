variable "release" {
  default = 1
}

resource "terraform_data" "source" {
  triggers_replace = var.release
}

resource "terraform_data" "user" {
  count = length(terraform_data.source.id) > 0 ? 1 : 0

  lifecycle {
    replace_triggered_by = [terraform_data.source]
  }
}
