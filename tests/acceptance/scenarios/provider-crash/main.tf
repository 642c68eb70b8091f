provider "aws" {
  region = "us-east-1"
}

resource "aws_ssm_parameter" "setting" {
  count = 8

  name  = "/settings/${count.index}"
  type  = "String"
  value = "example"
}
