terraform {
  required_providers {
    nl    = { source = "hashicorp/null", configuration_aliases = [nl.x], version = ">= 2.0" }
    local = { source = "hashicorp/local", version = ">= 1.0" }
  }
}
variable "v" {}
variable "w" { default = 1 }
resource "null_resource" "a" {}
resource "null_resource" "b" { provider = nl.x }
resource "terraform_data" "t" {}
resource "local_file" "t" {
  filename = "x"
  content  = "y"
}
resource "tls_private_key" "k" { algorithm = "ED25519" }
resource "random_id" "r" { byte_length = 1 }
module "n" {
  source   = "./n"
  for_each = toset(["a"])
}
output "o" {
  value      = { x = 1 }
  deprecated = "old"
}
output "e" {
  value     = 1
  ephemeral = true
}
