provider "aws" {
  region = "us-east-1"

  default_tags {
    tags = { team = var.team }
  }
}

variable "role" {}

variable "team" {
  default = "one"
}

variable "days" {
  default = 7
}

variable "rivals" {
  type    = list(string)
  default = []
}

resource "aws_cloudwatch_log_group" "logs" {
  name              = "logs"
  retention_in_days = var.days
}

resource "aws_lambda_function" "worker" {
  function_name = "worker"
  role          = var.role
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  filename      = "code.zip"

  source_code_hash = filebase64sha256("code.zip")
}

resource "aws_secretsmanager_secret" "token" {
  name = "token"
}

resource "aws_secretsmanager_secret_policy" "rival" {
  for_each   = toset(var.rivals)
  secret_arn = aws_secretsmanager_secret.token.arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "secretsmanager:GetSecretValue"
      Principal = { Service = "${each.key}.amazonaws.com" }
      Resource  = "*"
    }]
  })
}
