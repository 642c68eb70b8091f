# The names that the recorded expressions use. The tests read this same file.

# With no value given, each of these is unknown.
variable "any" {}
variable "text" { type = string }
variable "number" { type = number }
variable "flag" { type = bool }
variable "list" { type = list(object({ id = string })) }
variable "set" { type = set(string) }
variable "map" { type = map(number) }
variable "object" { type = object({ id = string }) }
variable "tuple" { type = tuple([string, number]) }

variable "names" {
  type    = list(string)
  default = ["a", "b"]
}
variable "no_names" {
  type    = list(string)
  default = []
}
variable "letters" {
  type    = set(string)
  default = ["b", "a"]
}
variable "sizes" {
  type    = map(number)
  default = { b = 2, a = 1 }
}
variable "servers" {
  type    = list(object({ id = string, ports = list(number) }))
  default = [{ id = "x", ports = [1, 2] }, { id = "y", ports = [3] }]
}
variable "no_servers" {
  type    = set(object({ id = string }))
  default = []
}
variable "null_list" {
  type    = list(string)
  default = null
}
variable "null_text" {
  type    = string
  default = null
}
variable "null_flag" {
  type    = bool
  default = null
}
variable "null_number" {
  type    = number
  default = null
}

variable "secret" {
  default   = "a"
  sensitive = true
}
variable "secret_flag" {
  default   = true
  sensitive = true
}
variable "secret_list" {
  type      = list(string)
  default   = ["hunter2", "hunter2"]
  sensitive = true
}
variable "secret_null" {
  default   = null
  sensitive = true
}
variable "secret_any" { sensitive = true }
variable "secret_text" {
  type      = string
  sensitive = true
}
variable "secret_set" {
  type      = set(string)
  sensitive = true
}

variable "nested_defaults" {
  type = object({
    a = optional(string, "x")
    b = optional(object({ c = optional(number, "1"), d = optional(bool) }), {})
    e = optional(object({ f = optional(number, 2) }))
  })
  default = { a = null }
}
variable "list_defaults" {
  type    = list(object({ a = optional(list(string), []), b = optional(any, 1) }))
  default = [{}, { a = [1], b = "x" }, null]
}
variable "map_defaults" {
  type    = map(object({ a = optional(map(object({ b = optional(bool, true) })), { k = {} }) }))
  default = { one = {}, two = { a = { z = { b = false } } } }
}
variable "set_defaults" {
  type    = set(object({ a = optional(number, 1) }))
  default = [{}, { a = 1 }, { a = 2 }]
}
variable "tuple_defaults" {
  type    = tuple([string, object({ a = optional(string, null), b = optional(set(string), ["z"]) })])
  default = [1, {}]
}

variable "strings" { type = list(string) }
variable "fleeting" {
  default   = "e"
  ephemeral = true
}
