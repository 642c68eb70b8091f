resource "terraform_data" "changed" {
  input = {
    list      = ["a", "b", "x", "d", "e", "f", "g", "h", "i"]
    same_size = ["b", "c", "d"]
    objects   = [{ name = "a", n = 1 }, { name = "b", n = 5 }, { name = "c", n = 3 }, {}]
    lists     = [[1, 4], [3]]
    texts     = ["a\nc\n", "{\"a\":2}"]
    one_text  = ["a", "x", "c\nd"]
    swapped   = [2, 1]
    retyped   = { a = 1 }
    was_null  = [1]
    to_null   = null
    null_late = terraform_data.new.id
    emptied   = []
    "a key"   = ""
    big       = 12345678901234567891
    fraction  = 0.25
    added     = null
    tags      = { a = "b" }
  }
}
resource "terraform_data" "new" { input = [null, "", {}, [], toset(["b", "a"])] }
output "changed" { value = { a = 2, b = [1] } }
output "retyped" { value = 1 }
output "nulled" { value = null }
output "unchanged_and_long" { value = 1 }
output "late" { value = terraform_data.new.output }
output "added" { value = [terraform_data.new.id, "x"] }
