//! A Terraform configuration as a program for the engine.
