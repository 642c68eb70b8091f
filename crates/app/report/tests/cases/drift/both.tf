resource "local_file" "used" {
  filename = "used.txt"
  content  = "a"
}
resource "local_file" "unused" {
  filename = "unused.txt"
  content  = "b"
}
output "id" { value = local_file.used.id }
