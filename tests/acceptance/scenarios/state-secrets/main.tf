provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
}

variable "token" {
  default   = "planted-token"
  ephemeral = true
}

resource "aws_s3_object" "pin" {
  bucket                 = "data"
  key                    = "pin"
  source                 = "pin.txt"
  server_side_encryption = "aws:kms"
}

resource "aws_ssm_parameter" "token" {
  name             = "token"
  type             = "SecureString"
  value_wo         = var.token
  value_wo_version = 1
}
