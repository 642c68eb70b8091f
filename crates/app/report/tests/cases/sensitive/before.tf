resource "null_resource" "keys" {
  triggers = { hidden = "a", shown = sensitive("b"), both = sensitive("c"), changed = "d", gone = sensitive("e") }
}
resource "terraform_data" "whole" { input = "a" }
resource "terraform_data" "items" { input = ["a", sensitive("b"), "c"] }
resource "random_password" "gone" { length = 4 }
output "changed" {
  value     = "a"
  sensitive = true
}
output "gone" {
  value     = "a"
  sensitive = true
}
