provider "aws" {
  region = "us-east-1"
}

variable "kubernetes_host" {
  description = "The lab's loopback stand-in for the cluster endpoint."
}

variable "token_generation" {
  default = 1
}

variable "admin_key" {
  default = "rolearn"
}

resource "aws_iam_role" "admin" {
  name = "admin"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "eks.amazonaws.com" }
    }]
  })
}

resource "aws_eks_cluster" "main" {
  name     = "main"
  role_arn = aws_iam_role.admin.arn

  vpc_config {
    subnet_ids = ["subnet-0a", "subnet-0b"]
  }
}

resource "terraform_data" "token" {
  triggers_replace = [aws_eks_cluster.main.endpoint, var.token_generation]
}

provider "kubernetes" {
  host  = aws_eks_cluster.main.endpoint == "" ? "" : var.kubernetes_host
  token = terraform_data.token.id
}

resource "kubernetes_config_map_v1" "aws_auth" {
  metadata {
    name      = "aws-auth"
    namespace = "kube-system"
  }

  data = {
    mapRoles = yamlencode([{
      (var.admin_key) = aws_iam_role.admin.arn
      username        = "admin"
      groups          = ["system:masters"]
    }])
  }
}

data "kubernetes_config_map_v1" "absent" {
  metadata {
    name = "absent"
  }
}
