variable "s" {
  default   = "x<y>&\u2028é\t\u0001\u007f\u0008\u000c"
  sensitive = true
}
resource "terraform_data" "a" {
  for_each = toset(["b", "a\"$${x}\n", "é", "10", "2"])
  input    = { k = [var.s, 1.5], m = tomap({ x = var.s }), big = 12345678901234567890.5 }
  lifecycle { create_before_destroy = true }
}
resource "random_password" "p" { length = 4 }
provider "null" {
  alias    = "each"
  for_each = toset(["a", "b"])
}
resource "null_resource" "n" {
  for_each   = toset(["a"])
  provider   = null.each[each.key]
  depends_on = [module.m, terraform_data.a, data.null_data_source.d, random_password.p]
}
data "null_data_source" "d" {}
module "m" {
  source = "./child"
  count  = 11
}
resource "terraform_data" "none" { count = 0 }
output "o" { value = { s = toset([1, 2]), l = tolist(["<"]), n = null, t = [true, 1e30], e = tomap({}) } }
output "s" {
  value     = var.s
  sensitive = true
}
# Only one check, since OpenTofu writes several in any order.
check "c" {
  assert {
    condition     = length(terraform_data.a) == 0
    error_message = "Not <empty>."
  }
}
resource "terraform_data" "tainted" {}
