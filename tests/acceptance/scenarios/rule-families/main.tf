# The check makes the buckets, roles, log group and function that already exist.
provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
}

locals {
  role     = "arn:aws:iam::123456789012:role/shared"
  function = "arn:aws:lambda:us-east-1:123456789012:function:existing"
}

resource "aws_iam_role_policy" "shared" {
  role = "shared"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:PutLogEvents", Resource = "*" }]
  })
}

resource "aws_iam_instance_profile" "shared" {
  name = "shared"
  role = "shared"
}

resource "aws_launch_template" "web" {
  image_id      = "ami-12c6146b"
  instance_type = "t3.micro"

  iam_instance_profile {
    name = aws_iam_instance_profile.shared.name
  }
}

resource "aws_security_group" "web" {}

resource "aws_vpc_security_group_ingress_rule" "web" {
  security_group_id = aws_security_group.web.id
  cidr_ipv4         = "10.0.0.0/8"
  ip_protocol       = "-1"
}

resource "aws_instance" "web" {
  vpc_security_group_ids = [aws_security_group.web.id]

  launch_template {
    id = aws_launch_template.web.id
  }
}

resource "aws_cloudwatch_log_group" "fresh" {
  name = "/aws/lambda/fresh"
}

resource "aws_lambda_function" "fresh" {
  function_name = "fresh"
  role          = "arn:aws:iam::123456789012:role/plain"
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  filename      = "code.zip"
}

resource "aws_lambda_permission" "uploads" {
  function_name = "existing"
  action        = "lambda:InvokeFunction"
  principal     = "s3.amazonaws.com"
}

resource "aws_api_gateway_rest_api" "api" {
  name = "api"
}

resource "aws_api_gateway_method" "root" {
  rest_api_id   = aws_api_gateway_rest_api.api.id
  resource_id   = aws_api_gateway_rest_api.api.root_resource_id
  http_method   = "GET"
  authorization = "NONE"
}

resource "aws_api_gateway_integration" "root" {
  rest_api_id = aws_api_gateway_rest_api.api.id
  resource_id = aws_api_gateway_rest_api.api.root_resource_id
  http_method = aws_api_gateway_method.root.http_method
  type        = "MOCK"
}

resource "aws_api_gateway_deployment" "api" {
  rest_api_id = aws_api_gateway_rest_api.api.id
}
