provider "aws" {
  region = "us-east-1"
}

variable "release" {
  type = string
}

data "aws_caller_identity" "current" {}

resource "aws_ssm_parameter" "release" {
  name  = "/${data.aws_caller_identity.current.account_id}/release"
  type  = "String"
  value = var.release
}

resource "aws_ssm_parameter" "pointer" {
  name  = "/pointer"
  type  = "String"
  value = "${aws_ssm_parameter.release.arn}:${var.release}"
}
