provider "aws" {
  region = "us-east-1"
}

variable "revision" {
  type = number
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

# Revision 2 takes iam:* away, and changes nothing of the function but a tag.
resource "aws_iam_role_policy" "admin" {
  count = var.revision < 2 ? 1 : 0
  name  = "admin"
  role  = aws_iam_role.worker.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "iam:*", Resource = "*" }]
  })
}

# Revision 3 opens S3, except for a bucket whose name is known only during the apply.
resource "terraform_data" "payroll" {
  count = var.revision < 3 ? 0 : 1
}

data "aws_iam_policy_document" "guardrail" {
  count = var.revision < 3 ? 0 : 1

  statement {
    effect    = "Deny"
    actions   = ["s3:*"]
    resources = ["arn:aws:s3:::${terraform_data.payroll[0].id}/*"]
  }
}

resource "aws_iam_role_policy" "guardrail" {
  count  = var.revision < 3 ? 0 : 1
  name   = "guardrail"
  role   = aws_iam_role.worker.name
  policy = data.aws_iam_policy_document.guardrail[0].json
}

resource "aws_iam_role_policy_attachment" "s3" {
  count      = var.revision < 3 ? 0 : 1
  role       = aws_iam_role.worker.name
  policy_arn = "arn:aws:iam::aws:policy/AmazonS3FullAccess"
}

resource "aws_lambda_function" "worker" {
  function_name = "worker"
  role          = aws_iam_role.worker.arn
  handler       = "index.handler"
  runtime       = "nodejs20.x"
  filename      = "code.zip"
  tags          = { revision = var.revision }
}
