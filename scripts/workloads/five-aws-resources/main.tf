provider "aws" {
  region = "us-east-1"
}

resource "aws_ssm_parameter" "greeting" {
  name  = "/greeter/greeting"
  type  = "String"
  value = "hello"
}

resource "aws_cloudwatch_log_group" "greeter" {
  name              = "/aws/lambda/greeter"
  retention_in_days = 7
}

resource "aws_iam_role" "greeter" {
  name = "greeter"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy" "greeter" {
  name = "greeter"
  role = aws_iam_role.greeter.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "ssm:GetParameter", Resource = aws_ssm_parameter.greeting.arn },
      { Effect = "Allow", Action = "logs:*", Resource = "${aws_cloudwatch_log_group.greeter.arn}:*" },
    ]
  })
}

data "archive_file" "code" {
  type        = "zip"
  output_path = "code.zip"

  source {
    filename = "index.js"
    content  = "exports.handler = async () => process.env.GREETING;"
  }
}

resource "aws_lambda_function" "greeter" {
  function_name    = "greeter"
  role             = aws_iam_role.greeter.arn
  handler          = "index.handler"
  runtime          = "nodejs22.x"
  filename         = data.archive_file.code.output_path
  source_code_hash = data.archive_file.code.output_base64sha256

  environment {
    variables = { GREETING = aws_ssm_parameter.greeting.name }
  }
}
