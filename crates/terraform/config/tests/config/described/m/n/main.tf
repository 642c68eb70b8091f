resource "null_resource" "a" {}
resource "local_file" "t" {
  filename = "x"
  content  = "y"
}
