resource "terraform_data" "left" {}
