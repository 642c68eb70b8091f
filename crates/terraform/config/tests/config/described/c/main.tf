provider "tls" {
  proxy { from_env = true }
}
provider "null" {}
resource "null_resource" "a" {}
resource "tls_private_key" "k" { algorithm = "ED25519" }
output "o" { value = 1 }
