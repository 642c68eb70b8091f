resource "null_resource" "strings" {
  triggers = {
    document   = jsonencode({ Version = "1", Statement = [{ Effect = "Allow", Action = "a" }, { Effect = "Deny" }], name = "n" })
    spacing    = "{\"a\":1}"
    to_plain   = "plain"
    to_json    = "[1]"
    to_array   = "[1]"
    empty      = "{ }"
    filled     = "[1]"
    not_json   = "{oops}"
    lines      = "  one\n2\n\nfour\nfive\n"
    to_lines   = "one\ntwo"
    from_lines = "two"
    line_end   = "one\n\n"
    added      = "one\ntwo"
    new_json   = "{\"a\":[1]}"
    blank      = null
  }
}
resource "local_file" "spacing" {
  filename = "spacing.json"
  content  = "{\"a\":[1]}"
}
resource "local_file" "document" {
  filename = "document.json"
  content  = "{\"a\":2,\"b\":null}"
}
resource "local_file" "lines" {
  filename = "lines.txt"
  content  = "a\nc\n"
}
