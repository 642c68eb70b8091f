resource "terraform_data" "new" { input = 1 }
resource "terraform_data" "new_changed" { input = 2 }
resource "terraform_data" "counted" { count = 1 }
resource "terraform_data" "keyed" { for_each = toset(["a"]) }
resource "terraform_data" "rekeyed" { for_each = {} }
resource "terraform_data" "tainted" {}
resource "terraform_data" "requested" {}
resource "terraform_data" "disabled" {
  lifecycle { enabled = false }
}
resource "terraform_data" "triggered" {
  lifecycle {
    replace_triggered_by  = [terraform_data.new_changed]
    create_before_destroy = true
  }
}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
moved {
  from = terraform_data.old_changed
  to   = terraform_data.new_changed
}
moved {
  from = terraform_data.old_lost
  to   = terraform_data.new_lost
}
removed {
  from = terraform_data.forgotten
  lifecycle { destroy = false }
}
resource "random_integer" "imported" {
  count = 2
  min   = 1
  max   = 5 + count.index
}
import {
  for_each = [0, 1]
  to       = random_integer.imported[each.key]
  id       = "3,1,5"
}
data "local_file" "late" { filename = terraform_data.triggered.id }
