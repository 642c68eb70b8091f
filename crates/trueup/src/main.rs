//! An infrastructure-as-code engine that runs Terraform configurations in the right order.

fn main() {}
