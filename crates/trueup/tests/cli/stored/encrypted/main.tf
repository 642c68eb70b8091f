terraform {
  encryption {
    key_provider "pbkdf2" "sample" {
      passphrase = "a passphrase for samples only"
      iterations = 200000
    }
    method "aes_gcm" "sample" { keys = key_provider.pbkdf2.sample }
    state { method = method.aes_gcm.sample }
    plan { method = method.aes_gcm.sample }
  }
}

variable "command" { default = "true" }
resource "terraform_data" "first" { input = { words = [sensitive("one"), "two"], size = 1.5 } }
resource "terraform_data" "second" {
  for_each = toset(["a"])
  input    = terraform_data.first.id
  provisioner "local-exec" { command = var.command }
}
output "size" { value = 1.5 }
