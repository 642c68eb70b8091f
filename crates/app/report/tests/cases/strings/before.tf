resource "null_resource" "strings" {
  triggers = {
    document   = jsonencode({ Version = "1", Statement = [{ Effect = "Allow", Action = ["a", "b"] }], name = "n" })
    spacing    = "{\"a\": 1}"
    to_plain   = "[1]"
    to_json    = "plain"
    to_array   = "{\"a\":1}"
    empty      = "{}"
    filled     = "[]"
    not_json   = "{oops"
    lines      = "  one\ntwo\n\nthree\nfour\n"
    to_lines   = "one"
    from_lines = "one\ntwo"
    line_end   = "one\n"
    removed    = "one\ntwo"
    gone_json  = "{\"a\":[1]}"
    gone_empty = "[]"
    blank      = ""
  }
}
resource "local_file" "spacing" {
  filename = "spacing.json"
  content  = "{\"a\": [1]}"
}
resource "local_file" "document" {
  filename = "document.json"
  content  = "{\"a\":1,\"b\":null}"
}
resource "local_file" "lines" {
  filename = "lines.txt"
  content  = "a\nb\n"
}
