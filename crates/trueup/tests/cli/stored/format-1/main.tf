variable "command" { default = "true" }
resource "terraform_data" "first" { input = { words = [sensitive("one"), "two"], size = 1.5 } }
resource "terraform_data" "second" {
  for_each = toset(["a"])
  input    = terraform_data.first.id
  provisioner "local-exec" { command = var.command }
}
output "size" { value = 1.5 }
