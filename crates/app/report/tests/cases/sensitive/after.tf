resource "null_resource" "keys" {
  triggers = { hidden = sensitive("a"), shown = "b", both = sensitive("x"), changed = sensitive("y"), new = sensitive("f") }
}
resource "terraform_data" "whole" { input = sensitive("a") }
resource "terraform_data" "items" { input = [sensitive("a"), sensitive("x"), "c"] }
resource "random_password" "new" { length = 4 }
resource "tls_cert_request" "block" {
  private_key_pem = random_password.new.result
  subject { common_name = sensitive("a") }
}
output "changed" {
  value     = "b"
  sensitive = true
}
output "late" {
  value     = random_password.new.result
  sensitive = true
}
