terraform {
  required_providers {
    nl   = { source = "hashicorp/null", version = ">= 3.0, < 9" }
    tls  = { source = "hashicorp/tls" }
    rnd  = { source = "hashicorp/random", version = "~> 3.0" }
    time = { source = "hashicorp/time" }
  }
}
provider "tls" {
  proxy {
    from_env = false
  }
}
provider "nl" { alias = "b" }
provider "nl" {
  alias    = "each"
  for_each = var.keys
}
variable "keys" {
  type        = set(string)
  default     = ["a"]
  description = "Keys"
}
variable "req" { sensitive = true }
variable "sec" {
  sensitive = true
  default   = "x"
}
variable "nul" {
  default    = null
  deprecated = "no"
}
variable "eph" {
  ephemeral = true
  type      = any
  default   = 1.5
  nullable  = false
}
variable "obj" {
  type    = object({ a = optional(string, "x"), b = list(number) })
  default = { b = [1] }
}
locals { l = { a = { b = [1] } } }
resource "terraform_data" "a" {
  count            = 2
  input            = [local.l.a.b[0], local.l["a"], count.index, path.module, terraform.workspace, var.obj.b, var.obj.b]
  triggers_replace = upper("x")
  provisioner "local-exec" {
    command = "echo ${self.id}"
    quiet   = true
    when    = create
  }
}
resource "terraform_data" "b" {
  for_each         = var.keys
  input            = [terraform_data.a[0].id, terraform_data.a[*].id, terraform_data.a[0], module.m[0].o.x, module.m[0], module.m, module.c.o, module.c, each.key, data.null_data_source.d.outputs["a"], resource.terraform_data.a[1].id]
  triggers_replace = null
  depends_on       = [terraform_data.a[0], module.c, module.c.o, data.null_data_source.d, var.keys]
}
data "null_data_source" "d" { inputs = { a = 1 + 2, "b" = "<" } }
resource "null_resource" "e" { provider = nl.each["a"] }
resource "random_id" "r" {
  provider    = rnd
  byte_length = "2"
  lifecycle { enabled = true }
}
ephemeral "random_password" "p" {
  provider = rnd
  length   = 5
}
resource "tls_private_key" "k" { algorithm = "ED25519" }
resource "tls_cert_request" "c" {
  private_key_pem = tls_private_key.k.private_key_pem
  subject { common_name = "x" }
}
resource "tls_cert_request" "d" {
  private_key_pem = try(tls_private_key.k.private_key_pem, "")
  dns_names       = [for x in ["a"] : x]
  dynamic "subject" {
    for_each = [1]
    content { common_name = "x" }
  }
}
check "c" {
  data "null_data_source" "in" {}
  assert {
    condition     = data.null_data_source.in.id != ""
    error_message = "x"
  }
}
module "m" {
  source     = "./m"
  count      = 1
  v          = var.req
  providers  = { nl = nl.b, nl.x = nl.b }
  depends_on = [terraform_data.a]
}
module "c" { source = "./${"c"}" }
output "o" {
  value       = module.c.o
  description = "d"
  sensitive   = true
  depends_on  = [module.m]
}
output "k" { value = 1 }
output "f" { value = max(1, 2) }
output "c1" { value = true ? 1 : var.req }
output "c2" { value = try(1, 2) }
output "c3" { value = [1, var.req][0] }
output "c4" { value = "${tofu.workspace}${var.obj.b.0}${local.l["q\"x"]}" }
output "c5" { value = false && var.req }
output "c6" { value = [for x in [] : var.req] }
output "c7" { value = { (var.req) = 1e30, a = 0.1 } }
output "c8" { value = [1e30, 1 / 3, null, {}] }
output "c9" { value = var.obj[var.req].c[local.l.a].d }
output "ca" { value = true ? 1 : max(2) }
