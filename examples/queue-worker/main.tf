# A Lambda function that works through an SQS queue. There is no depends_on here: trueup sees
# that the function and its mapping need the role's permissions, and puts those first.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
    archive = {
      source  = "hashicorp/archive"
      version = "~> 2.0"
    }
  }
}

provider "aws" {
  region = var.region
}

variable "name" {
  description = "The name of the function, and the prefix of what belongs to it."
  type        = string
  default     = "queue-worker"
}

variable "region" {
  type    = string
  default = "us-east-1"
}

resource "aws_sqs_queue" "jobs" {
  name                       = "${var.name}-jobs"
  visibility_timeout_seconds = 180
}

data "archive_file" "handler" {
  type        = "zip"
  source_file = "${path.module}/handler/worker.py"
  output_path = "${path.module}/.terraform/worker.zip"
}

resource "aws_lambda_function" "worker" {
  function_name    = var.name
  role             = aws_iam_role.worker.arn
  runtime          = "python3.13"
  handler          = "worker.handle"
  timeout          = 30
  filename         = data.archive_file.handler.output_path
  source_code_hash = data.archive_file.handler.output_base64sha256
}

# This refers to the function, yet has to exist first: a function that runs without its log
# group loses its logs, or creates a group that clashes with this one.
resource "aws_cloudwatch_log_group" "worker" {
  name              = "/aws/lambda/${aws_lambda_function.worker.function_name}"
  retention_in_days = 14
}

# AWS refuses this until the function's role may read the queue.
resource "aws_lambda_event_source_mapping" "jobs" {
  event_source_arn        = aws_sqs_queue.jobs.arn
  function_name           = aws_lambda_function.worker.arn
  batch_size              = 10
  function_response_types = ["ReportBatchItemFailures"]
}

output "queue_url" {
  value = aws_sqs_queue.jobs.url
}
