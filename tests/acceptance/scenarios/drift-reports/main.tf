provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
}

resource "aws_s3_object" "settings" {
  bucket  = "data"
  key     = "settings"
  content = "declared"
}

resource "aws_secretsmanager_secret" "token" {
  name = "token"
}

resource "aws_secretsmanager_secret_version" "token" {
  secret_id     = aws_secretsmanager_secret.token.id
  secret_string = "declared-secret"
}

resource "aws_iam_role" "worker" {
  name = "worker"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_iam_policy" "logs" {
  name = "logs"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:*", Resource = "*" }]
  })
}

resource "aws_iam_role_policy_attachment" "logs" {
  role       = aws_iam_role.worker.name
  policy_arn = aws_iam_policy.logs.arn
}

resource "aws_iam_role_policy" "own" {
  role   = aws_iam_role.worker.id
  name   = "own"
  policy = aws_iam_policy.logs.policy
}

resource "aws_security_group" "web" {
  name = "web"
}

resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.web.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.0.0.0/8"
}

resource "aws_security_group_rule" "peers" {
  security_group_id = aws_security_group.web.id
  type              = "egress"
  protocol          = "all"
  from_port         = 0
  to_port           = 65535
  self              = true
}

data "aws_s3_object" "package" {
  bucket = "data"
  key    = "code.zip"
}

resource "aws_lambda_function" "worker" {
  function_name = "worker"
  role          = aws_iam_role.worker.arn
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  s3_bucket     = data.aws_s3_object.package.bucket
  s3_key        = data.aws_s3_object.package.key
}
