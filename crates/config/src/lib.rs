//! Terraform configuration files, loaded into a checked tree of modules.
