terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = "3.1.0"
    }
  }
}

variable "host" {
  description = "The lab's loopback stand-in for the cluster endpoint."
  type        = string
}

variable "settings" {
  type = map(string)
}

variable "labels" {
  type    = map(string)
  default = {}
}

provider "kubernetes" {
  host = var.host
}

resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name      = "settings"
    namespace = "shop"
    labels    = var.labels
  }

  data = var.settings
}
