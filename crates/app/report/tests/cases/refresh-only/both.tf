resource "local_file" "unused" {
  filename = "unused.txt"
  content  = "a\nb"
}
