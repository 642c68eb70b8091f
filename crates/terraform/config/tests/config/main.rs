//! Configurations as people write them, loaded from memory or disk, and compared with OpenTofu.

mod files;
mod json;
mod modules;
mod problems;
mod support;
mod variables;
