provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
}

variable "role" {}

variable "memory" {
  default = 128
}

locals {
  hash = filebase64sha256("code.zip")

  # The ways to pin a package. Each is used for a function that is edited, and for one whose real
  # code a pipeline ships.
  pins = {
    file    = { filename = "code.zip", source_code_hash = local.hash }
    witness = { filename = "code.zip", code_sha256 = local.hash }
    s3      = { s3_bucket = "packages", s3_key = "code.zip", source_code_hash = local.hash }
  }
  functions = {
    for it in setproduct(keys(local.pins), ["edited", "shipped"]) : join("-", it) => local.pins[it[0]]
  }
  imported = toset(["old-version", "application"])
}

resource "aws_lambda_function" "pinned" {
  for_each         = local.functions
  function_name    = each.key
  role             = var.role
  handler          = "index.handler"
  runtime          = "nodejs20.x"
  memory_size      = var.memory
  filename         = lookup(each.value, "filename", null)
  s3_bucket        = lookup(each.value, "s3_bucket", null)
  s3_key           = lookup(each.value, "s3_key", null)
  source_code_hash = lookup(each.value, "source_code_hash", null)
  code_sha256      = lookup(each.value, "code_sha256", null)
}

import {
  for_each = local.imported
  to       = aws_lambda_function.imported[each.key]
  id       = each.key
}

resource "aws_lambda_function" "imported" {
  for_each         = local.imported
  function_name    = each.key
  role             = var.role
  handler          = "index.handler"
  runtime          = "nodejs20.x"
  memory_size      = var.memory
  filename         = "code.zip"
  source_code_hash = local.hash
}
