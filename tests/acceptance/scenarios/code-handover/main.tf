provider "aws" {
  region = "us-east-1"
}

variable "role" {}

locals {
  names = toset(["same", "other"])
}

import {
  for_each = local.names
  to       = aws_lambda_function.f[each.key]
  id       = each.key
}

resource "aws_lambda_function" "f" {
  for_each         = local.names
  function_name    = each.key
  role             = var.role
  handler          = "index.handler"
  runtime          = "nodejs20.x"
  filename         = "code.zip"
  source_code_hash = filebase64sha256("code.zip")
}
