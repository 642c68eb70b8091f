variable "role" {}

variable "build" {
  default = "1"
}

variable "real" {
  default = false
}

provider "aws" {
  region = "us-east-1"
}

provider "aws" {
  alias  = "tagged"
  region = "us-east-1"

  default_tags {
    tags = { Build = var.build, Team = var.real ? "new" : "old" }
  }
}

resource "aws_cloudwatch_log_group" "tagged" {
  provider = aws.tagged
  name     = "tagged"

  lifecycle {
    ignore_changes = [tags["Build"]]
  }
}

resource "aws_lambda_function" "empty" {
  function_name = "empty"
  role          = var.role
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  filename      = "code.zip"
  publish       = true
  tags          = { Build = var.build }

  environment {
    variables = var.real ? { EMPTY = "" } : {}
  }
}

resource "aws_lambda_function" "logs" {
  function_name = "logs"
  role          = var.role
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  filename      = "code.zip"
  publish       = true

  logging_config {
    log_format            = "JSON"
    application_log_level = var.real ? "DEBUG" : null
  }
}

resource "terraform_data" "reader" {
  for_each = {
    tagged = aws_cloudwatch_log_group.tagged.tags_all["Team"]
    empty  = aws_lambda_function.empty.version
    logs   = aws_lambda_function.logs.version
  }
  input = each.value
}

# A new build number makes its followers' inputs unknown, and they come out the same.
resource "terraform_data" "build" {
  input = var.real ? "" : var.build
}

resource "aws_ssm_parameter" "follower" {
  name           = "follower"
  type           = "String"
  insecure_value = terraform_data.build.output == "" ? "none" : "some"
}

resource "aws_lambda_permission" "follower" {
  function_name = aws_lambda_function.logs.function_name
  statement_id  = terraform_data.build.output == "" ? "none" : "some"
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
}
