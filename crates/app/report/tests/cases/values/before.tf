resource "terraform_data" "changed" {
  input = {
    list      = ["a", "b", "c", "d", "e", "f", "g", "h"]
    same_size = ["a", "b", "c"]
    objects   = [{ name = "a", n = 1 }, { name = "b", n = 2 }, { name = "c", n = 3 }]
    lists     = [[1, 2], [3]]
    texts     = ["a\nb\n", "{\"a\":1}"]
    one_text  = ["a\nb", "x", "c"]
    swapped   = [1, 2]
    retyped   = [1]
    was_null  = null
    to_null   = { a = 1 }
    null_late = null
    emptied   = [1]
    "a key"   = "é\t\"\\\u001b\u00a0$${x}"
    big       = 12345678901234567890
    fraction  = 0.5
    gone      = true
    tags      = { a = "b" }
  }
}
output "changed" { value = { a = 1, b = [1] } }
output "removed" { value = [1] }
output "retyped" { value = "1" }
output "nulled" { value = "x" }
output "unchanged_and_long" { value = 1 }
output "late" { value = { a = 1 } }
