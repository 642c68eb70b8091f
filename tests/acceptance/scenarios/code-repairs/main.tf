provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
}

variable "role" {}

variable "memory" {
  default = 128
}

resource "aws_lambda_function" "file" {
  function_name = "file"
  role          = var.role
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  filename      = "code.zip"
  memory_size   = var.memory
}

resource "aws_lambda_function" "s3" {
  function_name = "s3"
  role          = var.role
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  s3_bucket     = "packages"
  s3_key        = "code.zip"
  memory_size   = var.memory
}

output "deployed" {
  value = aws_lambda_function.file.code_sha256
}
