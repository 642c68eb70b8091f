//! Terraform provider plugins, over protocols 5 and 6.
