resource "terraform_data" "old" { input = 1 }
resource "terraform_data" "old_changed" {}
resource "terraform_data" "old_lost" {}
resource "terraform_data" "forgotten" { input = { a = 1 } }
resource "terraform_data" "orphan" {}
resource "terraform_data" "counted" { count = 2 }
resource "terraform_data" "keyed" { for_each = toset(["a", "b"]) }
resource "terraform_data" "rekeyed" { count = 1 }
resource "terraform_data" "disabled" {}
resource "terraform_data" "triggered" {}
resource "terraform_data" "requested" {}
resource "terraform_data" "tainted" {
  provisioner "local-exec" { command = "exit 1" }
}
