resource "aws_security_group" "sets" {
  name = "sets"
  tags = { a = local.after ? "3" : "1", longer = "2" }
  dynamic "ingress" {
    for_each = local.after ? [443, 8080] : [80, 443]
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = ["10.0.0.0/8"]
    }
  }
}
resource "aws_elb" "blocks" {
  name               = "blocks"
  availability_zones = ["a", local.after ? "c" : "b"]
  listener {
    instance_port     = 80
    instance_protocol = "http"
    lb_port           = 80
    lb_protocol       = "http"
  }
  listener {
    instance_port     = local.after ? 82 : 81
    instance_protocol = "http"
    lb_port           = local.after ? 82 : 81
    lb_protocol       = "http"
  }
  timeouts { create = local.after ? "6m" : "5m" }
}
resource "aws_lambda_function" "lists" {
  function_name = "lists"
  role          = "arn:aws:iam::123456789012:role/a"
  package_type  = "Image"
  image_uri     = "a"
  description   = local.after ? null : "a"
  image_config { command = ["a", "b", local.after ? "x" : "c", "d", local.after ? "a\nc" : "a\nb"] }
  environment { variables = { A = "1", (local.after ? "D" : "B") = "2", C = sensitive(local.after ? "4" : "3") } }
  tracing_config { mode = "Active" }
}
resource "aws_ssm_parameter" "updated" {
  name             = "updated"
  type             = "SecureString"
  value_wo         = "a"
  value_wo_version = local.after ? 2 : 1
}
resource "aws_ssm_parameter" "exchanged" {
  for_each         = toset([local.after ? "new" : "gone"])
  name             = each.key
  type             = "SecureString"
  value_wo         = "a"
  value_wo_version = local.after ? 2 : 1
}
resource "aws_elasticache_parameter_group" "secret" {
  name   = "secret"
  family = "a"
  parameter {
    name  = "a"
    value = [sensitive("1"), "1"][local.after ? 0 : 1]
  }
}
resource "aws_s3_bucket" "unknown_blocks" {
  count  = local.after ? 1 : 0
  bucket = "late"
}
